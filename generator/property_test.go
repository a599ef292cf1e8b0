package generator_test

import (
	"bytes"
	"flag"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// The seed is fixed so that a failure repeats. -rapid.seed and -rapid.checks override these.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "380", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func randomPart(t *rapid.T, depth int) hosttest.Part {
	switch kind := rapid.IntRange(0, 7).Draw(t, "part"); {
	case kind >= 4 && depth > 0:
		children := make([]hosttest.Part, rapid.IntRange(1, 3).Draw(t, "children"))
		for i := range children {
			children[i] = randomPart(t, depth-1)
		}
		return hosttest.Switch(children...)
	case kind%4 == 2:
		return hosttest.NIC(rapid.IntRange(1, 2).Draw(t, "ports"))
	case kind == 3:
		return hosttest.NVMe()
	}
	gpu := hosttest.GPU()
	gpu.Functions[0].BARs[0].Size = 32 * hostscan.GiB
	return gpu
}

func randomCase(t *rapid.T) (*hostscan.Host, generator.Spec) {
	shape := hosttest.Shape{
		Sockets: rapid.IntRange(1, 3).Draw(t, "sockets"), NodesPerSocket: rapid.SampledFrom([]int{1, 2, 4}).Draw(t, "nodes"),
		CoresPerNode: rapid.IntRange(2, 70).Draw(t, "cores"), Threads: rapid.IntRange(1, 2).Draw(t, "threads"), NodeMemory: 200 * hostscan.GiB,
	}
	b := hosttest.New(shape).RootBus(0, hosttest.GPU())
	for range rapid.IntRange(0, 4).Draw(t, "root buses") {
		node := hostscan.NodeID(rapid.IntRange(0, shape.Sockets*shape.NodesPerSocket-1).Draw(t, "node"))
		b.RootBus(node, randomPart(t, 3), randomPart(t, 1))
	}
	h := b.Host(t)
	spec := generator.Spec{Switches: rapid.SampledFrom([]generator.SwitchMode{"auto", "mirror", "none"}).Draw(t, "switches")}
	if rapid.Bool().Draw(t, "some devices") {
		spec.Devices = []string{"gpu0"}
		for _, d := range h.Devices {
			if d.Kind() != hostscan.KindBridge && rapid.Bool().Draw(t, "chosen") {
				spec.Devices = append(spec.Devices, d.Address.String())
			}
		}
	}
	return h, spec
}

func TestPromiseClassesAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := randomCase(t)
		p := generate(t, h, spec)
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
		h, spec := randomCase(t)
		spec.Switches = "auto"
		guest := generate(t, h, spec).seen
		for gpu, nic := range topo.Pairs(guest, guest.Devices) {
			if guest.Path(gpu, nic) == hostscan.PXB {
				t.Fatalf("%s reaches its NIC %s across emulated switches", gpu, nic)
			}
		}
	})
}

func TestPromiseBusRangesAreDisjointAndTheTreeIsSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := randomCase(t)
		p := generate(t, h, spec)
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
		h, spec := randomCase(t)
		p := generate(t, h, spec)
		pins, pinned := map[hostscan.CPU]hostscan.CPU{}, map[hostscan.CPU]bool{}
		for _, pin := range p.dom.CPUTune.VCPUPin {
			cpu, err := strconv.Atoi(pin.CPUSet)
			if err != nil || pinned[hostscan.CPU(cpu)] {
				t.Fatalf("vCPU %d is pinned to %q, which is several CPUs or another vCPU's", pin.VCPU, pin.CPUSet)
			}
			pins[hostscan.CPU(pin.VCPU)], pinned[hostscan.CPU(cpu)] = hostscan.CPU(cpu), true
		}
		topology := p.dom.CPU.Topology
		if n := int(p.dom.VCPU.Value); len(pins) != n || n > 255 || n != topology.Sockets*topology.Cores*topology.Threads || len(p.dom.Devices.IOMMUs) > 0 {
			t.Fatalf("%d vCPUs with %d pins, topology %+v and %d IOMMUs", n, len(pins), topology, len(p.dom.Devices.IOMMUs))
		}
		for i, cell := range p.seen.Nodes {
			id, _ := strconv.Atoi(p.dom.NUMATune.MemNodes[i].Nodeset)
			node := h.Node(hostscan.NodeID(id))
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
		h, spec := randomCase(t)
		p := generate(t, h, spec)
		for _, d := range p.guest.Devices {
			node, _ := h.NodeOf(d.Host)
			if cell, _ := p.seen.NodeOf(d.Guest); p.dom.NUMATune.MemNodes[cell].Nodeset != strconv.Itoa(int(node)) {
				t.Fatalf("%s is on node %d, and in cell %d", d.Host, node, cell)
			}
		}
	})
}

func TestPromiseSameBytesWhateverTheOrderAndTheDrivers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := randomCase(t)
		rebound := *h
		rebound.Devices = rapid.Permutation(h.Devices).Draw(t, "order")
		for i := range rebound.Devices {
			d := &rebound.Devices[i]
			d.Driver, d.RDMA, d.Interfaces = "vfio-pci", nil, nil
		}
		first := generate(t, h, spec)
		second, err := generator.New(&rebound, spec)
		if err != nil || !bytes.Equal(first.DomainXML(), second.DomainXML()) {
			t.Fatalf("the second plan differs: %v", err)
		}
		spec.Base = first.DomainXML()
		if again := generate(t, h, spec); again.xml() != first.xml() {
			t.Fatalf("planning on the plan's own domain changes it:\n%s", again.xml())
		}
	})
}
