package plan_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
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
		guest.NarrowAddresses: func(h *hostscan.Host) { h.Processor.AddressBits = 39 },
		guest.UnknownSize:     func(h *hostscan.Host) { h.Nodes[0].Memory = nil },
	} {
		for _, tolerated := range []guest.ProblemKind{guest.DeviceInUse, kind} {
			h := hosttest.Server(t)
			spoil(h)
			opts := plan.Options{Tolerates: func(p guest.Problem) bool { return p.Kind == tolerated }}
			g, _, err := plan.Make(tenancy.Of(h), guest.Spec{}, plan.Base{}, opts)
			if complete := g != nil && len(g.Devices) == 8; complete != (tolerated == kind) {
				t.Errorf("%s with %s tolerated: complete = %v after %v", kind, tolerated, complete, err)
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
		g := planOn(t, h, guest.Spec{VCPUs: asked}).guest
		if g.VCPUs() != want || g.IOMMU != (want == 256) {
			t.Errorf("--vcpus %d: %d vCPUs and IOMMU = %v, want %d vCPUs", asked, g.VCPUs(), g.IOMMU, want)
		}
	}
}

func TestAPlanNeedsNoBase(t *testing.T) {
	unnamed := hosttest.ArmServer(t)
	unnamed.Arch = ""
	bus0 := pcie.Bus0{Controllers: []guest.Controller{{Model: guest.Root}}}
	armBase := plan.Base{Layout: &guest.Layout{Arch: "aarch64", Machine: "virt", UEFI: true}, Bus0: bus0}
	for name, c := range map[string]struct {
		host *hostscan.Host
		spec guest.Spec
		base plan.Base
		want string // the machine type, or a part of the error
	}{
		"a zero base":              {host: hosttest.Server(t), want: "q35"},
		"an empty layout":          {host: hosttest.Server(t), spec: guest.Spec{Machine: "q35"}, base: plan.Base{Layout: &guest.Layout{}, Bus0: bus0}, want: "q35"},
		"Arm":                      {host: hosttest.GH200(t), want: "virt"},
		"Arm, by the machine type": {host: unnamed, spec: guest.Spec{Machine: "virt-9.2"}, want: "virt-9.2"},
		"Arm, by the base":         {host: unnamed, base: armBase, want: "virt"},
		"a bad spec":               {host: hosttest.Server(t), spec: guest.Spec{VCPUs: -1}, want: "--vcpus -1"},
		"an empty host":            {host: &hostscan.Host{}, want: "no compute GPU"},
	} {
		g, _, err := plan.Make(tenancy.Of(c.host), c.spec, c.base, plan.Options{})
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && g.Machine != c.want {
			t.Errorf("%s: %+v, %v; want %s", name, g, err, c.want)
		}
	}
}

func TestALayoutComesBackFromItsJSON(t *testing.T) {
	spec := guest.Spec{Devices: []string{"gpus,nearest-nics"}, Memory: 64 * gib, Isolate: guest.On, GPUDirectClique: true}
	for _, h := range []*hostscan.Host{hosttest.Example(t), hosttest.GB300(t)} {
		planned := planOn(t, h, spec).guest
		text, err := json.Marshal(planned)
		if err != nil {
			t.Fatal(err)
		}
		var read *guest.Layout
		err = json.Unmarshal(text, &read)
		if diff := cmp.Diff(planned, read); diff != "" || err != nil {
			t.Errorf("%s: %v (-planned +read):\n%.3000s", h.Product, err, diff)
		}
	}
}
