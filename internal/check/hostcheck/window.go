package hostcheck

import (
	"cmp"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

const theWindow = "the 64-bit window"

// window checks a UEFI domain's 64-bit window against its devices' BARs.
func (c *checker) window() finding.Outcome {
	if !c.guest.UEFI {
		return finding.Skip.As("the domain does not boot by UEFI, and only OVMF's window can be predicted")
	}
	if o := c.unusableWindow(); !o.IsZero() {
		return o.Fix(finding.Regenerate)
	}
	need, _ := plan.BARSpace(c.devices, 0)
	window, byDefault := c.guest.Window, c.platform.Limits().DefaultWindow
	set, barsKnown, iommuBits := window > 0, c.guest.BARsKnown(c.host), c.host.IOMMUAddressBits
	crosses := set && c.platform.CrossesReserved(c.host, c.guest.Memory(), window)
	firmware, _ := c.stack.ovmfRelease()
	switch {
	case set && window < need && barsKnown:
		return finding.Fail.AsIt("is %s, and the devices' BARs need %s", window, need).
			Expecting("at least %s", need).Fix(finding.Regenerate)
	case crosses && c.host.Processor.Vendor != "":
		return finding.Warn.As("%s above %s of memory crosses the range that AMD's IOMMU reserves below 1 TiB, "+
			"where no DMA reaches a BAR; only OVMF 2023.02 on machine types from 7.1 is sure to avoid it",
			window, c.guest.Memory()).Expecting("clear of that range").Fix(finding.Regenerate)
	case plan.WindowMayPassIOMMU(c.host, c.guest, firmware):
		return finding.Warn.As("OVMF from 2022.11 may move it to the top of the guest's %d bits, beyond the host "+
			"IOMMU's %d, where peer-to-peer DMA fails", plan.AddressBits(c.host, c.guest), iommuBits).
			Expecting("within the %d bits of the host's IOMMU", iommuBits).
			Advise("set <maxphysaddr mode='passthrough' limit='%d'/>, which takes libvirt 9.3; "+
				"or set the window's size, and use OVMF 2025.05 or later", iommuBits)
	case !barsKnown:
		return finding.Skip.As("the scan does not show the sizes of the BARs that it must hold")
	case crosses:
		return finding.Skip.AsIt("would cross the range that AMD's IOMMU reserves, " +
			"and the scan does not name the CPUs' vendor")
	case set:
		return finding.Pass.AsIt("is %s, which holds the devices' BARs", window)
	case need > byDefault:
		return finding.Warn.As("the BARs need %s, and the domain sets no size; OVMF gives %s before 2022.11, "+
			"and since then an eighth of the address space", need, byDefault).
			Expecting("at least %s", need).Fix(finding.Regenerate)
	}
	return finding.Pass.As("OVMF's default size holds the devices' BARs")
}

// unusableWindow finds a window that is wrong whatever the devices.
func (c *checker) unusableWindow() finding.Outcome {
	window, limits := c.guest.Window, c.platform.Limits()
	least, most := limits.DefaultWindow, limits.MaxWindow
	reach := c.platform.AddressBits(c.host, c.guest.Memory(), max(window, least))
	width := cmp.Or(c.guest.CPU.AddressBits, c.guest.CPU.AddressLimit)
	suitsQEMU := window == platform.CeilPow2(window) && least <= window && window <= most
	switch {
	case c.guest.BadWindow != "":
		return finding.Fail.As("X-PciMmio64Mb is %q, which OVMF ignores", c.guest.BadWindow).
			Expecting("a plain number of MiB")
	case c.platform.Traits().MachineSizesWindow && !suitsQEMU:
		return finding.Fail.As("<pcihole64> asks for %s, and QEMU starts only with a power of two from %s to %s",
			window, least, most).Expecting("a size that QEMU takes")
	case window > most:
		return finding.Fail.As("the domain asks for %s, and OVMF ignores a size above %s", window, most).
			Expecting("at most %s", most)
	case width > 0 && width < reach:
		return finding.Fail.AsIt("needs %d address bits, and <maxphysaddr> gives the guest %d", reach, width).
			Expecting("%d address bits, to reach its end", reach)
	}
	return finding.Outcome{}
}

func (c *checker) addressWidth() finding.Outcome {
	window, set := c.guest.Window, c.guest.Window > 0
	if !set {
		window, _ = plan.BARSpace(c.devices, 0)
	}
	need := c.platform.AddressBits(c.host, c.guest.Memory(), max(window, c.platform.Limits().DefaultWindow))
	cpus, iommu := c.host.Processor.AddressBits, c.host.IOMMUAddressBits
	var o finding.Outcome
	switch {
	case cpus == 0:
		o = finding.Skip.As("the scan does not show the CPUs' address width")
	case !set && !c.guest.BARsKnown(c.host):
		o = finding.Skip.As("the scan does not show the sizes of the BARs, " +
			"which decide the address width that the guest needs")
	case iommu > 0 && iommu < min(need, cpus):
		o = finding.Fail.As("the IOMMU maps %d bits of address, and the guest needs %d", iommu, need).
			Advise("pass fewer GPUs, shrink their BARs, or give the guest less memory")
	case cpus < need:
		o = finding.Fail.As("its CPUs have %d address bits, and the guest needs %d", cpus, need).
			Advise("pass fewer GPUs or shrink their BARs; some firmware has a setting that limits the width to 46 bits")
	default:
		o = finding.Pass.AsIt("has %d address bits, and the guest needs %d", min(cpus, cmp.Or(iommu, cpus)), need)
	}
	return o.Expecting("%d bits, to reach the end of the 64-bit window", need)
}
