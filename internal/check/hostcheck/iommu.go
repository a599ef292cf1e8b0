package hostcheck

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// hasGroups reports whether the host has put any device into an IOMMU group.
func (c *checker) hasGroups() bool {
	return !list.All(c.host.Devices, func(d hostscan.Device) bool { return d.IOMMUGroup == nil })
}

func (c *checker) iommu() finding.Outcome {
	off := finding.Fail.As("the IOMMU is off: no device is in an IOMMU group")
	switch {
	case c.lacks(hostscan.FactIOMMUGroups):
		return c.unknown(hostscan.FactIOMMUGroups, "whether the IOMMU is on")
	case c.hasGroups():
		return finding.Met
	case c.host.Processor.Vendor == "AuthenticAMD":
		return off.Advise("turn on the IOMMU in the firmware, and boot with iommu=pt and without amd_iommu=off")
	case c.platform.Traits().GIC > 0:
		return off.Advise("turn on the SMMU in the firmware; boot a kernel built with CONFIG_ARM_SMMU_V3")
	}
	return off.Advise("turn on VT-d in the firmware, and boot with intel_iommu=on iommu=pt")
}

func (c *checker) remapping() finding.Outcome {
	switch k := c.host.Kernel; {
	case c.platform.Traits().GIC > 0: // it keeps devices' interrupts apart by itself
		return finding.Outcome{}
	case k == nil || k.InterruptRemapping == nil:
		return c.unknown(hostscan.FactKernel, "whether interrupts are remapped")
	case *k.InterruptRemapping:
		return finding.Met
	}
	return finding.Fail.As("interrupts are not remapped, so VFIO will refuse the devices").
		Advise("turn remapping on in the firmware, and boot without intremap=off and nointremap")
}

func (c *checker) groups() finding.List {
	mates := c.guest.GroupMates(c.host)
	return c.name.Each(finding.IOMMUGroup, c.devices, func(d hostscan.Device) finding.Outcome {
		return c.group(d, list.Filter(mates, func(mate hostscan.Device) bool { return topo.SameGroup(d, mate) }))
	})
}

// group applies VFIO's rule: no member of a group may have a driver of the host's that does DMA.
// mates are the members that are not passed.
func (c *checker) group(d hostscan.Device, mates []hostscan.Device) finding.Outcome {
	switch blockers := list.Filter(mates, BlocksGroup); {
	case topo.BehindVMD(d):
		return finding.Fail.AsIt("lies behind a VMD controller, and does DMA under that one's address").
			Advise("pass the controller in its place, or turn VMD off in the firmware")
	case c.lacks(hostscan.FactIOMMUGroups):
		return c.unknown(hostscan.FactIOMMUGroups, "IOMMU groups")
	case !c.hasGroups():
		return finding.Skip.As("the IOMMU is off, so there are no groups to check")
	case d.IOMMUGroup == nil:
		return finding.Fail.AsIt("is in no IOMMU group").Advise("see dmesg for why the IOMMU ignores it")
	case len(mates) > 0 && c.lacks(hostscan.FactDrivers):
		return c.unknown(hostscan.FactDrivers, "the drivers of the other members of its IOMMU group")
	case len(blockers) > 0:
		return finding.Fail.As("its IOMMU group %d also holds %s, bound to %s",
			*d.IOMMUGroup, c.name.Full(blockers[0].Address), blockers[0].Driver).Fix(c.groupRemedy(d, blockers))
	}
	return finding.Met
}

// BlocksGroup reports whether d's driver keeps VFIO from using d's IOMMU group.
func BlocksGroup(d hostscan.Device) bool {
	return d.Driver != "" && d.Driver != "pci-stub" && !topo.OnVFIO(d)
}

func (c *checker) groupRemedy(d hostscan.Device, blockers []hostscan.Device) finding.Remedy {
	onOtherCards := list.Filter(blockers, func(b hostscan.Device) bool { return !c.guest.OnPassedCard(b) })
	switch {
	case len(onOtherCards) > 0:
		return finding.RegenerateWith(list.Map(topo.Addresses(onOtherCards), hostscan.Address.String)...).
			When("move a card to a slot with a group of its own; or, if the host can spare the whole group")
	case topo.IsAMDGPU(d): // it must stay a lone function in the guest, to keep PCIe atomics
		return finding.ByPrepare
	}
	return finding.Regenerate.When("let prepare bind the rest of the card to vfio-pci; or, to pass the whole card")
}

// reservedRegions applies Linux's rule that a device whose firmware demands a one-to-one mapping stays with the host.
func (c *checker) reservedRegions(d hostscan.Device) finding.Outcome {
	switch regions := c.host.GroupOf(d).DirectRegions; {
	case regions == nil:
		return notShown("the reserved regions of its IOMMU group")
	case len(regions) > 0:
		return finding.Fail.As("its IOMMU group %d has the direct region %#x-%#x, so VFIO will refuse it",
			*d.IOMMUGroup, regions[0].Start, regions[0].End).
			Advise("update the server's firmware, or turn off its setting that reserves memory for the slot " +
				"(RMRR or IVMD); or move the card, or leave it out with --exclude")
	}
	return finding.Met
}
