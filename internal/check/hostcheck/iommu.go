package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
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
		check.Skip(theHost, c.why(hostscan.FactIOMMUGroups))
	case !c.iommuOff():
		check.Pass(theHost, "the IOMMU is on")
	case c.host.Processor.Vendor == "AuthenticAMD":
		check.Fail(theHost, "", "no device is in an IOMMU group", "turn on the IOMMU in the firmware; put iommu=pt on the kernel command line, without amd_iommu=off; reboot")
	default:
		check.Fail(theHost, "", "no device is in an IOMMU group", "turn on VT-d in the firmware; put intel_iommu=on iommu=pt on the kernel command line; reboot")
	}
	return check.Findings()
}

func (c checker) remapping() finding.List {
	check := finding.Check{ID: finding.IOMMURemapping, Expected: "interrupt remapping, without which VFIO refuses devices"}
	switch k := c.host.Kernel; {
	case k == nil || k.InterruptRemapping == nil:
		check.Skip(theHost, c.why(hostscan.FactKernel))
	case *k.InterruptRemapping:
		check.Pass(theHost, "interrupts are remapped")
	default:
		check.Fail(theHost, "", "interrupts are not remapped", "turn on interrupt remapping in the firmware; remove intremap=off and nointremap from the kernel command line; reboot")
	}
	return check.Findings()
}

func (c checker) kernelArgs() finding.List {
	check := finding.Check{ID: finding.KernelArgs, Expected: "no argument that turns off ATS or overrides ACS"}
	if c.host.Kernel == nil || c.host.Kernel.Args == nil {
		check.Skip(theHost, c.why(hostscan.FactKernel))
		return check.Findings()
	}
	for _, arg := range c.host.Kernel.Args {
		key, value, _ := strings.Cut(arg, "=")
		remove := "remove it from the kernel command line, and reboot"
		switch options := strings.Split(value, ","); {
		case key == "pci" && slices.Contains(options, "noats") && len(topo.NICs(c.devices)) > 0:
			check.Fail(arg, "", "it turns ATS off, so traffic between GPU and NIC goes through the CPU", remove)
		case key == "pcie_acs_override":
			check.Warn(arg, "", "it splits IOMMU groups that the hardware does not isolate, so a guest may reach other devices", remove)
		case key == "pci" && strings.Contains(value, "disable_acs_redir"):
			check.Warn(arg, "", "it clears ACS redirects, which merges IOMMU groups", remove)
		}
	}
	if len(check.Findings()) == 0 {
		check.Pass(theHost, "there is none")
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
		case c.lacks(hostscan.FactIOMMUGroups):
			check.Skip(subject, c.why(hostscan.FactIOMMUGroups))
		case c.iommuOff():
			check.Skip(subject, "the IOMMU is off")
		case d.IOMMUGroup == nil:
			check.Fail(subject, "", "it is in no group", "see dmesg for why the IOMMU ignores it")
		case i < 0:
			check.Pass(subject, "viable")
		case c.lacks(hostscan.FactDrivers):
			check.Skip(subject, "its group has other members, and "+c.why(hostscan.FactDrivers))
		default:
			remedy := fmt.Sprintf("pass %s through too, or move one of the cards to a slot with a group of its own", mates[i].Address)
			if c.guest.OnPassedCard(mates[i]) {
				remedy = ByPrepare
			}
			check.Fail(subject, "", fmt.Sprintf("group %d also holds %s, bound to %s", *d.IOMMUGroup, c.name.Full(mates[i].Address), mates[i].Driver), remedy)
		}
	}
	return check.Findings()
}

// BlocksGroup reports whether d's driver keeps VFIO from using d's IOMMU group.
func BlocksGroup(d hostscan.Device) bool {
	return d.Driver != "" && d.Driver != "pci-stub" && !topo.OnVFIO(d)
}
