package measure

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// joiningMPI builds the stand-in into a program that first uses Open MPI's TCP transport.
func joiningMPI(t *testing.T, standIn string) string {
	library := "libmpi.so.40"
	beside := filepath.Join(filepath.Dir(lab.Program(t, "mpirun")), "../lib", library)
	if _, err := os.Stat(beside); err == nil {
		library = beside
	}
	program := filepath.Join(t.TempDir(), "all_reduce_perf")
	out, err := exec.Command(lab.Program(t, "gcc"), "-o", program, fmt.Sprintf("-DSTANDIN=%q", standIn),
		fmt.Sprintf("-DMPI_LIBRARY=%q", library), "testdata/standin_mpi.c", "-ldl").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

// twoNamespaces returns the first of two machines that both have 192.168.122.1, and options for one run across them.
func twoNamespaces(t *testing.T, network, peer string, env ...string) (shell.Runner, Options) {
	// A run over sockets has no stages after the first across machines.
	opts := standIn(t, append(env, "FAKE_VIA=NET/Socket/0")...)
	opts.Engine, opts.Program, opts.Peers = NCCLTests, joiningMPI(t, opts.Program), []string{peer}
	first, err := shell.NewSSH(lab.StartPair(t, network).First.Host)
	must(t, err)
	return first, opts
}

// private has addresses of virbr0's kind. Open MPI would prefer public ones by itself.
var private = strings.ReplaceAll(lab.Joined, "198.51.100.", "10.51.100.")

// routed puts the machines on subnets of their own, the second with a lone address as in some clouds.
const routed = lab.Joined + `ip -n lab-second address flush dev second0
ip -n lab-second address add 203.0.113.7/32 dev second0
ip -n lab-second route add 198.51.100.0/24 dev second0
ip -n lab-first route add 203.0.113.7 dev first0
`

func TestOpenMPIBetweenTwoLibvirtHosts(t *testing.T) {
	own := [2]string{"=first0", "=second0"}
	for _, c := range []struct {
		name, network, peer string
		mpirunArgs          []string
		want                [2]string // NCCL_SOCKET_IFNAME on each machine
	}{
		{"one subnet", private, "10.51.100.2", nil, own},
		{"two subnets, and ssh through a tunnel", routed, "lab-second", nil, own},
		{"the user's choice", private, "10.51.100.2",
			strings.Fields("-x NCCL_SOCKET_IFNAME=^virbr --mca btl_tcp_if_exclude lo,virbr0 --mca oob_tcp_if_exclude virbr0"), [2]string{"^virbr", "^virbr"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			trace := t.TempDir()
			first, opts := twoNamespaces(t, c.network, c.peer, "FAKE_TRACE="+trace)
			opts.MpirunArgs = c.mpirunArgs
			out, err := judged(t.Context(), first, fakeMachine(t, 1), opts)
			must(t, err)
			log, err := os.ReadFile(filepath.Join(out.LogDir, "across.log"))
			must(t, err)
			// The cause of a failure would be Open MPI's first complaint, if it had one.
			complaint := cause(nccllog.Log{}, string(log)+"error: none\n", "")
			ran := slices.ContainsFunc(out.Runs, func(r judge.Run) bool { return r.Across && r.Status == 0 && len(r.Points) > 0 })
			if !ran || complaint != "error: none" {
				t.Fatalf("%s: %+v\n%s", complaint, out.Findings, log)
			}
			for rank, want := range c.want {
				env, err := os.ReadFile(fmt.Sprint(trace, "/env.", rank))
				must(t, err)
				if !slices.Contains(strings.Split(string(env), "\n"), "NCCL_SOCKET_IFNAME="+want) {
					t.Errorf("rank %d lacks NCCL_SOCKET_IFNAME=%s", rank, want)
				}
			}
		})
	}
}

func TestNoWayBackNamesTheBridge(t *testing.T) {
	// As two guests behind NAT on two hosts: they seem to share a subnet, and only a tunnel joins them.
	// The last line shortens the wait for an ARP reply.
	const behindNAT = `ip -n lab-first address add 192.168.122.10/24 dev virbr0
ip -n lab-second address add 192.168.122.20/24 dev virbr0
ip -n lab-first ntable change name arp_cache dev virbr0 retrans 50
`
	first, opts := twoNamespaces(t, behindNAT, "lab-second")
	var said strings.Builder
	opts.Progress = progress.To(&said)
	_, err := judged(t.Context(), first, fakeMachine(t, 1), opts)
	if beforeAnyRun, _, _ := strings.Cut(said.String(), "running all_reduce"); !strings.Contains(beforeAnyRun, "--bridge") {
		t.Errorf("want the remedy before the first run:\n%s", &said)
	}
	wantError(t, err, exit.CannotRun, "--peer lab-second has no way back to lab-first")
	wantError(t, err, exit.CannotRun, "--bridge")
}

func TestALoginShowsTheRouteOnlyIfBothEndsAreTheMachinesOwn(t *testing.T) {
	const virbr0 = "vmtopo address 3: virbr0    inet 192.168.122.1/24 brd 192.168.122.255 scope global virbr0\n"
	first := parseNode([]byte(virbr0 + "vmtopo address 2: eno1    inet 198.51.100.1 peer 198.51.100.2/32 scope global eno1\n"))
	for login, want := range map[string]bool{
		"198.51.100.1 5000 198.51.100.2 22":  true,
		"203.0.113.9 5000 198.51.100.2 22":   false, // NAT, or a jump host
		"192.168.122.1 5000 198.51.100.2 22": false, // the peer's own bridge
		"198.51.100.1 5000 192.168.122.1 22": false,
		"127.0.0.1 5000 127.0.0.1 22":        false,
		"":                                   false,
	} {
		peer := parseNode([]byte("Welcome!vmtopo login " + login + "\n" + virbr0 + "vmtopo address 2: br0    inet 198.51.100.2/24 scope global br0\n"))
		if l, direct := linkOf(first, peer); direct != want || direct && (l.first.device != "eno1" || l.peer.device != "br0") {
			t.Errorf("%q gives %v, %v", login, l, direct)
		}
	}
}

func TestInterfacesThatAMachineChoseAreLeftAlone(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("NCCL_SOCKET_IFNAME", "ib")
	must(t, os.Mkdir(home+"/.openmpi", 0o755))
	must(t, os.WriteFile(home+"/.openmpi/mca-params.conf", []byte("# oob_tcp_if_include = eth0\nbtl_tcp_if_exclude = lo,docker0\n"), 0o644))
	s := ncclTests{recorder: &recorder{}, program: "/bin/sh", mpirun: home + "/bin/mpirun"}
	result, err := shell.Local{}.Run(t.Context(), shell.Script{Text: s.describeCommand()})
	must(t, err)
	chosen := parseNode(result.Stdout).settings
	if settings := (attachment{chosen: chosen}).rankSettings(); settings != nil || daemonInterfaces().MatchString(chosen) {
		t.Errorf("%q leads to %q", chosen, settings)
	}
}
