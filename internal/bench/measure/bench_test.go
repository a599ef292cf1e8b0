package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// fakeMachine has a NIC of 400 Gb/s beside each GPU, named from mlx5_2 on, and a management NIC, mlx5_0.
func fakeMachine(t *testing.T, gpus int) *hostscan.Host {
	b := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.NIC(1))
	for range gpus {
		b.RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1)))
	}
	h := b.Host(t)
	for i := range gpus + 1 {
		nic := hosttest.Nth(h, hostscan.KindNIC, i)
		nic.RDMA = &hostscan.RDMA{Name: fmt.Sprintf("mlx5_%d", i+min(i, 1)), Ports: []hostscan.RDMAPort{{Number: 1, State: "ACTIVE", Gbps: 400}}}
	}
	for i := range gpus {
		hosttest.Nth(h, hostscan.KindGPU, i).Driver = "nvidia"
	}
	return h
}

// standIn also hides this machine's own GPUs, if it has any.
func standIn(t *testing.T, env ...string) Options {
	program, err := filepath.Abs("../../../testdata/standin_perf")
	must(t, err)
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "nvidia-smi"), []byte("#!/bin/sh\n"), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	return Options{Program: program, Collective: nccltests.AllReduce, PassMark: DefaultPassMark, Timeout: 30 * time.Second, LogDir: t.TempDir(), Env: env}
}

// withPeer adds a peer that real Open MPI reaches through a real sshd.
func withPeer(t *testing.T, opts Options) Options {
	version, err := exec.Command(lab.Program(t, "mpirun"), "--version").Output()
	must(t, err)
	opts.Peers = []string{lab.StartSSHD(t).Host}
	// By default mpirun sleeps between the signals that end a job.
	t.Setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")
	// Open MPI 5 refuses loopback for its own messages, and uses this machine's other addresses.
	if strings.Contains(string(version), ") 4.") {
		opts.MpirunArgs = []string{"--mca", "oob_tcp_if_include", "lo"}
	}
	return opts
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, machine *hostscan.Host, opts Options, verdict Verdict) Outcome {
	t.Helper()
	out, err := Run(t.Context(), shell.Local{}, machine, opts)
	if err != nil || out.Verdict != verdict {
		t.Fatalf("verdict %s (%v), want %s: %s\n%+v", out.Verdict, err, verdict, out.Conclusion, out.Findings)
	}
	return out
}

func wantFinding(t *testing.T, list finding.List, id finding.ID, status finding.Status, text string) {
	t.Helper()
	for _, f := range list.Of(id).With(status) {
		if strings.Contains(f.Subject+": "+f.Observed, text) {
			return
		}
	}
	t.Errorf("want %s %s with %q in:\n%+v", status, id, text, list)
}

func wantError(t *testing.T, err error, status exit.Status, text string) {
	t.Helper()
	if err == nil || exit.StatusOf(err) != status || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (status %d), want status %d and %q", err, exit.StatusOf(err), status, text)
	}
}

func baselineOf(t *testing.T, out Outcome) *Baseline {
	t.Helper()
	text, err := out.Baseline()
	must(t, err)
	b, err := LoadBaseline("-", strings.NewReader(string(text)), nccltests.AllReduce)
	must(t, err)
	return b
}

func TestOneGuestWithStandIn(t *testing.T) {
	out := run(t, fakeMachine(t, 2), standIn(t, "NCCL_CROSS_NIC=1"), OneGuest)
	wantFinding(t, out.Findings, finding.BenchRun, finding.Pass, "2 GPUs within one machine: bus bandwidth up to 400.0 GB/s")
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Pass, nicPathTitle)
	log, err := os.ReadFile(filepath.Join(out.LogDir, "nic-path.log"))
	must(t, err)
	if !strings.Contains(string(log), "Using [0]mlx5_2:1/IB [1]mlx5_3:1/IB [RO]") {
		t.Errorf("want the GPUs' NICs, and no other, in:\n%s", log)
	}

	opts := standIn(t)
	opts.Baseline = baselineOf(t, out)
	// The baseline shows that the rails reach each other.
	wantFinding(t, run(t, fakeMachine(t, 2), opts, OneGuest).Findings, finding.BenchBaseline, finding.Pass, nicPathTitle)
	_, err = Run(t.Context(), shell.Local{}, fakeMachine(t, 3), opts)
	wantError(t, err, exit.BadInput, "not comparable: it measured all_reduce on 2 ranks, and this run has 3")
	opts.Sizes = Sizes{8, 64, 2}
	_, err = Run(t.Context(), shell.Local{}, fakeMachine(t, 2), opts)
	wantError(t, err, exit.BadInput, "has none of the sizes")
}

func TestNICPathSendsNothingBetweenRails(t *testing.T) {
	out := run(t, fakeMachine(t, 2), standIn(t, "FAKE_RAILS_APART=1", "FAKE_FAR=1"), OneGuest)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Pass, "2 NICs: in use")
	wantFinding(t, out.Findings, finding.BenchRun, finding.Skip, "traffic between rails")
	if results := baselineOf(t, out).Results; len(results) != 1 {
		t.Errorf("want only the stage within in the baseline: %+v", results)
	}
	out = run(t, fakeMachine(t, 2), standIn(t, "FAKE_VIA=NET/IB/0"), TopologyOnly)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Fail, "through host memory")
}

func TestNICPathAsksGPUDirectOnlyOfGPUsBesideANIC(t *testing.T) {
	machine := fakeMachine(t, 2)
	out := run(t, machine, standIn(t, "NCCL_CROSS_NIC=1", "FAKE_FAR=1"), TopologyOnly)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Fail, "1 of 2 connections went through host memory")

	out = run(t, machine, standIn(t, "NCCL_IB_HCA==mlx5_2", "FAKE_FAR=0"), OneGuest)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Pass, nicPathTitle)

	// No GPU is beside the management NIC. That is a fault only if it is all there is.
	out = run(t, machine, standIn(t, "NCCL_IB_HCA==mlx5_0,mlx5_2", "FAKE_VIA=NET/IB/0"), TopologyOnly)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Skip, "mlx5_0")
	out = run(t, machine, standIn(t, "NCCL_IB_HCA==mlx5_0", "FAKE_VIA=NET/IB/0"), TopologyOnly)
	wantFinding(t, out.Findings, finding.BenchGDR, finding.Fail, "through host memory")
}

func TestScalingGoesByRingAndNotByAnOlderBaselinesAlgorithm(t *testing.T) {
	opts := withPeer(t, standIn(t, "FAKE_DIP=2"))
	var results []string
	for _, stage := range []string{"first-1-nics", "first-2-nics", "first-3-nics", "nic-1-alone", "ring"} {
		results = append(results, `{"stage": "`+stage+`", "collective": "all_reduce", "type": "float", "ranks": 6,
			"sizes": [{"bytes": 1073741824, "time_us": 5000, "busbw": 100}]}`)
	}
	saved := `{"kind": "vmtopo-baseline", "version": 1, "results": [` + strings.Join(results, ",") + "]}"
	var err error
	opts.Baseline, err = LoadBaseline("-", strings.NewReader(saved), nccltests.AllReduce)
	must(t, err)
	out := run(t, fakeMachine(t, 3), opts, Confirmed)
	if got := out.Findings.Of(finding.BenchScaling); len(got) != 1 || got[0].Observed != "46.0, 92.0, 138.0 GB/s" {
		t.Errorf("got %+v", got)
	}
	if !slices.ContainsFunc(baselineOf(t, out).Results, func(r Result) bool { return r.Stage == "ring-first-2-nics" }) {
		t.Errorf("the new baseline lacks Ring over two NICs: %+v", out.Results)
	}
}

func TestWhatAHostGaveToGuestsIsLeftOut(t *testing.T) {
	machine := fakeMachine(t, 2)
	hosttest.Nth(machine, hostscan.KindGPU, 0).Driver = "vfio-pci"
	hosttest.Nth(machine, hostscan.KindNIC, 1).Driver = "mlx5_vfio_pci"
	want := []hostscan.Address{hosttest.Nth(machine, hostscan.KindGPU, 1).Address, hosttest.Nth(machine, hostscan.KindNIC, 2).Address}
	if got := topo.Addresses(slices.Concat(ownGPUs(machine), nearestNICs(machine))); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	wantFinding(t, run(t, machine, standIn(t), OneGuest).Findings, finding.BenchRun, finding.Pass, "1 GPU within one machine")
}

func TestOneGPUHasNoBusBandwidth(t *testing.T) {
	opts := standIn(t)
	opts.Baseline = baselineOf(t, run(t, fakeMachine(t, 1), opts, OneGuest))
	out := run(t, fakeMachine(t, 1), opts, OneGuest)
	wantFinding(t, out.Findings, finding.BenchRun, finding.Pass, "one GPU has no bus bandwidth")
	wantFinding(t, out.Findings, finding.BenchBaseline, finding.Skip, "one GPU")
	wantFinding(t, out.Findings, finding.BenchValues, finding.Pass, "no wrong values")
}

func TestWrongValuesFailAndMakeNoBaseline(t *testing.T) {
	out := run(t, fakeMachine(t, 1), standIn(t, "FAKE_WRONG=3"), TopologyOnly)
	wantFinding(t, out.Findings, finding.BenchValues, finding.Fail, "first at 256 MiB")
	if _, err := out.Baseline(); err == nil {
		t.Error("wrong values became a baseline")
	}
}

func TestFindingTheProgram(t *testing.T) {
	opts, home := standIn(t), t.TempDir()
	t.Setenv("HOME", home)
	program := opts.Program
	opts.Program, opts.Collective = "", nccltests.Hypercube
	_, err := Run(t.Context(), shell.Local{}, fakeMachine(t, 1), opts)
	wantError(t, err, exit.CannotRun, "git clone https://github.com/NVIDIA/nccl-tests")

	must(t, os.MkdirAll(home+"/rccl-tests/build", 0o755))
	must(t, os.Symlink(program, home+"/rccl-tests/build/hypercube_perf"))
	_, err = Run(t.Context(), shell.Local{}, fakeMachine(t, 1), opts)
	wantError(t, err, exit.CannotRun, "rccl-tests/build/hypercube_perf measures all_reduce, not hypercube")

	opts.Program, opts.Collective = filepath.Join(home, "it's a=b $(x)"), nccltests.AllReduce
	must(t, os.Mkdir(opts.Program, 0o755))
	must(t, os.Symlink(program, opts.Program+"/all_reduce_perf"))
	run(t, fakeMachine(t, 1), opts, OneGuest)

	opts.Preload = home + "/libmissing.so"
	_, err = Run(t.Context(), shell.Local{}, fakeMachine(t, 1), opts)
	wantError(t, err, exit.CannotRun, "no such file")
}

func TestOpenMPIOverSSHConfirmsStandIn(t *testing.T) {
	const awkward = `AWKWARD=a 'b' "c" $(d); e`
	trace := t.TempDir()
	t.Setenv("NCCL_INHERITED", "yes")
	opts := withPeer(t, standIn(t, "FAKE_TRACE="+trace, awkward))
	me, err := user.Current()
	must(t, err)
	opts.Peers[0] = me.Username + "@" + opts.Peers[0]
	libraries, err := filepath.Glob("/lib/*-linux-gnu/libm.so.6")
	must(t, err)
	if len(libraries) == 0 {
		lab.Skip(t, "there is no libm to preload")
	}
	opts.Preload = libraries[0]
	host := run(t, fakeMachine(t, 2), opts, Confirmed)
	wantFinding(t, host.Findings, finding.BenchRing, finding.Pass, "92% of the 100 GB/s that 2 NICs can carry")
	wantFinding(t, host.Findings, finding.BenchRail, finding.Pass, "2 NICs: 46.0 GB/s alone")
	wantFinding(t, host.Findings, finding.BenchScaling, finding.Pass, "46.0, 92.0 GB/s")
	env, err := os.ReadFile(trace + "/env.3")
	must(t, err)
	for _, want := range []string{awkward, "LD_PRELOAD=" + opts.Preload, "NCCL_INHERITED=yes", "NCCL_DEBUG=INFO", "MSCCLPP_HCA_DEVICES=mlx5_2,mlx5_3", "SSH_CONNECTION=127.0.0.1"} {
		if !strings.Contains(string(env), want) {
			t.Errorf("the last rank lacks %s", want)
		}
	}

	baselineOf(t, host) // every stage's name can be read back
	// One GPU has one NIC, and so fewer stages.
	opts.Baseline, opts.Env = baselineOf(t, run(t, fakeMachine(t, 1), opts, Confirmed)), []string{"FAKE_PERCENT=94"}
	wantFinding(t, run(t, fakeMachine(t, 1), opts, OneGuest).Findings, finding.BenchBaseline, finding.Fail, "across 2 machines: 94% of the baseline")
	// Below 85% of the ceiling, which does not count where there is a baseline.
	opts.PassMark, opts.Env = 80, []string{"FAKE_PERCENT=80"}
	wantFinding(t, run(t, fakeMachine(t, 1), opts, Confirmed).Findings, finding.BenchRing, finding.Warn, "73%")
}

func TestOpenMPIOverSSHWithFaultyStandIn(t *testing.T) {
	healthy := withPeer(t, standIn(t))
	for _, c := range []struct {
		env    string
		gpus   int
		id     finding.ID
		status finding.Status
		text   string
	}{
		{"FAKE_SLOW=mlx5_3", 2, finding.BenchRail, finding.Fail, "23.0 GB/s alone, where mlx5_2 does 46.0"},
		{"FAKE_DEAD=mlx5_3", 2, finding.BenchRun, finding.Fail, ") alone: exit status 3"},
		{"FAKE_PEER_NIC=mlx5_7", 1, finding.BenchNICs, finding.Fail, "NCCL on guest1 did not find mlx5_2"},
		{"FAKE_PERCENT=90", 1, finding.BenchRing, finding.Fail, "82%"},
		{"FAKE_VIA=NET/IB/0", 1, finding.BenchGDR, finding.Fail, "went through host memory, on guest0"},
		{"FAKE_VIA=NET/Socket/0", 1, finding.BenchGDR, finding.Fail, "TCP sockets"},
		{"FAKE_VIA=nothing", 1, finding.BenchGDR, finding.Skip, "no network connection"},
	} {
		t.Run(c.env, func(t *testing.T) {
			t.Parallel()
			opts := healthy
			opts.Env = []string{c.env}
			wantFinding(t, run(t, fakeMachine(t, c.gpus), opts, OneGuest).Findings, c.id, c.status, c.text)
		})
	}
}

func TestOpenMPIsOwnComplaintIsTheCause(t *testing.T) {
	opts := withPeer(t, standIn(t))
	opts.MpirunArgs = append(opts.MpirunArgs, "--map-by", "nonsense")
	wantFinding(t, run(t, fakeMachine(t, 1), opts, OneGuest).Findings, finding.BenchRun, finding.Fail, "is not recognized")
}

func TestSmallSizesConfirmNothing(t *testing.T) {
	opts := withPeer(t, standIn(t))
	opts.Sizes = Sizes{hostscan.MiB, 128 * hostscan.MiB, 2}
	opts.Baseline = baselineOf(t, run(t, fakeMachine(t, 1), opts, OneGuest))
	wantFinding(t, run(t, fakeMachine(t, 1), opts, OneGuest).Findings, finding.BenchBaseline, finding.Pass, "across 2 machines: 100%")
}

func TestAPortThatIsDownDoesNotLowerTheBar(t *testing.T) {
	machine := fakeMachine(t, 2)
	hosttest.Nth(machine, hostscan.KindNIC, 2).RDMA.Ports[0].State = "DOWN"
	wantFinding(t, run(t, machine, withPeer(t, standIn(t)), OneGuest).Findings, finding.BenchNICs, finding.Fail, "mlx5_3 has no active port")
}

func TestErrorsAcrossGuestsKeepEarlierFindings(t *testing.T) {
	opts := withPeer(t, standIn(t, "FAKE_NO_MPI=1"))
	_, err := Run(t.Context(), shell.Local{}, fakeMachine(t, 1), opts)
	wantError(t, err, exit.CannotRun, "built without MPI")

	opts.Peers[0] = "no-such-user@" + opts.Peers[0]
	out, err := Run(t.Context(), shell.Local{}, fakeMachine(t, 1), opts)
	wantError(t, err, exit.CannotRun, "cannot reach --peer no-such-user@")
	wantFinding(t, out.Findings, finding.BenchValues, finding.Pass, "no wrong values")
	if out.Verdict != OneGuest {
		t.Errorf("verdict %s", out.Verdict)
	}
}

func TestInterruptLeavesNoRankOnAnyGuest(t *testing.T) {
	trace := t.TempDir()
	opts := withPeer(t, standIn(t, "FAKE_HANG=1", "FAKE_TRACE="+trace))
	running := func() (n int) {
		for _, rank := range []string{"0", "1"} {
			pid, _ := os.ReadFile(trace + "/pid." + rank)
			if command, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline"); strings.HasPrefix(string(command), "sleep") {
				n++
			}
		}
		return n
	}
	await := func(n int) bool {
		for deadline := time.Now().Add(30 * time.Second); running() != n && time.Now().Before(deadline); {
			time.Sleep(50 * time.Millisecond)
		}
		return running() == n
	}
	ctx, cancel := context.WithCancel(t.Context())
	started := make(chan bool, 1)
	go func() { started <- await(2); cancel() }()
	_, err := Run(ctx, shell.Local{}, fakeMachine(t, 1), opts)
	if !<-started || !errors.Is(err, context.Canceled) || !await(0) {
		t.Fatalf("error %v, with %d ranks running", err, running())
	}

	opts.Timeout = 3 * time.Second
	wantFinding(t, run(t, fakeMachine(t, 1), opts, OneGuest).Findings, finding.BenchRun, finding.Fail, "stopped after 3s")
	if !await(0) {
		t.Errorf("%d ranks outlived the time limit", running())
	}
}
