package pcitree

import (
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
)

const (
	maxIndex = 255
	maxBus   = 255
	// spareBuses stay free below the expanders, for ports that libvirt adds to bus 0 unchecked.
	spareBuses = 4
	// sparePorts are for hot-plugging. libvirt adds none to a domain that lists its own controllers.
	sparePorts = 3
	// maxHotplugPorts keeps within q35's I/O space. OVMF before 2023.08 reserves a
	// tenth of it for each, and strips bridges of their memory too when it runs out.
	maxHotplugPorts = 8

	firstSlot = 2 // libvirt keeps slot 1 for a display
	lastSlot  = 0x1e
)

// Bus0 is what the domain already has on its main bus.
type Bus0 struct {
	// Controllers are the PCI controllers that stay, indexed from 0 without gaps.
	Controllers []libvirtxml.DomainController
	TakenSlots  []uint8
	EmptyPorts  int // among Controllers
	Unplugged   int // devices that libvirt has yet to find a port for
}

// Request describes the tree to build.
type Request struct {
	Devices []hostscan.Device // in address order
	Mode    Mode
	Cells   cells.Layout
	Bus0    Bus0
}

// Tree is the result.
type Tree struct {
	Controllers []libvirtxml.DomainController // all of the domain's PCI controllers, by index
	Plugs       map[hostscan.Address]domainxml.Plug
}

type builder struct {
	Tree
	freeSlots []uint8
}

// Build lays out the guest's PCI controllers. A parent always gets a lower index
// than its children: QEMU creates them in that order.
func Build(h *hostscan.Host, req Request) (Tree, error) {
	roots := shape(h, req.Devices, req.Mode)
	b := &builder{Tree: Tree{slices.Clone(req.Bus0.Controllers), map[hostscan.Address]domainxml.Plug{}}}
	b.findFreeSlots(req.Bus0)
	newPorts := max(0, req.Bus0.Unplugged+sparePorts-req.Bus0.EmptyPorts)
	if err := b.checkRoom(roots, newPorts, req.Mode); err != nil {
		return Tree{}, err
	}
	b.addBus0Ports(newPorts)

	// Bus numbers ascend in host order. Linux scans expanders last first, whatever
	// their numbers, so they are declared in reverse: mlx5_0 stays the first NIC.
	expanders := make([]domainxml.Index, len(roots))
	next := maxBus + 1
	for i, root := range slices.Backward(roots) {
		next -= root.buses()
		target := &libvirtxml.DomainControllerPCITarget{BusNr: new(uint(next))}
		if root.node != nil {
			if cell, ok := req.Cells.CellOf(h, *root.node); ok {
				target.NUMANode = new(uint(cell))
			}
		}
		expanders[i] = b.add(domainxml.Expander, domainxml.Plug{Slot: b.takeSlot()}, target)
	}
	for i, root := range roots {
		b.addPorts(domainxml.RootPort, expanders[i], root.ports)
	}
	return b.Tree, nil
}

// findFreeSlots prefers slots after the ports that stay. Firmware numbers buses
// in slot order, so a new port ahead of them would rename the guest's interfaces.
func (b *builder) findFreeSlots(bus0 Bus0) {
	var last uint8
	for _, c := range bus0.Controllers {
		if plug, ok := domainxml.PlugOf(c.Address); ok && plug.Controller == 0 {
			last = max(last, plug.Slot)
		}
	}
	var early []uint8
	for slot := uint8(firstSlot); slot <= lastSlot; slot++ {
		switch {
		case slices.Contains(bus0.TakenSlots, slot):
		case slot > last:
			b.freeSlots = append(b.freeSlots, slot)
		default:
			early = append(early, slot)
		}
	}
	b.freeSlots = append(b.freeSlots, early...)
}

func (b *builder) takeSlot() uint8 {
	slot := b.freeSlots[0]
	b.freeSlots = b.freeSlots[1:]
	return slot
}

func (b *builder) checkRoom(roots []*rootBus, newPorts int, mode Mode) error {
	wayOut := "pass fewer devices, or use --switches none, which takes one for each card"
	if mode == None {
		wayOut = "pass fewer devices"
	}
	controllers := len(b.Controllers) - 1 + newPorts
	for _, root := range roots {
		controllers += root.buses()
	}
	var problems []error
	if controllers > maxIndex {
		problems = append(problems, fmt.Errorf("the guest's tree needs %d PCI controllers, beyond libvirt's limit of %d; %s", controllers, maxIndex, wayOut))
	}
	if controllers+spareBuses > maxBus {
		problems = append(problems, fmt.Errorf("the guest's tree needs %d bus numbers, beyond PCI's limit of %d; %s", controllers+spareBuses, maxBus, wayOut))
	}
	if room := len(b.freeSlots) - (newPorts+7)/8; len(roots) > room {
		problems = append(problems, fmt.Errorf("the devices lie on %d host root buses, and the guest's bus 0 has slots for %d expanders; pass devices from fewer root buses", len(roots), max(0, room)))
	}
	return errors.Join(problems...)
}

func (b *builder) add(model string, plug domainxml.Plug, target *libvirtxml.DomainControllerPCITarget) domainxml.Index {
	index := uint(len(b.Controllers))
	c := libvirtxml.DomainController{Type: "pci", Index: &index, Model: model, Address: plug.Address()}
	if target != nil {
		c.PCI = &libvirtxml.DomainControllerPCI{Target: target}
	}
	b.Controllers = append(b.Controllers, c)
	return domainxml.Index(index)
}

// addPort numbers a port's chassis by its index. QEMU needs that unique, and libvirt does not check.
func (b *builder) addPort(model string, plug domainxml.Plug, hotplug string, opensSlot bool) domainxml.Index {
	index := b.add(model, plug, &libvirtxml.DomainControllerPCITarget{
		Chassis: new(uint(len(b.Controllers))), Port: new(uint(plug.Slot)<<3 | uint(plug.Function)), Hotplug: hotplug,
	})
	if opensSlot {
		b.Controllers[index].Address.PCI.MultiFunction = "on"
	}
	return index
}

func (b *builder) addBus0Ports(n int) {
	var slot uint8
	for i := range n {
		if i%8 == 0 {
			slot = b.takeSlot()
		}
		b.addPort(domainxml.RootPort, domainxml.Plug{Slot: slot, Function: uint8(i % 8)}, "", i%8 == 0 && i+1 < n)
	}
	// libvirt fills the lowest ports first, so the spare ones are the last.
	hotplug := 0
	for i, c := range slices.Backward(b.Controllers) {
		target := domainxml.Target(c)
		if c.Model != domainxml.RootPort || target.Hotplug == "off" {
			continue
		}
		if hotplug++; hotplug > maxHotplugPorts {
			pci := libvirtxml.DomainControllerPCI{}
			if c.PCI != nil {
				pci = *c.PCI
			}
			target.Hotplug = "off"
			pci.Target = &target
			b.Controllers[i].PCI = &pci
		}
	}
}

// addPorts gives each of branches a port on parent's bus: a slot each, or a
// function each where they outnumber the slots.
func (b *builder) addPorts(model string, parent domainxml.Index, branches []*branch) {
	perSlot := 1
	if len(branches) > 32 {
		perSlot = 8
	}
	for i, child := range branches {
		plug := domainxml.Plug{Controller: parent, Slot: uint8(i / perSlot), Function: uint8(i % perSlot)}
		port := b.addPort(model, plug, "off", perSlot > 1 && plug.Function == 0 && i+1 < len(branches))
		if child.card == nil {
			b.addPorts(domainxml.DownstreamPort, b.add(domainxml.UpstreamPort, domainxml.Plug{Controller: port}, nil), child.children)
		}
		// Functions count from 0 even where the host's do not: a slot without function 0 is not scanned.
		for function, address := range child.card {
			b.Plugs[address] = domainxml.Plug{Controller: port, Function: uint8(function)}
		}
	}
}
