package topo

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/pciid"
)

// IsCoherentGPU reports whether d shares its memory with a Grace CPU, over NVLink-C2C.
func IsCoherentGPU(d hostscan.Device) bool { return pciid.IsCoherentGPU(d.ID.Vendor, d.ID.Device) }

// IsDataDirect reports whether d is the further function through which a ConnectX-8 reaches a GPU.
func IsDataDirect(d hostscan.Device) bool { return pciid.IsDataDirect(d.ID.Vendor, d.ID.Device) }

// MemoryOwners maps each node that stands for a GPU's memory to that GPU.
func MemoryOwners(h *hostscan.Host) map[hostscan.NodeID]*hostscan.Device {
	owners := map[hostscan.NodeID]*hostscan.Device{}
	for i := range h.Devices {
		for _, id := range h.Devices[i].MemoryNodes {
			owners[id] = &h.Devices[i]
		}
	}
	return owners
}

// router finds the best path between two functions. For a NIC, that may begin at its Data Direct function.
type router struct {
	host   *hostscan.Host
	direct []*hostscan.Device
}

func newRouter(h *hostscan.Host) router {
	r := router{host: h}
	for i := range h.Devices {
		if h.Devices[i].DataDirectOf != nil {
			r.direct = append(r.direct, &h.Devices[i])
		}
	}
	return r
}

func (r router) route(a, b hostscan.Address) (class hostscan.PathClass, from, to hostscan.Address) {
	class, from, to = r.host.Path(a, b), a, b
	for _, ends := range [][2]hostscan.Address{{r.directFunction(a), b}, {a, r.directFunction(b)}} {
		if ends == [2]hostscan.Address{a, b} {
			continue
		}
		// Data Direct serves only a GPU below the same switch.
		if other := r.host.Path(ends[0], ends[1]); Rank(other) <= Rank(hostscan.PXB) && Rank(other) < Rank(class) {
			class, from, to = other, ends[0], ends[1]
		}
	}
	return class, from, to
}

// directFunction returns the Data Direct function of the card that has a port at a, or else a.
func (r router) directFunction(a hostscan.Address) hostscan.Address {
	i := slices.IndexFunc(r.direct, func(d *hostscan.Device) bool { return d.DataDirectOf.SameSlot(a) })
	if i < 0 {
		return a
	}
	if port := r.host.Device(a); port == nil || port.PF != nil {
		return a
	}
	return r.direct[i].Address
}

// OnlineMemory sums what the host has online of a GPU's memory. known is false if the GPU's nodes, or the size
// of one, are not.
func OnlineMemory(h *hostscan.Host, gpu hostscan.Device) (online hostscan.Size, known bool) {
	known = len(gpu.MemoryNodes) > 0
	for _, id := range gpu.MemoryNodes {
		if node := h.Node(id); node != nil && node.Memory != nil {
			online += *node.Memory
		} else {
			known = false
		}
	}
	return online, known
}
