package plan_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

const gib = hostscan.GiB

func TestEachDeviceTakesTwiceItsLargestBAR(t *testing.T) {
	h100 := hosttest.GPU().Functions[0]
	unknown := h100
	unknown.BARs = nil
	for name, c := range map[string]struct {
		gpu            hostscan.Device
		given, largest hostscan.Size
	}{
		"scanned":           {h100, 0, 128 * gib},
		"given more":        {h100, 512 * gib, 512 * gib},
		"given less":        {h100, gib, 128 * gib},
		"unknown":           {unknown, 0, 256 * gib},
		"unknown and given": {unknown, gib, gib},
	} {
		need, largest := plan.BARSpace(slices.Repeat([]hostscan.Device{c.gpu}, 8), c.given)
		if need != 8*2*c.largest || largest != c.largest {
			t.Errorf("%s: eight GPUs take %s with BARs of %s, want BARs of %s", name, need, largest, c.largest)
		}
	}
}

func TestAToleratedProblemStillGivesAPlan(t *testing.T) {
	for kind, spoil := range map[guest.ProblemKind]func(*hostscan.Host){
		remark.NarrowAddresses: func(h *hostscan.Host) { h.Processor.AddressBits = 39 },
		remark.UnknownSize:     func(h *hostscan.Host) { h.Nodes[0].Memory = nil },
	} {
		for _, tolerated := range []guest.ProblemKind{remark.Other, kind} {
			h := hosttest.Server(t)
			spoil(h)
			log := remark.Log{Tolerates: func(p remark.Problem) bool { return p.Kind == tolerated }}
			g := plan.New(tenancy.Of(h), guest.Spec{Name: "guest", Machine: "q35"}, emptyBase(), &log)
			if complete := g != nil && len(g.Devices) == 8; complete != (tolerated == kind) {
				t.Errorf("kind %d with kind %d tolerated: complete = %v after %v", kind, tolerated, complete, log.Problems)
			}
		}
	}
}

func TestClaimsSumByNodeAndPageSize(t *testing.T) {
	var g guest.Layout
	g.Cells = []guest.Cell{
		{Nodes: []hostscan.NodeID{1}, PageSize: gib, Memory: 2 * gib},
		{Nodes: []hostscan.NodeID{1}, Memory: 4 * gib},
		{Nodes: []hostscan.NodeID{1}, PageSize: gib, Memory: 3 * gib},
		{Nodes: []hostscan.NodeID{0, 1}, PageSize: gib, Memory: 7 * gib},
		{Nodes: []hostscan.NodeID{0}},
	}
	node := new(hostscan.NodeID(1))
	want := []guest.Claim{{Node: node, PageSize: gib, Size: 5 * gib}, {Node: node, Size: 4 * gib}, {PageSize: gib, Size: 7 * gib}}
	if got := g.Claims(hosttest.Server(t)); !reflect.DeepEqual(got, want) {
		t.Errorf("claims %+v, want %+v", got, want)
	}
}

// Two sockets of 64 cores with two threads reach APIC id 255, and of 63 only 253.
func TestOnlyAskedForVCPUsBringAGuestIOMMU(t *testing.T) {
	shape := hosttest.TwoSockets
	shape.CoresPerNode = 65
	h := hosttest.New(shape).RootBus(0, hosttest.GPU()).RootBus(1, hosttest.GPU()).Host(t)
	for asked, want := range map[int]int{0: 252, 252: 252, 256: 256} {
		var log remark.Log
		g := plan.New(tenancy.Of(h), guest.Spec{Name: "guest", Machine: "q35", VCPUs: asked}, emptyBase(), &log)
		if g == nil {
			t.Fatal(log.Err())
		}
		if g.VCPUs() != want || g.IOMMU != (want == 256) {
			t.Errorf("--vcpus %d: %d vCPUs and IOMMU = %v, want %d vCPUs", asked, g.VCPUs(), g.IOMMU, want)
		}
	}
}

func emptyBase() plan.Base {
	return plan.Base{Layout: &guest.Layout{}, Bus0: pcie.Bus0{Controllers: []guest.Controller{{Model: guest.Root}}}}
}
