package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// largeServer has, times scale, 208 CPUs and 518 PCI functions, of which 8 are GPUs.
// As on a real server with 8 H100s, 390 are part of the processors.
func largeServer(b *testing.B, scale int) *hostscan.Host {
	builder := hosttest.New(hosttest.Shape{Sockets: 2, NodesPerSocket: 1, CoresPerNode: 52 * scale, Threads: 2, NodeMemory: hostscan.TiB})
	for range scale {
		for node := range hostscan.NodeID(2) {
			for range 4 {
				builder.RootBus(node, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1), hosttest.NVMe()))
			}
			builder.RootBus(node, hosttest.NVSwitch(), hosttest.NVSwitch())
			builder.RootBus(node, slices.Repeat([]hosttest.Part{hosttest.NVMe()}, 14)...).Uncore(node, 195)
		}
	}
	return builder.Host(b)
}

// contender is a command and its wall times.
type contender struct {
	args, env []string
	times     []time.Duration
}

func (c *contender) output(b *testing.B, wrapper ...string) []byte {
	args := slices.Concat(wrapper, c.args)
	cmd := exec.CommandContext(b.Context(), args[0], args[1:]...)
	var log strings.Builder
	cmd.Env, cmd.Stderr = append(os.Environ(), c.env...), &log
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("%v: %v\n%s", args, err, &log)
	}
	return out
}

// race takes turns, so that a busy spell of the machine falls on all alike.
func race(b *testing.B, contenders ...*contender) {
	for b.Loop() {
		for _, c := range contenders {
			start := time.Now()
			c.output(b)
			c.times = append(c.times, time.Since(start))
		}
	}
	b.ReportMetric(0, "ns/op")
}

func (c *contender) medianMillis() float64 {
	return slices.Sorted(slices.Values(c.times))[len(c.times)/2].Seconds() * 1000
}

// peakMiB asks GNU time, since Linux counts this large process's peak as its own children's.
func (c *contender) peakMiB(b *testing.B) (peak float64) {
	file := filepath.Join(b.TempDir(), "peak")
	for range 5 {
		c.output(b, lab.Program(b, "time"), "-f", "%M", "-o", file)
		kib, err := strconv.ParseFloat(strings.TrimSpace(read(b, file)), 64)
		if err != nil {
			b.Fatal(err)
		}
		peak = max(peak, kib/1024)
	}
	return peak
}

func atMost(b *testing.B, unit string, got, target float64) {
	if b.ReportMetric(got, unit); got > target {
		b.Errorf("%s is %.2f, and the target is at most %g", unit, got, target)
	}
}

func BenchmarkGenerateAgainstLstopo(b *testing.B) {
	h := largeServer(b, 1)
	tree := hosttest.WholeSysfs(h).Write(b)
	generate := &contender{args: []string{lab.Binary(b), "generate", "--from", tree}}
	// The x86 component would probe this machine's CPUs, and not the tree's.
	lstopo := &contender{args: []string{lab.Program(b, "lstopo"), "--of", "xml"}, env: []string{"HWLOC_FSROOT=" + tree, "HWLOC_COMPONENTS=-x86"}}
	wantSameMachine(b, h, lstopo.output(b))
	if passed := strings.Count(string(generate.output(b)), "<hostdev "); passed != 20 {
		b.Fatalf("the domain has %d hostdevs, want 8 GPUs, 8 NICs and 4 NVSwitches", passed)
	}
	race(b, generate, lstopo)
	b.ReportMetric(generate.medianMillis(), "generate-ms")
	b.ReportMetric(lstopo.medianMillis(), "lstopo-ms")
	atMost(b, "time-ratio", generate.medianMillis()/lstopo.medianMillis(), 1)
	atMost(b, "generate-MiB", generate.peakMiB(b), 30)
}

// wantSameMachine guards against a tree that lstopo gives up on, or reads only in part.
func wantSameMachine(b *testing.B, h *hostscan.Host, export []byte) {
	seen, err := hostscan.ReadHwloc(strings.NewReader(string(export)))
	if err != nil {
		b.Fatal(err)
	}
	for _, n := range h.Nodes {
		if other := seen.Node(n.ID); other == nil || !slices.Equal(other.CPUs(), n.CPUs()) {
			b.Fatalf("lstopo does not find the CPUs of node %d", n.ID)
		}
	}
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		if node, _ := seen.NodeOf(gpu.Address); len(seen.Bridges(gpu.Address)) != len(h.Bridges(gpu.Address)) || node != *gpu.Node {
			b.Fatalf("lstopo does not find the GPU %s in its place", gpu.Address)
		}
	}
	if caches := strings.Count(string(export), `<object type="L3Cache"`); caches != len(h.Nodes) {
		b.Fatalf("lstopo finds %d L3 caches on %d nodes", caches, len(h.Nodes))
	}
}

func BenchmarkScanAtTenTimesTheSize(b *testing.B) {
	scan := func(scale int) *contender {
		return &contender{args: []string{lab.Binary(b), "scan", "--from", hosttest.WholeSysfs(largeServer(b, scale)).Write(b)}}
	}
	small, large := scan(1), scan(10)
	race(b, small, large)
	smallPeak, largePeak := small.peakMiB(b), large.peakMiB(b)
	b.ReportMetric(small.medianMillis(), "1x-ms")
	b.ReportMetric(large.medianMillis(), "10x-ms")
	b.ReportMetric(smallPeak, "1x-MiB")
	b.ReportMetric(largePeak, "10x-MiB")
	atMost(b, "time-ratio", large.medianMillis()/small.medianMillis(), 12)
	atMost(b, "memory-ratio", largePeak/smallPeak, 12)
}
