package hostcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// slowBoot foresees minutes spent mapping large BARs a page at a time. QEMU aligns
// them from 9.2, and VFIO maps an aligned gigabyte in one step from Linux 6.15.
func (c checker) slowBoot() finding.List {
	const subject, large = "the guest's start", 256 * hostscan.GiB
	need, _ := plan.BARSpace(c.devices, 0)
	check := finding.Check{ID: finding.BootSlow, Expected: "Linux 6.15 and QEMU 9.2, which map large BARs in huge pages"}
	_, kernelKnown := c.kernelRelease()
	slow := func(what string) {
		check.Warn(subject, "", fmt.Sprintf("%s maps %s of BARs slowly, so each boot may take minutes", what, need/2),
			finding.Advise("upgrade, or wait; do not set x-no-mmap, which may cost peer-to-peer DMA"))
	}
	switch daemon := c.stack.Daemon; {
	case !c.guest.BARsKnown(c.host):
		check.Skip(subject, "the scan does not show the sizes of the BARs, which can make it slow")
	case need/2 < large:
		check.Pass(subject, "the BARs are too small to slow it down")
	case c.kernelBefore(6, 15):
		slow("Linux " + c.host.Kernel.Release)
	case daemon != nil && !daemon.QEMU.AtLeast(9, 2):
		slow("QEMU " + daemon.QEMU.String())
	case !kernelKnown || daemon == nil:
		check.Skip(subject, "the kernel's or QEMU's release is not known, and old ones map large BARs slowly")
	default:
		check.Pass(subject, "Linux and QEMU are recent enough to map large BARs quickly")
	}
	return check.Findings()
}

// clearing foresees a start that waits for one core to clear a large cell's hugepages.
func (c checker) clearing() finding.List {
	const large = 512 * hostscan.GiB
	check := finding.Check{ID: finding.BootClearing, Noun: "cell", Expected: "several cores to clear a cell of " + large.String() + " or more"}
	for _, cell := range c.guest.Cells {
		if cell.PageSize == 0 || cell.Memory < large {
			continue
		}
		subject := fmt.Sprint("cell ", cell.ID)
		switch cores := c.clearingCores(cell); {
		case cores == 0:
			check.Skip(subject, "the host's cores are not known, nor how many will clear the hugepages")
		case cores == 1 || c.guest.Backing.Threads == 1:
			check.Warn(subject, "", fmt.Sprintf("one core clears its %s at each start, before the firmware runs", cell.Memory),
				finding.Advise("wait; or add cores of the cell's host node to <emulatorpin>, and raise the threads of <allocation> to their number"))
		default:
			check.Pass(subject, "it has several cores to clear its hugepages at the start")
		}
	}
	return check.Findings()
}

// clearingCores counts the cores of <emulatorpin> on a cell's nodes, where libvirt
// runs the threads that clear it. With none there, they run on the rest of that set.
func (c checker) clearingCores(cell guest.Cell) int {
	allowed := func(cpu hostscan.CPU) bool {
		return c.guest.Housekeeping == nil || slices.Contains(c.guest.Housekeeping, cpu)
	}
	near, all := 0, 0
	for _, node := range c.host.Nodes {
		for _, core := range node.Cores {
			if !slices.ContainsFunc(core.Threads, allowed) {
				continue
			}
			all++
			if slices.Contains(cell.Nodes, node.ID) {
				near++
			}
		}
	}
	return cmp.Or(near, all)
}
