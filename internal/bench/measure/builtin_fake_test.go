package measure

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const fakeGPUs = 2 // on each machine, with a NIC beside each

var (
	jobInScript  = regexp.MustCompile(`\{"Version".*\}`)
	nicsInScript = regexp.MustCompile(`(?s).*NCCL_IB_HCA==([\w,]+)`) // the last setting wins
)

// fakeRunner answers as vmtopo-runner would on a fakeMachine, and starts no process. Its figures are invented.
type fakeRunner struct {
	name   string
	perNIC float64 // the bus bandwidth across machines in GB/s, for each NIC in use
	via    string  // the transport of NCCL's connections; empty to log none
}

func (f fakeRunner) Name() string { return f.name }

func (f fakeRunner) Run(_ context.Context, script shell.Script) (shell.Result, error) {
	var job messages.Job
	if err := json.Unmarshal([]byte(jobInScript.FindString(script.Text)), &job); err != nil {
		return shell.Result{}, errors.New("the fake runs nothing but the runner's jobs")
	}
	var reply messages.Reply
	var result shell.Result
	if job.Routes {
		reply.Links = []messages.Link{{Interface: "eth0", Peer: 1 - job.Machine, PeerInterface: "eth0"}}
	}
	reply.Rounds = slices.Repeat([][]messages.Result{{{Rate: 50}, {Rate: 50}}}, len(job.Copies))
	written := []messages.Result{{Rate: 48, Registration: messages.DMABuf}}
	for _, round := range job.Rounds {
		reply.Rounds = append(reply.Rounds, slices.Repeat(written, len(round)))
	}
	if job.Sweep != nil {
		reply.Rows = f.rows(job, script.Text)
	}
	if job.Sweep != nil && f.via != "" {
		const connection = "%s:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via %s\n"
		result.Stderr = fmt.Appendf(nil, connection, f.name, f.via)
	}
	event, err := json.Marshal(messages.Event{Reply: &reply})
	script.Watch(append(event, '\n'))
	return result, err
}

func (f fakeRunner) rows(job messages.Job, script string) []messages.Row {
	busBW := 400.0
	if job.Machines > 1 {
		nics := strings.Split(nicsInScript.FindStringSubmatch(script)[1], ",")
		busBW = f.perNIC * float64(len(nics))
	}
	ranks := float64(job.Machines * job.Sweep.GPUs)
	var rows []messages.Row
	for _, size := range job.Sweep.Sizes {
		sent := float64(size) * 2 * (ranks - 1) / ranks // by each rank of an all-reduce
		time := sent / busBW / 1e3
		rows = append(rows, messages.Row{Bytes: size, Microseconds: [2]float64{time, time}})
	}
	return rows
}

func fakeMember(t *testing.T, name string, runner fakeRunner) *member {
	t.Helper()
	runner.name = name
	host := fakeMachine(t, fakeGPUs)
	inventory := messages.Inventory{Identity: name, NCCLVersion: "2.99.1"}
	for _, gpu := range host.OfKind(hostscan.KindGPU) {
		inventory.GPUs = append(inventory.GPUs, gpu.Address.String())
	}
	for _, nic := range host.OfKind(hostscan.KindNIC) {
		inventory.Ports = append(inventory.Ports, messages.Port{
			PortName: messages.PortName{Device: nic.RDMA.Name, Number: 1},
			Address:  nic.Address.String(),
			State:    "ACTIVE",
			Gbps:     400,
		})
	}
	return &member{Runner: runner, scan: host, program: "vmtopo-runner", inventory: &inventory}
}

// runOnFakes runs every stage of the built-in engine across two machines that runner answers for.
func runOnFakes(t *testing.T, runner fakeRunner, baseline *judge.Baseline) result {
	t.Helper()
	first := fakeMember(t, "first", runner)
	second := fakeMember(t, "second", runner)
	r := newRecorder(Options{
		Engine:     Builtin,
		Peers:      []string{second.Name()},
		Goal:       judge.Goal{Baseline: baseline, PassMark: judge.DefaultPassMark},
		Collective: nccltests.AllReduce,
		LogDir:     t.TempDir(),
	})
	b := &builtin{recorder: r, members: []*member{first, second}}
	must(t, b.measure(t.Context()))
	return result{judge.Judge(r.m, r.Goal), r.m}
}

func TestTheBuiltinEnginesVerdictOnFakeRunners(t *testing.T) {
	const direct = "NET/IB/0/GDRDMA"
	fast := fakeRunner{perNIC: 46, via: direct}
	slow := fakeRunner{perNIC: 30, via: direct}
	noConnections := fakeRunner{perNIC: 46}
	healthy := runOnFakes(t, fast, nil)
	wantFinding(t, healthy.Findings, finding.BenchAdjacency, finding.Pass, "48.0 GB/s by dma-buf")
	wantFinding(t, healthy.Findings, finding.BenchScaling, finding.Pass, "46.0, 92.0 GB/s")
	fastBaseline := baselineOf(t, healthy)
	slowBaseline := baselineOf(t, runOnFakes(t, slow, nil))
	for name, c := range map[string]struct {
		runner     fakeRunner
		baseline   *judge.Baseline
		verdict    judge.Verdict
		conclusion string
	}{
		"fills the wire":        {fast, nil, judge.Confirmed, "Ring reached 85% of the wire's ceiling at 256 MiB"},
		"matches its baseline":  {slow, slowBaseline, judge.Confirmed, "every size reached 95% of the baseline"},
		"below the ceiling":     {slow, nil, judge.OneGuest, "Across machines it failed."},
		"below its baseline":    {slow, fastBaseline, judge.OneGuest, "Across machines it failed."},
		"no connections logged": {noConnections, fastBaseline, judge.OneGuest, "does not show GPUDirect RDMA"},
	} {
		t.Run(name, func(t *testing.T) {
			out := runOnFakes(t, c.runner, c.baseline)
			if out.Verdict != c.verdict || !strings.Contains(out.Conclusion, c.conclusion) {
				t.Errorf("got %s: %s\nwant %s: %s", out.Verdict, out.Conclusion, c.verdict, c.conclusion)
				t.Logf("failed: %+v", out.Findings.With(finding.Fail))
			}
		})
	}
}
