package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// InitiatorsPerGPU is how many empty cells NVIDIA's driver needs for a coherent GPU:
// one for its memory, and one for each MIG instance.
const InitiatorsPerGPU = 8

// AddInitiators returns the empty cells of each of gpus in turn, numbered after l's own.
// It extends the distances of l's cells to them.
func AddInitiators(h *hostscan.Host, l guest.Compute, gpus []hostscan.Device, log *remark.Log) []guest.Cell {
	all, nodes := slices.Clone(l.Cells), l.HostNodes()
	for _, gpu := range gpus {
		for range InitiatorsPerGPU {
			all = append(all, guest.Cell{ID: guest.CellID(len(all))})
		}
		if len(gpu.MemoryNodes) == InitiatorsPerGPU {
			nodes = append(nodes, gpu.MemoryNodes...)
		}
	}
	if len(l.HostNodes()) != len(l.Cells) {
		nodes = nil // a base's cells may be bound to several nodes, or to none
	}
	if !setDistances(h, all, nodes) {
		log.Notef("the source does not give each GPU's %d memory nodes and their distances: the guest will see "+
			"QEMU's default of 20 between all its nodes; a scan on the host itself has them", InitiatorsPerGPU)
	}
	copy(l.Cells, all)
	return all[len(l.Cells):]
}
