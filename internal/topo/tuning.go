package topo

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Tuning is the part of a NIC's Device Control register that bears on GPUDirect.
type Tuning struct {
	MaxReadRequest  hostscan.Size `json:"max_read_request"`
	RelaxedOrdering bool          `json:"relaxed_ordering"`
}

// BestReadRequest is the largest MaxReadReq that PCI Express has.
const BestReadRequest = 4 * hostscan.KiB

// TuningOf returns a function's present tuning.
func TuningOf(e hostscan.Express) Tuning { return Tuning{e.MaxReadRequest, e.RelaxedOrdering} }

// TargetTuning returns the tuning that a NIC should have. It keeps what Linux limits on purpose.
func TargetTuning(h *hostscan.Host, nic hostscan.Address, now Tuning) Tuning {
	if !LimitsReadRequests(h) {
		now.MaxReadRequest = BestReadRequest
	}
	if !ForbidsRelaxedOrdering(h, nic) {
		now.RelaxedOrdering = true
	}
	return now
}

// LimitsReadRequests holds under pci=pcie_bus_perf. Linux then relies on a small MaxReadReq
// to keep completions within each device's payload size.
func LimitsReadRequests(h *hostscan.Host) bool {
	return h.Kernel != nil && slices.ContainsFunc(h.Kernel.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "pci=") && strings.Contains(arg, "pcie_bus_perf")
	})
}

// ForbidsRelaxedOrdering holds below the root ports of Haswell and Broadwell Xeons, where
// Linux turns relaxed ordering off (quirk_relaxedordering_disable).
func ForbidsRelaxedOrdering(h *hostscan.Host, a hostscan.Address) bool {
	rootPorts := [][2]uint16{{0x2f01, 0x2f0e}, {0x6f01, 0x6f0e}}
	return slices.ContainsFunc(h.Bridges(a), func(bridge *hostscan.Device) bool {
		return bridge.ID.Vendor == vendorIntel && inRanges(bridge.ID.Device, rootPorts)
	})
}
