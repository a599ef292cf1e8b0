package plan_test

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestPromiseClassesAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := plantest.RandomCase(t)
		p := planOn(t, h, spec)
		for i, a := range p.guest.Devices {
			for _, b := range p.guest.Devices[:i] {
				onHost, inGuest := h.Path(a.Host, b.Host), p.seen.Path(a.Guest, b.Guest)
				allowed := []hostscan.PathClass{onHost}
				switch belowSwitch := onHost == hostscan.PIX || onHost == hostscan.PXB; {
				case spec.Switches == "auto" && belowSwitch:
					allowed = append(allowed, hostscan.PIX)
				case spec.Switches == "none" && belowSwitch && !a.Host.SameSlot(b.Host):
					allowed = []hostscan.PathClass{hostscan.PHB}
				}
				if !slices.Contains(allowed, inGuest) {
					t.Fatalf("%s and %s are %s on the host and %s in the guest", a.Host, b.Host, onHost, inGuest)
				}
				if (a.Guest.Bus == b.Guest.Bus) != a.Host.SameSlot(b.Host) || a.Guest.Compare(b.Guest) <= 0 {
					t.Fatalf("%s and %s are at %s and %s: cards share a bus, or the order is lost", b.Host, a.Host, b.Guest, a.Guest)
				}
			}
		}
		if !reflect.DeepEqual(p.guest.InScanOrder(), p.guest.Devices) {
			t.Fatalf("Linux would probe in the order %v", p.guest.InScanOrder())
		}
	})
}

func TestPromiseNoEmulatedHopBetweenGPUAndNIC(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := plantest.RandomCase(t)
		spec.Switches = "auto"
		seen := planOn(t, h, spec).seen
		for gpu, nic := range topo.Pairs(seen, seen.Devices) {
			if seen.Path(gpu, nic) == hostscan.PXB {
				t.Fatalf("%s reaches its NIC %s across emulated switches", gpu, nic)
			}
		}
	})
}

func TestPromiseBusRangesAreDisjointAndTheTreeIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := plantest.RandomCase(t)
		p := planOn(t, h, spec)
		// Each controller takes one bus number from the root bus that it descends from.
		rootOf, taken, first := map[guest.ControllerIndex]guest.ControllerIndex{}, map[guest.ControllerIndex]uint{}, map[guest.ControllerIndex]uint{0: 0}
		occupied, chassis := map[guest.ControllerIndex]bool{}, map[int]bool{}
		for _, d := range p.guest.Devices {
			occupied[d.Plug.Controller] = true
		}
		for i, c := range p.guest.Controllers {
			if int(c.Index) != i || i > 0 && c.Plug.Controller >= c.Index || c.Model.IsPort() && chassis[c.Chassis] {
				t.Fatalf("controller %d has a gap before it, precedes its parent, or repeats a chassis", c.Index)
			}
			chassis[c.Chassis], occupied[c.Plug.Controller] = true, true
			rootOf[c.Index] = rootOf[c.Plug.Controller]
			if c.Model == guest.Expander {
				rootOf[c.Index], first[c.Index] = c.Index, uint(c.BusNr)
			}
			taken[rootOf[c.Index]]++
		}
		wantDisjoint(t, first, taken)
		for _, c := range p.guest.Controllers {
			if rootOf[c.Index] != 0 && (!occupied[c.Index] || c.Model.IsPort() && !c.NoHotplug) {
				t.Fatalf("controller %d is empty or hot-pluggable", c.Index)
			}
		}
	})
}

func wantDisjoint(t *rapid.T, first, taken map[guest.ControllerIndex]uint) {
	owner := map[uint]guest.ControllerIndex{}
	for root, start := range first {
		for bus := start; bus < start+taken[root]; bus++ {
			if other, used := owner[bus]; used || bus > 255 {
				t.Fatalf("bus %d of controller %d is beyond 255, or controller %d's too", bus, root, other)
			}
			owner[bus] = root
		}
	}
}

func TestPromisePinsAreOneToOneAndFollowCores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := plantest.RandomCase(t)
		p := planOn(t, h, spec)
		pins, pinned := map[hostscan.CPU]hostscan.CPU{}, map[hostscan.CPU]bool{}
		for vcpu, cpus := range p.guest.Pins {
			if len(cpus) != 1 || pinned[cpus[0]] {
				t.Fatalf("vCPU %d is pinned to %v, which is several CPUs or another vCPU's", vcpu, cpus)
			}
			pins[hostscan.CPU(vcpu)], pinned[cpus[0]] = cpus[0], true
		}
		if g := p.guest; len(pins) != g.CPU.Count || g.CPU.Count > 255 || g.CPU.Count != g.VCPUs() || g.IOMMU {
			t.Fatalf("%d vCPUs with %d pins, topology %+v and IOMMU %t", g.CPU.Count, len(pins), g.Topology, g.IOMMU)
		}
		for i, cell := range p.seen.Nodes {
			id := p.guest.Cells[i].Nodes[0]
			node := h.Node(id)
			if pinned[node.Cores[0].Threads[0]] || *cell.Memory == 0 || *cell.Memory > *node.Memory*9/10 {
				t.Fatalf("cell %d takes the host's own core, or has %s of %s", i, *cell.Memory, *node.Memory)
			}
			for _, core := range cell.Cores {
				var threads []hostscan.CPU
				for _, vcpu := range core.Threads {
					threads = append(threads, pins[vcpu])
				}
				if !slices.ContainsFunc(node.Cores, func(c hostscan.Core) bool { return slices.Equal(c.Threads, threads) }) {
					t.Fatalf("the guest core %v is pinned to %v, which is no core of node %d", core.Threads, threads, id)
				}
			}
		}
	})
}

func TestPromiseDevicesAreInTheCellOfTheirNode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := plantest.RandomCase(t)
		p := planOn(t, h, spec)
		for _, d := range p.guest.Devices {
			node, _ := h.NodeOf(d.Host)
			if cell, _ := p.seen.NodeOf(d.Guest); !slices.Equal(p.guest.Binding(cell), []hostscan.NodeID{node}) {
				t.Fatalf("%s is on node %d, and in cell %d", d.Host, node, cell)
			}
		}
	})
}
