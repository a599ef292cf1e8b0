package pcie

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// branch is a card, or a switch with what hangs below it.
type branch struct {
	card     []hostscan.Device // its functions; nil for a switch
	key      hostscan.Address  // the host bridge that a switch stands for
	children []*branch
}

// rootBus becomes one expander.
type rootBus struct {
	bus     hostscan.Bus
	smmu    string           // the host's, where the expanders follow those
	ports   []*branch        // what each root port holds
	node    *hostscan.NodeID // nil unless one of its devices has a node
	located hostscan.Address // the first such device
}

// buses counts the bus numbers that a bus takes, with a port for each of branches and all that is below those.
func buses(branches []*branch) int {
	n := 1 + len(branches)
	for _, b := range branches {
		if b.card == nil {
			n += buses(b.children)
		}
	}
	return n
}

// shape takes devices in address order, and so leaves every branch's children
// in that order: GPUs keep their numbers.
func shape(h *hostscan.Host, req Request) []*rootBus {
	rootPortOf := func(d hostscan.Device) hostscan.Address {
		if bridges := h.Bridges(d.Address); len(bridges) > 0 {
			return bridges[0].Address
		}
		return slotOf(d) // a slot on a root bus counts as a root port
	}
	var roots []*rootBus
	for _, group := range list.GroupBy(req.Devices, rootPortOf) {
		own := rootBusOf(h, group, req)
		root, found := list.Find(roots, own.joins)
		if !found {
			roots = append(roots, own)
			continue
		}
		root.ports = append(root.ports, own.ports...)
		if root.node == nil {
			root.node, root.located = own.node, own.located
		}
	}
	slices.SortStableFunc(roots, func(a, b *rootBus) int {
		return cmp.Or(cmp.Compare(a.bus.Domain, b.bus.Domain), cmp.Compare(a.bus.Number, b.bus.Number))
	})
	return roots
}

// slotOf names d's slot by an address that no function has.
func slotOf(d hostscan.Device) hostscan.Address {
	d.Address.Function = 8
	return d.Address
}

// rootBusOf returns a root bus that holds only the devices of one host root port.
func rootBusOf(h *hostscan.Host, group []hostscan.Device, req Request) *rootBus {
	root := &rootBus{bus: h.RootBus(group[0].Address), ports: rootPorts(h, group, req.Mode)}
	if req.SMMU != nil {
		root.smmu = group[0].SMMU
	}
	for _, d := range group {
		if id, known := h.NodeOf(d.Address); known {
			root.node, root.located = &id, d.Address
			break
		}
	}
	return root
}

// joins reports whether two root buses have the same SMMU, or without one the same host bus.
// A hypervisor may put devices of several nodes on one bus. An expander has one node, so those stay apart.
func (r *rootBus) joins(other *rootBus) bool {
	sameNode := r.node == nil || other.node == nil || *r.node == *other.node
	return sameNode && r.smmu == other.smmu && (r.smmu != "" || r.bus == other.bus)
}

// cardOf is the same for the functions that share a guest slot. A virtual function is a
// card of its own, since NCCL takes functions on one bus for ports of one NIC.
func cardOf(d hostscan.Device) hostscan.Address {
	if d.PF != nil {
		return d.Address
	}
	return slotOf(d)
}

// rootPorts returns the guest root ports that stand for one of the host's.
//
// A coherent GPU has one to itself in every mode. It needs PASID, which Linux enables
// only if every port above it has ACS, and the xio3130 downstream port has none.
func rootPorts(h *hostscan.Host, group []hostscan.Device, mode guest.SwitchMode) (ports []*branch) {
	var switched [][]hostscan.Device
	for _, card := range list.GroupBy(group, cardOf) {
		if mode == guest.SwitchesNone || topo.IsCoherentGPU(card[0]) {
			ports = append(ports, &branch{card: card})
		} else {
			switched = append(switched, card)
		}
	}
	if len(switched) > 0 {
		ports = append(ports, rootPortTree(h, switched, mode))
	}
	return ports
}

// rootPortTree returns what one guest root port holds.
func rootPortTree(h *hostscan.Host, cards [][]hostscan.Device, mode guest.SwitchMode) *branch {
	var flat map[hostscan.Address]bool
	allFlat := false
	if mode == guest.SwitchesAuto {
		flat, allFlat = flatSwitches(h, slices.Concat(cards...))
	}
	top := &branch{}
	for _, card := range cards {
		at := top
		for _, sw := range h.Switches(card[0].Address) {
			if allFlat {
				break
			}
			child, found := list.Find(at.children, func(b *branch) bool { return b.card == nil && b.key == sw.Address })
			if !found {
				child = &branch{key: sw.Address}
				at.children = append(at.children, child)
			}
			at = child
			if flat[sw.Address] {
				break
			}
		}
		at.children = append(at.children, &branch{card: card})
	}
	// A root port holds one card or one switch. Otherwise top becomes a switch, as it does in place of the host's.
	replacesSwitch := allFlat && len(h.Switches(cards[0][0].Address)) > 0
	if len(top.children) == 1 && !replacesSwitch {
		return top.children[0]
	}
	return top
}

// flatSwitches returns, GPU by GPU, the lowest switch shared with a NIC; or all,
// when the whole tree becomes one switch.
func flatSwitches(h *hostscan.Host, group []hostscan.Device) (flat map[hostscan.Address]bool, all bool) {
	nics := topo.NICs(group)
	if len(nics) == 0 {
		return nil, true
	}
	flat = map[hostscan.Address]bool{}
	for _, gpu := range topo.GPUs(group) {
		var lowest []*hostscan.Device
		for _, nic := range nics {
			if shared := topo.SharedSwitches(h, gpu.Address, nic.Address); len(shared) > len(lowest) {
				lowest = shared
			}
		}
		if len(lowest) == 0 { // they meet at the root port
			return nil, true
		}
		flat[lowest[len(lowest)-1].Address] = true
	}
	return flat, false
}
