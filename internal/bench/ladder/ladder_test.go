package ladder

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// fakeRunner stands in for the runner on hardware that we lack. It changes the healthy result of a transfer.
type fakeRunner func(Key, *messages.Written)

// climb measures two invented machines, each with eight root buses that hold parts, and ports of 200 Gb/s.
func climb(t *testing.T, fake fakeRunner, change func(*Source), parts ...hosttest.Part) *Ladder {
	t.Helper()
	return measure(t, messages.Copy{ToGPU: 50, FromGPU: 50}, fake, change, parts...)
}

// measure is climb with the rates at which every GPU copies.
func measure(t *testing.T, rates messages.Copy, fake fakeRunner, change func(*Source), parts ...hosttest.Part) *Ladder {
	t.Helper()
	l := &Ladder{}
	for _, name := range []string{"a", "<b>"} {
		builder := hosttest.New(hosttest.TwoSockets)
		for range 8 {
			builder.RootBus(0, parts...)
		}
		h := builder.Host(t)
		s := Source{Name: name, Scan: h, Hardware: &Hardware{Host: h}, NICs: h.OfKind(hostscan.KindNIC)}
		for i, nic := range s.NICs {
			port := messages.PortName{Device: fmt.Sprint("mlx5_", i), Number: 1}
			s.NICs[i].RDMA = &hostscan.RDMA{Name: port.Device, Ports: []hostscan.RDMAPort{{Number: 1}}}
			s.Inventory.Ports = append(s.Inventory.Ports, messages.Port{PortName: port, Address: nic.Address.String(), State: "ACTIVE", Gbps: 200})
		}
		for _, gpu := range h.OfKind(hostscan.KindGPU) {
			s.Inventory.GPUs = append(s.Inventory.GPUs, messages.GPU{Address: gpu.Address.String()})
		}
		if change != nil {
			change(&s)
		}
		l.Machines = append(l.Machines, Describe(s))
	}
	for _, stage := range Stages {
		for _, job := range slices.Concat(l.Jobs(stage)) {
			reply := messages.Reply{Copies: slices.Repeat([]messages.Copy{rates}, len(job.Task.Copies))}
			for _, keys := range job.rounds {
				round := slices.Repeat([]messages.Written{{Rate: 24, Registration: messages.DMABuf}}, len(keys))
				for i, key := range keys {
					fake(key, &round[i])
				}
				reply.Rounds = append(reply.Rounds, round)
			}
			if err := l.Record(job, slices.Repeat([]messages.Reply{reply}, len(job.Machines))); err != nil {
				t.Fatal(err)
			}
		}
	}
	return l
}

func at(rate float64, applies func(Key) bool) fakeRunner {
	return func(k Key, w *messages.Written) {
		if applies(k) {
			w.Rate = rate
		}
	}
}

var (
	gpuPart, nicPart = hosttest.GPU(), hosttest.NIC(1)
	beside           = []hosttest.Part{hosttest.Switch(gpuPart, nicPart)}
	healthy          = func(Key, *messages.Written) {}
	halvedTogether   = at(12, func(k Key) bool { return k.Stage == Together && !k.Alone })
	slowRead         = at(9, func(k Key) bool { return k.From == End{Machine: 1, NIC: 3, GPU: 3} })
)

func peerWithoutNICs(s *Source) {
	if s.Name != "a" {
		s.NICs = nil
	}
}

func TestWhatHasNothingToBeComparedWithDoesNotPass(t *testing.T) {
	unscanned := func(s *Source) { s.Scan, s.Hardware = &hostscan.Host{}, nil }
	judged := climb(t, slowRead, unscanned, beside...).Judge(nil, 95)
	if !judged.Unjudged[Copy] || !judged.Unjudged[NICGPU] || judged.Unjudged[NICHost] {
		t.Errorf("not judged: %v", judged.Unjudged)
	}
}

func TestDevicesThatOnlyTheBaselineHasAreNamed(t *testing.T) {
	saved := climb(t, healthy, nil, beside...).Save()
	warned := climb(t, healthy, peerWithoutNICs, beside...).Judge(&saved, 95).Findings.Of(finding.BenchBaseline).With(finding.Warn)
	if len(warned) != 1 || warned[0].Observed != "it has 8 GPUs and 0 NICs, and the baseline had 8 GPUs and 8 NICs" {
		t.Errorf("%+v", warned)
	}
}

func TestATransferThatFailsMarksTheRunAsBroken(t *testing.T) {
	unreachable := func(k Key, w *messages.Written) {
		if !k.loopsBack() {
			w.Error = "no answer; see the cable"
		}
	}
	if judged := climb(t, unreachable, nil, beside...).Judge(nil, 95); !judged.Broken || !judged.Shortfalls[0].OwnRemedy {
		t.Errorf("%+v", judged.Shortfalls)
	}
}

func TestTheLowestShortfallOfAFakeRunner(t *testing.T) {
	inSoftware := func(s *Source) {
		for i := range s.Inventory.Ports {
			s.Inventory.Ports[i].Address = ""
		}
	}
	downOnPeer := func(s *Source) {
		if s.Name != "a" {
			s.Inventory.Ports[1].State = "DOWN"
		}
	}
	for name, c := range map[string]struct {
		parts  []hosttest.Part
		fake   fakeRunner
		change func(*Source)
		want   string // empty for a healthy machine
	}{
		"healthy":               {beside, healthy, nil, ""},
		"loopback beats wire":   {beside, at(55, func(k Key) bool { return k.Stage == NICHost && k.loopsBack() }), nil, ""},
		"two ports of one card": {[]hosttest.Part{hosttest.Switch(gpuPart, gpuPart, hosttest.NIC(2))}, halvedTogether, nil, ""},
		"two NICs for a GPU":    {[]hosttest.Part{hosttest.Switch(gpuPart, nicPart, nicPart)}, halvedTogether, nil, ""},
		"two GPUs for a NIC":    {[]hosttest.Part{hosttest.Switch(gpuPart, gpuPart, nicPart)}, healthy, nil, ""},
		"no switch":             {[]hosttest.Part{gpuPart, nicPart}, at(3, func(k Key) bool { return k.Stage != NICHost }), nil, ""},
		"Soft-RoCE":             {beside, at(0.01, func(k Key) bool { return k.From.NIC == 1 }), inSoftware, ""},

		"a slow NIC":          {beside, at(2, func(k Key) bool { return k.From.NIC == 2 }), nil, "nic-host fail bench.nic-host mlx5_1 on a, looped back"},
		"a slow read":         {beside, slowRead, nil, "and mlx5_2 on <b>, from the GPU"},
		"a shared uplink":     {beside, halvedTogether, nil, "nic-together fail bench.together GPU0"},
		"a port down":         {beside, healthy, downOnPeer, "nic-host fail bench.nics mlx5_1 on <b>"},
		"a peer without NICs": {beside, healthy, peerWithoutNICs, "nic-host fail bench.nics <b>"},
		"wrong bytes":         {beside, func(k Key, w *messages.Written) { w.Wrong = k.To.GPU == 2 }, nil, "nic-gpu fail bench.values GPU1"},
	} {
		l, got := climb(t, c.fake, c.change, c.parts...), ""
		if short := l.Judge(nil, 95).Shortfalls; len(short) > 0 {
			got = fmt.Sprintf("%s %s %s %s", short[0].Stage, short[0].Status, short[0].ID, short[0].Subject)
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" || !l.Measured(Together) {
			t.Errorf("%s: want %q, got %q", name, c.want, got)
		}
	}
}

func TestANICNeedNotBeFasterWithGPUMemoryThanTheGPUCopies(t *testing.T) {
	slowToGPU := messages.Copy{ToGPU: 12, FromGPU: 50}
	toGPU := func(k Key) bool { return k.Stage == NICGPU && k.To.GPU > 0 }
	fromGPU := func(k Key) bool { return k.Stage == NICGPU && k.From.GPU > 0 }
	for name, c := range map[string]struct {
		fake     fakeRunner
		fails    bool
		observed string
	}{
		"at the goal":    {at(9, toGPU), false, "and 24.0 with host memory, but the GPU itself copies only 12.0"},
		"below the goal": {at(8.9, toGPU), true, "8.9 GB/s by dma-buf"},
		"in the direction in which the GPU is fast": {at(9, fromGPU), true, "9.0 GB/s by dma-buf"},
	} {
		t.Run(name, func(t *testing.T) {
			found := measure(t, slowToGPU, c.fake, nil, beside...).Judge(nil, 95).Findings.Of(finding.BenchAdjacency)
			if found.Failed() != c.fails {
				t.Fatalf("fails: %t, want %t; the first finding is %+v", found.Failed(), c.fails, found[0])
			}
			if !strings.Contains(found[0].Observed, c.observed) {
				t.Errorf("want %q in %+v", c.observed, found[0])
			}
		})
	}
}

func TestABaselineOfAFakeRunnerIsComparedAndDrawn(t *testing.T) {
	saved := climb(t, healthy, nil, beside...).Save()
	if err := saved.Validate(); err != nil {
		t.Fatal(err)
	}
	l := climb(t, slowRead, nil, beside...)
	judged := l.Judge(&saved, 95)
	if failed := judged.Findings.Of(finding.BenchBaseline).With(finding.Fail); len(failed) != 4 {
		t.Errorf("want nic-gpu and nic-together, looped back and across: %+v", failed)
	}
	if old := l.Judge(&Saved{}, 95).Findings.Of(finding.BenchBaseline); len(old) != 4 || len(old.With(finding.Skip)) != 4 {
		t.Errorf("a baseline without rungs: %+v", old)
	}
	page, err := report.Report{Findings: judged.Findings, Exhibits: report.Exhibits{Charts: judged.Charts}}.Render("html", false)
	if err != nil || strings.Contains(string(page), "<b>,") || strings.Count(string(page), "9 (24) short") != 4 {
		t.Errorf("%v\n%s", err, page)
	}
	saved.Figures[0].To.GPU = 9
	if saved.Validate() == nil {
		t.Error("a ninth GPU of eight is accepted")
	}
}

func TestSettingsThatDifferAreNamed(t *testing.T) {
	got := Settings{{on, directTranslated}, {on, ""}}.Against(Settings{{off, off}, {on, off}}, []string{"NIC0", "NIC1"})
	if len(got) != 2 || !strings.Contains(got[0].Observed, "ACS is direct-translated, and was off") || got[1].Status != finding.Skip {
		t.Errorf("%+v", got)
	}
}
