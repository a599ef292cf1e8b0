package hostscan

import (
	"slices"
	"sort"
)

// Device returns the function at a, or nil.
func (h *Host) Device(a Address) *Device {
	// slices.BinarySearchFunc would copy a whole Device at each step.
	i, found := sort.Find(len(h.Devices), func(i int) int { return a.Compare(h.Devices[i].Address) })
	if !found {
		return nil
	}
	return &h.Devices[i]
}

// all lists the devices by pointer, for reading them without a copy or for changing them.
func (h *Host) all() []*Device {
	devices := make([]*Device, len(h.Devices))
	for i := range h.Devices {
		devices[i] = &h.Devices[i]
	}
	return devices
}

func (h *Host) has(match func(Device) bool) bool { return slices.ContainsFunc(h.Devices, match) }

func (h *Host) parent(d *Device) *Device {
	if d == nil || d.Parent == nil {
		return nil
	}
	return h.Device(*d.Parent)
}

// Bridges lists the bridges above a, from its root port down.
func (h *Host) Bridges(a Address) []*Device {
	var chain []*Device
	for d := h.parent(h.Device(a)); d != nil && len(chain) <= maxDepth; d = h.parent(d) {
		chain = append(chain, d)
	}
	slices.Reverse(chain)
	return chain
}

// Switches lists the switches above a, outermost first, each by its upstream
// port. A bridge to conventional PCI counts as one: its devices share a bus.
func (h *Host) Switches(a Address) []*Device {
	return slices.DeleteFunc(h.Bridges(a), func(d *Device) bool {
		return d.Port != UpstreamPort && d.Port != PCIBridge
	})
}

// RootBus returns the root bus that a descends from.
func (h *Host) RootBus(a Address) Bus {
	if bridges := h.Bridges(a); len(bridges) > 0 {
		a = bridges[0].Address
	} else if d := h.Device(a); d != nil && d.PF != nil {
		a = *d.PF // virtual functions spill onto the following bus numbers
	}
	return Bus{a.Domain, a.Bus}
}

// NodeOf returns the NUMA node of the function at a: its own, that of a bridge
// above it, or the machine's only one.
func (h *Host) NodeOf(a Address) (id NodeID, known bool) {
	for d, depth := h.Device(a), 0; d != nil && depth <= maxDepth; d, depth = h.parent(d), depth+1 {
		if d.Node != nil {
			return *d.Node, true
		}
	}
	if len(h.Nodes) == 1 {
		return h.Nodes[0].ID, true
	}
	return 0, false
}

// PathClass says how far apart two PCI functions are, in the terms of
// nvidia-smi topo -m. It says nothing of bandwidth.
type PathClass string

// The classes, nearest first.
const (
	PIX  PathClass = "PIX"  // one card, or the same immediate switch
	PXB  PathClass = "PXB"  // a common switch further up
	PHB  PathClass = "PHB"  // the same root bus
	NODE PathClass = "NODE" // the same NUMA node
	SYS  PathClass = "SYS"  // different NUMA nodes

	// PathUnknown is NODE or SYS where a node is not known, PHB or NODE where a
	// root bus is not, or a function that does not exist.
	PathUnknown PathClass = "?"
)

// Path classifies the route between two functions.
func (h *Host) Path(a, b Address) PathClass {
	da, db := h.Device(a), h.Device(b)
	if da == nil || db == nil {
		return PathUnknown
	}
	if a.SameSlot(b) {
		return PIX
	}
	upA, upB := h.Bridges(a), h.Bridges(b)
	if len(upA) > 0 && len(upB) > 0 && upA[0] == upB[0] {
		if slices.Equal(h.Switches(a), h.Switches(b)) {
			return PIX
		}
		return PXB
	}
	nodeA, knownA := h.NodeOf(a)
	nodeB, knownB := h.NodeOf(b)
	switch {
	case knownA && knownB && nodeA != nodeB:
		return SYS
	case h.RootBus(a) == h.RootBus(b):
		return PHB
	case knownA && knownB && !h.lacks(FactRootBuses):
		return NODE
	}
	return PathUnknown
}
