package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// InitiatorsPerGPU is how many empty cells NVIDIA's driver needs for a coherent GPU: one for its memory, and one for each MIG instance.
const InitiatorsPerGPU = 8

// AddInitiators returns the empty cells of each of gpus in turn, numbered after l's own.
// It extends the distances of l's cells to them.
func AddInitiators(h *hostscan.Host, l guest.Compute, gpus []hostscan.Device, log *remark.Log) []guest.Cell {
	all, onHost := slices.Clone(l.Cells), l.HostNodes()
	known := len(onHost) == len(all)
	for _, gpu := range gpus {
		for range InitiatorsPerGPU {
			all = append(all, guest.Cell{ID: guest.CellID(len(all))})
		}
		onHost, known = append(onHost, gpu.MemoryNodes...), known && len(gpu.MemoryNodes) == InitiatorsPerGPU
	}
	for i := 0; known && i < len(all); i++ {
		all[i].Distances = distances(h, onHost[i], onHost)
		known = all[i].Distances != nil
	}
	if !known {
		log.Notef("the source does not give each GPU's %d memory nodes and their distances: the guest will see QEMU's default of 20 "+
			"between all its nodes; a scan on the host itself has them", InitiatorsPerGPU)
		for i := range all {
			all[i].Distances = nil
		}
	}
	copy(l.Cells, all)
	return all[len(l.Cells):]
}
