package generator_test

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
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
		p := plan(t, h, spec)
		for i, a := range p.view.Devices {
			for _, b := range p.view.Devices[:i] {
				onHost, inGuest := h.Path(a.Host, b.Host), p.view.Guest.Path(a.Guest, b.Guest)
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
		if !slices.Equal(p.view.Probed, p.view.Devices) {
			t.Fatalf("Linux would probe in the order %v", p.view.Probed)
		}
	})
}

func TestPromiseNoEmulatedHopBetweenGPUAndNIC(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, spec := randomCase(t)
		spec.Switches = "auto"
		guest := plan(t, h, spec).view.Guest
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
		p := plan(t, h, spec)
		// Each controller takes one bus number from the root bus that it descends from.
		rootOf, taken, first := map[domainxml.Index]domainxml.Index{}, map[domainxml.Index]uint{}, map[domainxml.Index]uint{0: 0}
		occupied, chassis := map[domainxml.Index]bool{}, map[uint]bool{}
		for _, hostdev := range p.dom.Devices.Hostdevs {
			plug, _ := domainxml.PlugOf(hostdev.Address)
			occupied[plug.Controller] = true
		}
		pci := p.dom.Devices.Controllers[:len(p.dom.Devices.Controllers)-2] // USB and virtio-serial come last
		for i, c := range pci {
			index, target := domainxml.Index(*c.Index), domainxml.Target(c)
			plug, _ := domainxml.PlugOf(c.Address)
			if int(index) != i || i > 0 && plug.Controller >= index || target.Chassis != nil && chassis[*target.Chassis] {
				t.Fatalf("controller %d has a gap before it, precedes its parent, or repeats a chassis", index)
			}
			chassis[domainxml.Value(target.Chassis)], occupied[plug.Controller] = true, true
			if rootOf[index] = rootOf[plug.Controller]; c.Model == domainxml.Expander {
				rootOf[index], first[index] = index, *target.BusNr
			}
			taken[rootOf[index]]++
		}
		wantDisjoint(t, first, taken)
		for i, c := range pci {
			index, target := domainxml.Index(i), domainxml.Target(c)
			if rootOf[index] != 0 && (!occupied[index] || target.Chassis != nil && target.Hotplug != "off") {
				t.Fatalf("controller %d is empty or hot-pluggable", i)
			}
		}
	})
}

func wantDisjoint(t *rapid.T, first, taken map[domainxml.Index]uint) {
	owner := map[uint]domainxml.Index{}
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
		p := plan(t, h, spec)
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
		for i, cell := range p.view.Guest.Nodes {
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
		p := plan(t, h, spec)
		for _, d := range p.view.Devices {
			node, _ := h.NodeOf(d.Host)
			if cell, _ := p.view.Guest.NodeOf(d.Guest); p.dom.NUMATune.MemNodes[cell].Nodeset != strconv.Itoa(int(node)) {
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
		first := plan(t, h, spec)
		second, err := generator.New(&rebound, spec)
		if err != nil || !bytes.Equal(first.DomainXML(), second.DomainXML()) {
			t.Fatalf("the second plan differs: %v", err)
		}
		spec.Base = first.DomainXML()
		if again := plan(t, h, spec); again.xml() != first.xml() {
			t.Fatalf("planning on the plan's own domain changes it:\n%s", again.xml())
		}
	})
}
