package hostscan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/pciid"
)

// nodesPerGPU is how many nodes firmware gives a coherent GPU: one for all its memory, and seven for MIG instances.
const nodesPerGPU = 8

func (d *Device) isCoherentGPU() bool { return pciid.IsCoherentGPU(d.ID.Vendor, d.ID.Device) }

func (h *Host) coherentGPUs() []*Device { return list.Filter(h.all(), (*Device).isCoherentGPU) }

// nodesWithoutCores lists the nodes that may be a GPU's memory.
func (h *Host) nodesWithoutCores() []NodeID {
	var ids []NodeID
	for _, n := range h.Nodes {
		if len(n.Cores) == 0 {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// claimNodes adds to a device's memory those of the nodes that exist, have no cores, and are no other's. The
// host must be sorted.
func (h *Host) claimNodes(a Address, ids ...NodeID) {
	d := h.Device(a)
	if d == nil || d.Kind() == KindBridge {
		return
	}
	free := h.nodesWithoutCores()
	for i := range h.Devices {
		if taken := h.Devices[i].MemoryNodes; len(taken) > 0 {
			free = list.Without(free, taken)
		}
	}
	d.MemoryNodes = append(d.MemoryNodes, list.Common(free, ids)...)
}

// assumeMemoryNodes guesses, and records a gap, where a source names at most each GPU's first node.
// The source may narrow the candidates.
func (h *Host) assumeMemoryNodes(why string, candidates []NodeID) {
	gpus, coreless := h.coherentGPUs(), h.nodesWithoutCores()
	if len(gpus) == 0 || len(coreless) == 0 || h.lacks(FactCores) {
		return
	}
	if len(candidates) == 0 {
		candidates = coreless
	}
	runs := h.runsOfNodes(gpus, list.Common(candidates, coreless))
	if runs == nil {
		h.AddGap(why+", and the nodes' order does not tell which GPU has which", FactMemoryNodes)
		return
	}
	for i, gpu := range gpus {
		h.claimNodes(gpu.Address, runs[i]...)
	}
	h.AddGap(fmt.Sprintf("%s, so each GPU is assumed to have %d nodes in a row", why, nodesPerGPU), FactMemoryNodes)
}

// runsOfNodes gives each GPU the run that begins at its first node or, if that is not known, the run at its own
// place in address order. It returns nil if the count of nodes or their distances speak against that.
func (h *Host) runsOfNodes(gpus []*Device, candidates []NodeID) [][]NodeID {
	if len(candidates) != nodesPerGPU*len(gpus) {
		return nil
	}
	var runs [][]NodeID
	taken := map[int]bool{}
	for i, gpu := range gpus {
		start := i * nodesPerGPU
		if len(gpu.MemoryNodes) > 0 {
			start = slices.Index(candidates, gpu.MemoryNodes[0])
		}
		if start%nodesPerGPU != 0 || taken[start] || h.isNearerAnotherCPU(candidates[start], gpu) {
			return nil
		}
		taken[start] = true
		runs = append(runs, candidates[start:start+nodesPerGPU])
	}
	return runs
}

func (h *Host) isNearerAnotherCPU(id NodeID, gpu *Device) bool {
	distances := h.Node(id).Distances
	home, known := h.NodeOf(gpu.Address)
	return known && slices.ContainsFunc(h.Nodes, func(n Node) bool {
		return len(n.Cores) > 0 && cmp.Or(distances[n.ID], distances[home]) < distances[home]
	})
}

func (h *Host) lacksMemoryNodes() bool {
	gpus := h.coherentGPUs()
	if len(gpus) == 0 || slices.ContainsFunc(gpus, func(d *Device) bool { return len(d.MemoryNodes) > 0 }) {
		return false
	}
	return h.lacks(FactNodes) || h.lacks(FactCores) || len(h.nodesWithoutCores()) > 0
}

func (h *Host) checkMemoryNodes() (problems []error) {
	taken := map[NodeID]bool{}
	for _, d := range h.all() {
		for _, id := range d.MemoryNodes {
			if node := h.Node(id); node == nil || len(node.Cores) > 0 || taken[id] || d.Kind() == KindBridge {
				problems = append(problems, fmt.Errorf("device %s cannot have the memory node %d: "+
					"such a node is listed, has no cores, and belongs to one endpoint", d.Address, id))
			}
			taken[id] = true
		}
	}
	return problems
}
