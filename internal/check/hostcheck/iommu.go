package hostcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// iommuOff reports whether the host is known to have put no device in a group.
func (c checker) iommuOff() bool {
	return !c.lacks(hostscan.FactIOMMUGroups) && !slices.ContainsFunc(c.host.Devices, func(d hostscan.Device) bool { return d.IOMMUGroup != nil })
}

func (c checker) iommu() finding.List {
	check := finding.Check{ID: finding.IOMMUEnabled, Expected: "an IOMMU that is on"}
	switch {
	case c.lacks(hostscan.FactIOMMUGroups):
		check.Skip(theHost, c.why(hostscan.FactIOMMUGroups, "whether the IOMMU is on"))
	case !c.iommuOff():
		check.Pass(theHost, "the IOMMU is on")
	case c.host.Processor.Vendor == "AuthenticAMD":
		check.Fail(theHost, "", "the IOMMU is off: no device is in an IOMMU group",
			finding.Advise("turn on the IOMMU in the firmware; put iommu=pt on the kernel command line, without amd_iommu=off; reboot"))
	case plan.PlatformOf(c.guest).Traits().GIC > 0:
		check.Fail(theHost, "", "the IOMMU is off: no device is in an IOMMU group",
			finding.Advise("turn on the SMMU in the firmware; boot a kernel built with CONFIG_ARM_SMMU_V3"))
	default:
		check.Fail(theHost, "", "the IOMMU is off: no device is in an IOMMU group",
			finding.Advise("turn on VT-d in the firmware; put intel_iommu=on iommu=pt on the kernel command line; reboot"))
	}
	return check.Findings()
}

// remapping says nothing of a GIC, which keeps devices' interrupts apart by itself.
func (c checker) remapping() finding.List {
	if plan.PlatformOf(c.guest).Traits().GIC > 0 {
		return nil
	}
	check := finding.Check{ID: finding.IOMMURemapping, Expected: "interrupt remapping, without which VFIO refuses devices"}
	switch k := c.host.Kernel; {
	case k == nil || k.InterruptRemapping == nil:
		check.Skip(theHost, c.why(hostscan.FactKernel, "whether interrupts are remapped"))
	case *k.InterruptRemapping:
		check.Pass(theHost, "interrupts are remapped")
	default:
		check.Fail(theHost, "", "interrupts are not remapped, so VFIO will refuse the devices",
			finding.Advise("turn on interrupt remapping in the firmware; remove intremap=off and nointremap from the kernel command line; reboot"))
	}
	return check.Findings()
}

// groups applies VFIO's rule: no member of a group may have a driver of the host's that does DMA.
func (c checker) groups() finding.List {
	check := finding.Check{ID: finding.IOMMUGroup, Noun: "device", Expected: "an IOMMU group that can go to the guest whole"}
	mates := c.guest.GroupMates(c.host)
	for _, d := range c.devices {
		subject := c.name.Full(d.Address)
		i := slices.IndexFunc(mates, func(other hostscan.Device) bool {
			return topo.SameGroup(d, other) && (c.lacks(hostscan.FactDrivers) || BlocksGroup(other))
		})
		switch {
		case topo.BehindVMD(d):
			check.Fail(subject, "", "it lies behind a VMD controller, and does DMA under that one's address", c.vmdRemedy(d))
		case c.lacks(hostscan.FactIOMMUGroups):
			check.Skip(subject, c.why(hostscan.FactIOMMUGroups, "IOMMU groups"))
		case c.iommuOff():
			check.Skip(subject, "the IOMMU is off, so there are no groups to check")
		case d.IOMMUGroup == nil:
			check.Fail(subject, "", "it is in no IOMMU group", finding.Advise("see dmesg for why the IOMMU ignores it"))
		case i < 0:
			check.Pass(subject, "it is in an IOMMU group that can go to the guest whole")
		case c.lacks(hostscan.FactDrivers):
			check.Skip(subject, "it shares its IOMMU group, and "+c.why(hostscan.FactDrivers, "the other members' drivers"))
		default:
			remedy := c.groupRemedy(d, mates)
			check.Fail(subject, "",
				fmt.Sprintf("its IOMMU group %d also holds %s, bound to %s", *d.IOMMUGroup, c.name.Full(mates[i].Address), mates[i].Driver),
				remedy)
		}
	}
	return check.Findings()
}

// reservedRegions applies Linux's rule that a device whose firmware demands a one-to-one mapping stays with the host.
func (c checker) reservedRegions() finding.List {
	const remedy = "update the server's firmware, or turn off the setting there that reserves memory for the slot " +
		"(an RMRR on Intel, an IVMD on AMD), and reboot; or move the card, or leave it out with --exclude"
	check := finding.Check{ID: finding.IOMMUReserved, Noun: "device", Expected: "no direct region in its IOMMU group"}
	for _, d := range c.devices {
		switch subject, regions := c.name.Full(d.Address), c.host.GroupOf(d).DirectRegions; {
		case regions == nil:
			check.Skip(subject, "the scan does not show the reserved regions of its IOMMU group")
		case len(regions) > 0:
			observed := fmt.Sprintf("its IOMMU group %d has the direct region %#x-%#x, so VFIO will refuse it",
				*d.IOMMUGroup, regions[0].Start, regions[0].End)
			check.Fail(subject, "", observed, finding.Advise(remedy))
		default:
			check.Pass(subject, "it has no direct region in its IOMMU group")
		}
	}
	return check.Findings()
}

func (c checker) vmdRemedy(d hostscan.Device) finding.Remedy {
	controller := "the controller"
	if i := slices.IndexFunc(c.host.Devices, func(other hostscan.Device) bool { return topo.IsVMDOf(other, d) }); i >= 0 {
		controller += ", " + c.host.Devices[i].Address.String() + ","
	}
	return finding.Advise("turn VMD off in the firmware, which gives the device another address").Besides("pass " + controller + " in its place")
}

// groupRemedy covers all those among mates that block d's group.
func (c checker) groupRemedy(d hostscan.Device, mates []hostscan.Device) finding.Remedy {
	var strangers []string
	for _, mate := range mates {
		if topo.SameGroup(d, mate) && BlocksGroup(mate) && !c.guest.OnPassedCard(mate) {
			strangers = append(strangers, mate.Address.String())
		}
	}
	switch {
	case len(strangers) > 0:
		return finding.RegenerateWith(strangers...).When("move a card to a slot with a group of its own; or, if the host can spare the whole group")
	case topo.IsAMDGPU(d): // it must stay a lone function in the guest, to keep PCIe atomics
		return finding.ByPrepare
	}
	return finding.Regenerate.When("let prepare bind the rest of the card to vfio-pci; or, to pass the whole card")
}

// BlocksGroup reports whether d's driver keeps VFIO from using d's IOMMU group.
func BlocksGroup(d hostscan.Device) bool {
	return d.Driver != "" && d.Driver != "pci-stub" && !topo.OnVFIO(d)
}
