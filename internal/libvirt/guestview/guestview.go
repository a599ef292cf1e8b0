// Package guestview predicts what a guest will see of a libvirt domain's PCI
// tree, in the model that a scan of that guest would give.
package guestview

import (
	"cmp"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Passed is one host function in the guest.
type Passed struct {
	Host, Guest hostscan.Address
}

// RootBus is bus 0 or an expander, with the bus numbers that its tree takes.
type RootBus struct {
	Index       domainxml.Index
	First, Last int
}

// View is the prediction.
type View struct {
	// Guest holds the bridges, the passed functions and the cells. Emulated endpoints are left out.
	Guest *hostscan.Host
	// Devices are in host address order.
	Devices []Passed
	// RootBuses and Probed are in the order in which Linux scans them, which
	// decides names such as mlx5_0.
	RootBuses []RootBus
	Probed    []Passed
}

// GuestOf returns where the guest sees a host function.
func (v *View) GuestOf(host hostscan.Address) (hostscan.Address, bool) {
	i := slices.IndexFunc(v.Devices, func(p Passed) bool { return p.Host == host })
	if i < 0 {
		return hostscan.Address{}, false
	}
	return v.Devices[i].Guest, true
}

// occupant is a controller or a passed function on some controller's bus.
type occupant struct {
	plug       domainxml.Plug
	controller *libvirtxml.DomainController
	host       hostscan.Address
}

type walker struct {
	View
	host      *hostscan.Host
	occupants map[domainxml.Index][]occupant
	lastBus   int
}

// Predict numbers the domain's buses depth first, as OVMF and SeaBIOS do. Every
// PCI controller and passed function must have its address, as in what libvirt
// dumps. A function that h lacks appears without ids.
func Predict(dom *libvirtxml.Domain, h *hostscan.Host) (*View, error) {
	w := &walker{View: View{Guest: &hostscan.Host{Arch: h.Arch, Processor: h.Processor}}, host: h, occupants: map[domainxml.Index][]occupant{}}
	expanders, err := w.collect(dom)
	if err != nil {
		return nil, err
	}
	if w.Guest.Nodes, err = Nodes(dom); err != nil {
		return nil, err
	}
	w.root(0, 0, nil)
	// QEMU lists expanders in ACPI last first.
	for _, e := range slices.Backward(expanders) {
		target := domainxml.Target(*e)
		var node *hostscan.NodeID
		if target.NUMANode != nil {
			node = new(hostscan.NodeID(*target.NUMANode))
		}
		w.root(domainxml.Index(*e.Index), int(*target.BusNr), node)
	}
	w.Devices = slices.SortedFunc(slices.Values(w.Probed), func(a, b Passed) int { return a.Host.Compare(b.Host) })
	for _, p := range domainxml.Passthroughs(dom) {
		if _, ok := w.GuestOf(p.Host); !ok {
			return nil, fmt.Errorf("device %s is plugged into a controller that does not exist or does not lead to a root bus", p.Host)
		}
	}
	if err := w.checkRanges(); err != nil {
		return nil, err
	}
	if err := w.Guest.Normalize(); err != nil {
		return nil, fmt.Errorf("in the guest: %w", err)
	}
	return &w.View, nil
}

func (w *walker) collect(dom *libvirtxml.Domain) (expanders []*libvirtxml.DomainController, err error) {
	seen := map[uint]bool{0: true}
	for i := range dom.Devices.Controllers {
		c := &dom.Devices.Controllers[i]
		if c.Type != "pci" || c.Model == domainxml.Root || c.Model == "pci-root" {
			continue
		}
		plug, plugged := domainxml.PlugOf(c.Address)
		isExpander := c.Model == domainxml.Expander || c.Model == "pci-expander-bus"
		switch {
		case c.Index == nil || seen[*c.Index]:
			return nil, fmt.Errorf("a %s controller has no index of its own", c.Model)
		case isExpander && domainxml.Target(*c).BusNr != nil:
			expanders = append(expanders, c)
		case isExpander || !plugged:
			return nil, fmt.Errorf("PCI controller %d has no address or bus number yet", *c.Index)
		default:
			w.occupants[plug.Controller] = append(w.occupants[plug.Controller], occupant{plug: plug, controller: c})
		}
		seen[*c.Index] = true
	}
	for _, p := range domainxml.Passthroughs(dom) {
		plug, plugged := domainxml.PlugOf(p.Address)
		if !plugged {
			return nil, fmt.Errorf("device %s has no guest address yet", p.Host)
		}
		w.occupants[plug.Controller] = append(w.occupants[plug.Controller], occupant{plug: plug, host: p.Host})
	}
	slices.SortFunc(expanders, func(a, b *libvirtxml.DomainController) int { return cmp.Compare(*a.Index, *b.Index) })
	return expanders, nil
}

func (w *walker) root(index domainxml.Index, bus int, node *hostscan.NodeID) {
	w.lastBus = bus
	w.walk(index, bus, nil, node)
	w.RootBuses = append(w.RootBuses, RootBus{index, bus, w.lastBus})
}

// The emulated bridges' ids, and their links as sysfs shows them.
var bridges = map[string]hostscan.Device{
	domainxml.RootPort:       {Port: hostscan.RootPort, ID: hostscan.ID{Vendor: 0x1b36, Device: 0x000c}, MaxLink: hostscan.Link{Speed: 16, Width: 32}},
	domainxml.UpstreamPort:   {Port: hostscan.UpstreamPort, ID: hostscan.ID{Vendor: 0x104c, Device: 0x8232}, MaxLink: hostscan.Link{Speed: 2.5, Width: 1}},
	domainxml.DownstreamPort: {Port: hostscan.DownstreamPort, ID: hostscan.ID{Vendor: 0x104c, Device: 0x8233}},
}

func (w *walker) walk(index domainxml.Index, bus int, parent *hostscan.Address, node *hostscan.NodeID) {
	here := w.occupants[index]
	slices.SortStableFunc(here, func(a, b occupant) int {
		return cmp.Or(cmp.Compare(a.plug.Slot, b.plug.Slot), cmp.Compare(a.plug.Function, b.plug.Function))
	})
	addressOf := func(o occupant) hostscan.Address {
		return hostscan.Address{Bus: uint8(bus), Slot: o.plug.Slot, Function: o.plug.Function}
	}
	// Linux registers a bus's own functions before it descends.
	for _, o := range here {
		if o.controller == nil {
			d := w.passed(o.host)
			d.Address, d.Parent, d.Node = addressOf(o), parent, node
			w.Guest.Devices, w.Probed = append(w.Guest.Devices, d), append(w.Probed, Passed{o.host, d.Address})
		}
	}
	for _, o := range here {
		if o.controller != nil {
			d := bridges[o.controller.Model]
			d.Class, d.Port = 0x0604, cmp.Or(d.Port, hostscan.PCIBridge)
			d.Address, d.Parent, d.Node = addressOf(o), parent, node
			w.Guest.Devices = append(w.Guest.Devices, d)
			w.lastBus++
			w.walk(domainxml.Index(*o.controller.Index), w.lastBus, &d.Address, node)
		}
	}
}

// passed returns what shows of a host function through vfio.
func (w *walker) passed(a hostscan.Address) hostscan.Device {
	d := w.host.Device(a)
	if d == nil {
		return hostscan.Device{}
	}
	card := topo.Card(w.host, d)
	return hostscan.Device{
		Class: d.Class, ID: d.ID, Subsystem: d.Subsystem, Name: d.Name,
		MaxLink: card.MaxLink, Link: card.Link, BARs: d.BARs, ManagesFabric: d.ManagesFabric,
	}
}

// OverlapError reports a tree that runs into the next root bus's numbers, or past 255.
// Neither libvirt nor QEMU notices, and the guest loses devices.
type OverlapError struct {
	Bus  RootBus
	Next int
}

func (e *OverlapError) Error() string {
	return fmt.Sprintf("the tree of PCI controller %d takes buses %d to %d, but has room only up to %d", e.Bus.Index, e.Bus.First, e.Bus.Last, e.Next-1)
}

func (w *walker) checkRanges() error {
	sorted := slices.SortedFunc(slices.Values(w.RootBuses), func(a, b RootBus) int { return cmp.Compare(a.First, b.First) })
	next := 256
	for _, root := range slices.Backward(sorted) {
		if root.Last >= next {
			return &OverlapError{root, next}
		}
		next = root.First
	}
	return nil
}

// Nodes returns the domain's cells. Without any, the guest has one node.
func Nodes(dom *libvirtxml.Domain) ([]hostscan.Node, error) {
	if dom.CPU == nil || dom.CPU.Numa == nil || len(dom.CPU.Numa.Cell) == 0 {
		node := hostscan.Node{}
		if dom.Memory != nil {
			node.Memory = new(domainxml.Size(uint64(dom.Memory.Value), dom.Memory.Unit))
		}
		if dom.VCPU != nil && dom.VCPU.Value > 0 {
			cpus, err := idset.ParseList[hostscan.CPU](fmt.Sprintf("0-%d", cmp.Or(dom.VCPU.Current, dom.VCPU.Value)-1))
			if err != nil {
				return nil, fmt.Errorf("the vCPU count: %w", err)
			}
			node.Cores = cores(dom, cpus)
		}
		return []hostscan.Node{node}, nil
	}
	var all []hostscan.Node
	for i, cell := range dom.CPU.Numa.Cell {
		node := hostscan.Node{ID: hostscan.NodeID(i), Memory: new(domainxml.Size(uint64(cell.Memory), cell.Unit))}
		if cell.ID != nil {
			node.ID = hostscan.NodeID(*cell.ID)
		}
		cpus, err := idset.ParseList[hostscan.CPU](cell.CPUs)
		if err != nil {
			return nil, fmt.Errorf("cell %d: %w", node.ID, err)
		}
		node.Cores = cores(dom, cpus)
		all = append(all, node)
	}
	return all, nil
}

// cores groups vCPUs as QEMU does, by socket, core and thread. Without a
// topology each is a socket.
func cores(dom *libvirtxml.Domain, cpus []hostscan.CPU) []hostscan.Core {
	threads, perSocket := 1, 1
	if dom.CPU != nil && dom.CPU.Topology != nil {
		t := dom.CPU.Topology
		threads = max(1, t.Threads)
		perSocket = max(1, threads*t.Cores*max(1, t.Dies)*max(1, t.Clusters))
	}
	var all []hostscan.Core
	for i, cpu := range cpus {
		if i == 0 || int(cpu)/threads != int(cpus[i-1])/threads {
			all = append(all, hostscan.Core{Socket: int(cpu) / perSocket})
		}
		all[len(all)-1].Threads = append(all[len(all)-1].Threads, cpu)
	}
	return all
}
