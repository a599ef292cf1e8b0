package pcie

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// branch is a card, or a switch with what hangs below it.
type branch struct {
	card     []hostscan.Address // its functions; nil for a switch
	key      hostscan.Address   // the host bridge that a switch stands for
	children []*branch
}

// rootBus becomes one expander.
type rootBus struct {
	bus   hostscan.Bus
	smmu  string            // the host's, where the expanders follow those
	ports []*branch         // what each root port holds
	node  *hostscan.Address // a device whose NUMA node is the bus's, if any has one
}

// buses counts the bus numbers that b takes below its port.
func (b *branch) buses() int {
	if b.card != nil {
		return 0
	}
	n := 1
	for _, child := range b.children {
		n += 1 + child.buses()
	}
	return n
}

func (r *rootBus) buses() int {
	n := 1
	for _, b := range r.ports {
		n += 1 + b.buses()
	}
	return n
}

// shape takes devices in address order, and so leaves every branch's children
// in that order: GPUs keep their numbers.
func shape(h *hostscan.Host, req Request) []*rootBus {
	var roots []*rootBus
	for _, group := range byRootPort(h, req.Devices) {
		var smmu string
		if req.SMMU != nil {
			smmu = group[0].SMMU
		}
		root := rootFor(h, &roots, group, smmu)
		root.ports = append(root.ports, rootPorts(h, group, req.Mode)...)
	}
	slices.SortStableFunc(roots, func(a, b *rootBus) int {
		return cmp.Or(cmp.Compare(a.bus.Domain, b.bus.Domain), cmp.Compare(a.bus.Number, b.bus.Number))
	})
	return roots
}

// byRootPort groups devices by host root port. A slot on a root bus counts as one.
func byRootPort(h *hostscan.Host, devices []hostscan.Device) [][]hostscan.Device {
	var groups [][]hostscan.Device
	index := map[hostscan.Address]int{}
	for _, d := range devices {
		key := d.Address
		if bridges := h.Bridges(d.Address); len(bridges) > 0 {
			key = bridges[0].Address
		} else {
			key.Function = 8 // no bridge has this address
		}
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], d)
	}
	return groups
}

// rootFor finds or adds the root bus of a group: that of its SMMU, or without one that
// of its host root bus. A hypervisor may put devices of several nodes on one bus;
// an expander has one node, so such a bus is split.
func rootFor(h *hostscan.Host, roots *[]*rootBus, group []hostscan.Device, smmu string) *rootBus {
	bus := h.RootBus(group[0].Address)
	var witness *hostscan.Address
	var node hostscan.NodeID
	for _, d := range group {
		if id, known := h.NodeOf(d.Address); known {
			witness, node = &d.Address, id
			break
		}
	}
	for _, root := range *roots {
		if root.smmu != smmu || smmu == "" && root.bus != bus {
			continue
		}
		if root.node == nil || witness == nil {
			root.node = cmp.Or(root.node, witness)
			return root
		}
		if id, _ := h.NodeOf(*root.node); id == node {
			return root
		}
	}
	*roots = append(*roots, &rootBus{bus: bus, smmu: smmu, node: witness})
	return (*roots)[len(*roots)-1]
}

// cards groups the functions that share a guest slot. A virtual function is a
// card of its own, since NCCL takes functions on one bus for ports of one NIC.
func cards(devices []hostscan.Device) [][]hostscan.Address {
	var all [][]hostscan.Address
	open := -1
	for _, d := range devices {
		switch {
		case d.PF != nil:
			all = append(all, []hostscan.Address{d.Address})
		case open >= 0 && all[open][0].SameSlot(d.Address):
			all[open] = append(all[open], d.Address)
		default:
			open, all = len(all), append(all, []hostscan.Address{d.Address})
		}
	}
	return all
}

// rootPorts returns the guest root ports that stand for one of the host's.
//
// A coherent GPU has one to itself in every mode. It needs PASID, which Linux enables
// only if every port above it has ACS, and the xio3130 downstream port has none.
func rootPorts(h *hostscan.Host, group []hostscan.Device, mode guest.SwitchMode) []*branch {
	var ports []*branch
	var switched []hostscan.Address
	for _, card := range cards(group) {
		if mode == guest.SwitchesNone || topo.IsCoherentGPU(*h.Device(card[0])) {
			ports = append(ports, &branch{card: card})
		} else {
			switched = append(switched, card...)
		}
	}
	if len(switched) > 0 {
		rest := topo.Filter(group, func(d hostscan.Device) bool { return slices.Contains(switched, d.Address) })
		ports = append(ports, rootPortTree(h, rest, mode))
	}
	return ports
}

// rootPortTree returns what one guest root port holds.
func rootPortTree(h *hostscan.Host, group []hostscan.Device, mode guest.SwitchMode) *branch {
	var flat map[hostscan.Address]bool
	allFlat := false
	if mode == guest.SwitchesAuto {
		flat, allFlat = flatSwitches(h, group)
	}
	top, hasSwitch := &branch{}, false
	for _, card := range cards(group) {
		at := top
		for _, sw := range h.Switches(card[0]) {
			hasSwitch = true
			if allFlat {
				break
			}
			at = at.child(sw.Address)
			if flat[sw.Address] {
				break
			}
		}
		at.children = append(at.children, &branch{card: card})
	}
	// A root port holds one card or one switch. If there are several, top becomes their switch.
	if len(top.children) == 1 && (!allFlat || !hasSwitch) {
		return top.children[0]
	}
	return top
}

func (b *branch) child(key hostscan.Address) *branch {
	i := slices.IndexFunc(b.children, func(c *branch) bool { return c.card == nil && c.key == key })
	if i < 0 {
		i, b.children = len(b.children), append(b.children, &branch{key: key})
	}
	return b.children[i]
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
