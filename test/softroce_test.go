package test

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

const (
	// emulationLimit bounds a boot or a script, on a machine that may be busy emulating other guests.
	emulationLimit = 10 * time.Minute

	// ibWriteBW has the runner's size of write, depth of queue and time to wait for an acknowledgement.
	ibWriteBW = "ib_write_bw --ib-dev=rxe0 --gid-index=1 --size=65536 --tx-depth=128 --qp-timeout=18 " +
		"--iters=500 --noPeak --CPU-freq --report_gbits --output=bandwidth"
)

var leadingRate = regexp.MustCompile(`^[\d.]+`)

// rdmaGuest is a guest that has booted.
type rdmaGuest struct {
	lab.RDMAGuest
	agent shell.Runner
}

func awaitRDMAGuest(t *testing.T, g lab.RDMAGuest) rdmaGuest {
	t.Helper()
	client, err := libvirtd.Connect(t.Context(), g.URI)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	agent := shell.NewAgent(client, g.Name)
	if err := shell.Await(t.Context(), agent, emulationLimit, io.Discard); err != nil {
		t.Fatal(err)
	}
	return rdmaGuest{g, agent}
}

// run may be called from any goroutine.
func (g rdmaGuest) run(t *testing.T, script string) string {
	t.Helper()
	result, err := g.agent.Run(t.Context(), shell.Script{Text: script, Timeout: emulationLimit})
	if err != nil || result.Status != 0 {
		t.Errorf("in %s, %s: status %d, %v\n%s%s", g.Name, script, result.Status, err, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(string(result.Stdout))
}

// perftestRate returns the GB/s that ib_write_bw measures on rail 0.
func perftestRate(t *testing.T, from, to rdmaGuest) float64 {
	t.Helper()
	var server sync.WaitGroup
	defer server.Wait()
	server.Go(func() { to.run(t, ibWriteBW) })
	to.run(t, "until netstat -ltn | grep -q :18515; do sleep 1; done")
	gbps, err := strconv.ParseFloat(from.run(t, ibWriteBW+" "+to.Address(0)), 64)
	if err != nil {
		t.Fatal(err)
	}
	return gbps / 8
}

// nicHostRate returns the lowest GB/s of the nic-host finding on a subject, which must have passed.
func nicHostRate(t *testing.T, found finding.List, subject string) float64 {
	t.Helper()
	passed := found.Of(finding.BenchNICHost).With(finding.Pass)
	i := slices.IndexFunc(passed, func(f finding.Finding) bool { return f.Subject == subject })
	if i < 0 {
		t.Fatalf("nothing passed for %q: %+v", subject, found.Of(finding.BenchNICHost))
	}
	rate, err := strconv.ParseFloat(leadingRate.FindString(passed[i].Observed), 64)
	if err != nil || rate <= 0 {
		t.Fatalf("no rate in %+v", passed[i])
	}
	return rate
}

// benchProblems leaves out the layout's checks, which fail since the guests are shrunk and have stand-ins.
func benchProblems(found finding.List) finding.List {
	problems := slices.Concat(found.With(finding.Fail), found.With(finding.Warn))
	return slices.DeleteFunc(problems, func(f finding.Finding) bool { return !strings.HasPrefix(string(f.ID), "bench.") })
}

func TestTwoGuestsAreValidatedOverSoftRoCE(t *testing.T) {
	t.Parallel()
	vmtopo := cli(lab.BinaryWithRunner(t))
	domain, _ := vmtopo.run(t, 0, "generate", "--from", example, "--device", "gpu0,nic0")
	first, second := lab.StartRDMAGuests(t, domain)
	guest, peer := awaitRDMAGuest(t, first), awaitRDMAGuest(t, second)
	guestName, peerName := "guest "+guest.Name, peer.Name+"@"+peer.URI
	validate := func(t *testing.T) finding.List {
		return vmtopo.findings(t, 1, "validate", guest.Name, "--connect", guest.URI, "--peer", peerName,
			"--from", example, "--log-dir", t.TempDir())
	}
	across := fmt.Sprintf("from %s to %s", guestName, peerName)
	back := fmt.Sprintf("from %s to %s", peerName, guestName)

	t.Run("both rails carry writes, looped back and across", func(t *testing.T) {
		found := validate(t)
		if problems := benchProblems(found); len(problems) > 0 {
			t.Errorf("%+v", problems)
		}
		for _, id := range []finding.ID{finding.BenchRoCE, finding.BenchCounters} {
			if len(found.Of(id).With(finding.Pass)) == 0 {
				t.Errorf("nothing passed: %+v", found.Of(id))
			}
		}
		for _, route := range []string{"on " + guestName + ", looped back", "on " + peerName + ", looped back", across, back} {
			t.Logf("%s: %g GB/s", route, nicHostRate(t, found, "2 NICs "+route))
		}
		// The rates follow this machine's load from moment to moment, so only a gross error can fail.
		const tolerance = 100
		ours, theirs := nicHostRate(t, found, "2 NICs "+across), perftestRate(t, guest, peer)
		t.Logf("ib_write_bw %s: %.2g GB/s", across, theirs)
		if ours > tolerance*theirs || theirs > tolerance*ours {
			t.Errorf("nic-host gives %g GB/s, and ib_write_bw %g", ours, theirs)
		}
	})
	t.Run("a rail that is down is named, and the other is measured", func(t *testing.T) {
		peer.run(t, "ip link set eth1 down")
		found := validate(t)
		down := "rxe1 on " + peerName
		failed := found.Of(finding.BenchNICs).With(finding.Fail)
		if len(failed) != 1 || failed[0].Subject != down || !strings.Contains(failed[0].Observed, "DOWN") {
			t.Errorf("want %s alone to be down: %+v", down, found.Of(finding.BenchNICs))
		}
		lowest := found.Of(finding.BenchLowest)
		if len(lowest) != 1 || lowest[0].Subject != "nic-host" || !strings.Contains(lowest[0].Observed, down) {
			t.Errorf("want the lowest rung to be nic-host, at %s: %+v", down, lowest)
		}
		for _, f := range benchProblems(found) {
			if strings.Contains(f.Subject+f.Observed, "rxe0") {
				t.Errorf("blames the rail that is up: %+v", f)
			}
		}
		nicHostRate(t, found, "rxe0 "+across)
		nicHostRate(t, found, "rxe0 "+back)
	})
	t.Run("the runner is removed from both guests", func(t *testing.T) {
		if left := guest.run(t, "ls /var/tmp") + peer.run(t, "ls /var/tmp"); left != "" {
			t.Errorf("left in /var/tmp: %s", left)
		}
	})
}
