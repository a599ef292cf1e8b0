package hostcheck

import (
	"cmp"
	"fmt"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// window checks a UEFI domain's 64-bit window against its devices' BARs.
func (c checker) window() finding.List {
	const subject = "the 64-bit window"
	if !c.guest.UEFI {
		return finding.Skipped(finding.MMIOWindow, subject, "the domain does not boot by UEFI, and only OVMF's window can be predicted")
	}
	check := finding.Check{ID: finding.MMIOWindow, Expected: "twice each device's largest BAR"}
	need, _ := plan.BARSpace(c.devices, 0)
	expected := "at least " + need.String()
	window, set, limits := c.guest.Window, c.guest.Window > 0, plan.PlatformOf(c.guest).Limits()
	memory := c.guest.Memory()
	reach := plan.PlatformOf(c.guest).AddressBits(c.host, memory, max(window, limits.DefaultWindow))
	width := cmp.Or(c.guest.CPU.AddressBits, c.guest.CPU.AddressLimit)
	crosses := set && plan.PlatformOf(c.guest).CrossesReserved(c.host, memory, window)
	firmware, _ := ovmfRelease(c.stack.OVMF)
	switch {
	case c.guest.BadWindow != "":
		check.Fail(subject, "a plain number of MiB",
			fmt.Sprintf("X-PciMmio64Mb is %q, which OVMF ignores", c.guest.BadWindow), finding.Regenerate)
	case plan.PlatformOf(c.guest).Traits().MachineSizesWindow && (window != platform.CeilPow2(window) || window < limits.DefaultWindow || window > limits.MaxWindow):
		check.Fail(subject, fmt.Sprintf("a power of two from %s to %s", limits.DefaultWindow, limits.MaxWindow),
			"<pcihole64> asks for "+window.String()+", with which QEMU does not start", finding.Regenerate)
	case window > limits.MaxWindow:
		check.Fail(subject, "at most "+limits.MaxWindow.String(),
			"the domain asks for "+window.String()+", so much that OVMF ignores it", finding.Regenerate)
	case width > 0 && width < reach:
		check.Fail(subject, fmt.Sprintf("%d address bits, to reach its end", reach),
			fmt.Sprintf("it needs %d address bits, and <maxphysaddr> gives the guest %d", reach, width), finding.Regenerate)
	case set && window < need && c.guest.BARsKnown(c.host):
		check.Fail(subject, expected, fmt.Sprintf("it is %s, and the devices' BARs need %s", window, need), finding.Regenerate)
	case crosses && c.host.Processor.Vendor != "":
		check.Warn(subject, "clear of the range that AMD's IOMMU reserves below 1 TiB",
			fmt.Sprintf("%s above %s of memory crosses that range, where no DMA reaches a BAR; only OVMF 2023.02 on machine types from 7.1 is sure to avoid it", window, memory),
			finding.Regenerate)
	case plan.WindowMayPassIOMMU(c.host, c.guest, firmware):
		check.Warn(subject, fmt.Sprintf("within the %d bits of the host's IOMMU", c.host.IOMMUAddressBits),
			fmt.Sprintf("OVMF from 2022.11 may move it to the top of the guest's %d bits, where peer-to-peer DMA fails", plan.AddressBits(c.host, c.guest)),
			finding.Advise(fmt.Sprintf("set <maxphysaddr mode='passthrough' limit='%d'/>, which takes libvirt 9.3; or set the window's size, and use OVMF 2025.05 or later", c.host.IOMMUAddressBits)))
	case !c.guest.BARsKnown(c.host):
		check.Skip(subject, "the scan does not show the sizes of the BARs that it must hold")
	case crosses:
		check.Skip(subject, "it would cross the range that AMD's IOMMU reserves, and the scan does not name the CPUs' vendor")
	case set:
		check.Pass(subject, "it is "+window.String()+", which holds the devices' BARs")
	case need > limits.DefaultWindow:
		check.Warn(subject, expected,
			"the BARs need "+need.String()+", and the domain sets no size; OVMF gives "+limits.DefaultWindow.String()+" before 2022.11, and since then an eighth of the address space",
			finding.Regenerate)
	default:
		check.Pass(subject, "OVMF's default size holds the devices' BARs")
	}
	return check.Findings()
}

func (c checker) addressWidth() finding.List {
	p, window, set := plan.PlatformOf(c.guest), c.guest.Window, c.guest.Window > 0
	if !set {
		window, _ = plan.BARSpace(c.devices, 0)
	}
	need, has := p.AddressBits(c.host, c.guest.Memory(), max(window, p.Limits().DefaultWindow)), c.host.Processor.AddressBits
	check := finding.Check{ID: finding.MMIOAddressWidth, Expected: fmt.Sprintf("%d bits, to reach the end of the 64-bit window", need)}
	switch iommu := c.host.IOMMUAddressBits; {
	case has == 0:
		check.Skip(theHost, "the scan does not show the CPUs' address width")
	case !set && !c.guest.BARsKnown(c.host):
		check.Skip(theHost, "the scan does not show the sizes of the BARs, which decide the address width that the guest needs")
	case iommu > 0 && iommu < min(need, has):
		check.Fail(theHost, "", fmt.Sprintf("the IOMMU maps %d bits of address, and the guest needs %d", iommu, need),
			finding.Advise("pass fewer GPUs, shrink their BARs, or give the guest less memory"))
	case has < need:
		check.Fail(theHost, "", fmt.Sprintf("its CPUs have %d address bits, and the guest needs %d", has, need),
			finding.Advise("pass fewer GPUs or shrink their BARs; some firmware has a setting that limits the width to 46 bits"))
	default:
		check.Pass(theHost, fmt.Sprintf("it has %d address bits, and the guest needs %d", min(has, cmp.Or(iommu, has)), need))
	}
	return check.Findings()
}
