package hostscan

import "slices"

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
