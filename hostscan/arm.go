package hostscan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// armProcessor names an Arm processor, which has no name of its own, by the two numbers in its identification register.
func armProcessor(implementer, part string) Processor {
	vendors := map[string]string{"0x41": "ARM", "0x4e": "NVIDIA", "0xc0": "Ampere"}
	models := map[[2]string]string{
		{"0x41", "0xd0c"}: "Neoverse-N1", {"0x41", "0xd40"}: "Neoverse-V1",
		{"0x41", "0xd49"}: "Neoverse-N2", {"0x41", "0xd4f"}: "Neoverse-V2",
	}
	p := Processor{Vendor: cmp.Or(vendors[implementer], "implementer "+implementer)}
	if part != "" {
		p.Model = cmp.Or(models[[2]string{implementer, part}], p.Vendor+" part "+part)
	}
	return p
}

// inferArm serves a source that does not name the architecture. Only Grace CPUs have coherent GPUs, and Ampere
// makes only Arm CPUs.
func (h *Host) inferArm() {
	const ampere = 0x1def
	onlyOnArm := func(d Device) bool { return d.isCoherentGPU() || d.ID.Vendor == ampere }
	if h.Arch == "" && slices.ContainsFunc(h.Devices, onlyOnArm) {
		h.Arch = "aarch64"
		h.Unknown = list.Filter(h.Unknown, func(g Gap) bool { return g.Fact != FactArch })
	}
}

// lacksSMMUs holds for an Arm machine on which no function names an SMMU, unless its IOMMU is known to be off.
func (h *Host) lacksSMMUs() bool {
	if h.Arch != "aarch64" || slices.ContainsFunc(h.Devices, func(d Device) bool { return d.SMMU != "" }) {
		return false
	}
	inGroup := func(d Device) bool { return d.IOMMUGroup != nil }
	return h.lacks(FactIOMMUGroups) || slices.ContainsFunc(h.Devices, inGroup)
}

// noteArmGaps records what any source, or an earlier release's saved scan, leaves out
// of an Arm host. A machine that has no use for these facts gets no gap.
func (h *Host) noteArmGaps() {
	const reason = "the source does not show it; run 'vmtopo scan' as root on the host"
	h.Unknown = slices.Clip(h.Unknown)
	if h.lacksSMMUs() {
		h.AddGap(reason, FactSMMUs)
	}
	if h.lacksMemoryNodes() {
		h.AddGap(reason, FactMemoryNodes)
	}
	if unpaired := h.unpairedDataDirect(); len(unpaired) > 0 {
		first := unpaired[0].Address.String()
		h.AddGap("the source shows no NIC whose vital product data matches that of "+first, FactDataDirect)
	}
}
