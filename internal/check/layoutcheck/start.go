package layoutcheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Startable finds the machine, pins and sizes with which a domain cannot start on h. It gives only failures.
func Startable(h *hostscan.Host, g *guest.Layout) finding.List {
	c := comparison{host: h, guest: g}
	pinned := slices.Concat(slices.Collect(maps.Values(g.Pins))...)
	return slices.Concat(c.machine(), c.absentCPUs("the vCPUs", pinned), c.ownThreads(), c.wholePages())
}

// machine gives only failures. Without KVM a guest may be of any architecture.
func (c comparison) machine() finding.List {
	const subject, anew = "the machine", "generate a new domain with its disks, by --disk and without --base"
	check := finding.Check{ID: finding.DomainMachine, Expected: "one that the host can run with these devices"}
	onHost, _ := platform.For(c.host.Arch)
	memory, limit := c.guest.Memory(), plan.MemoryLimit(c.host, c.guest)
	switch traits := plan.PlatformOf(c.guest).Traits(); {
	case c.host.Arch != "" && !c.guest.Emulated && traits.Arch != onHost.Traits().Arch:
		check.Fail(subject, "", fmt.Sprintf("the domain is for %s, and the host is %s", traits.Arch, c.host.Arch), finding.Advise(anew))
	case traits.MachineSizesWindow && !c.guest.UEFI:
		check.Fail(subject, "", "the domain does not boot through UEFI, without which no ACPI tables describe its expanders and cells", finding.Advise(anew))
	case c.guest.GIC > 0 && c.guest.GIC < traits.GIC:
		check.Fail(subject, "", fmt.Sprintf("the domain has a GICv%d, which takes only 8 vCPUs and which newer hosts cannot give", c.guest.GIC), finding.Regenerate)
	case !limit.Allows(memory):
		remedy := finding.Regenerate.Because("take a newer machine type, or where QEMU is too old for one, add " + limit.Flag())
		check.Fail(subject, "", fmt.Sprintf("its %s of memory %s", memory, limit.Reason), remedy)
	}
	return check.Findings()
}

// ownCPUs lists the host CPUs that the emulator's threads and the I/O threads are pinned to.
func (c comparison) ownCPUs() []hostscan.CPU {
	return slices.Concat(c.guest.Housekeeping, c.guest.IOThreadCPUs)
}

func (c comparison) ownThreads() finding.List { return c.absentCPUs("QEMU's own threads", c.ownCPUs()) }

func (c comparison) absentCPUs(subject string, pinned []hostscan.CPU) finding.List {
	check := finding.Check{ID: finding.CellPins, Expected: "pinned to CPUs that the host has online"}
	absent := map[hostscan.CPU]bool{}
	for _, cpu := range pinned {
		absent[cpu] = true
	}
	for _, node := range c.host.Nodes {
		for _, cpu := range node.CPUs() {
			delete(absent, cpu)
		}
	}
	if len(absent) > 0 && topo.CoresKnown(c.host) {
		check.Fail(subject, "",
			"they are pinned, but the host does not have CPU "+idset.Format(slices.Sorted(maps.Keys(absent))),
			finding.Regenerate)
	}
	return check.Findings()
}

func (c comparison) wholePages() finding.List {
	check := finding.Check{ID: finding.CellMemory, Expected: "a whole number of its hugepages"}
	for _, cell := range c.guest.Cells {
		if cell.PageSize > 0 && cell.Memory%cell.PageSize != 0 {
			observed := fmt.Sprintf("it has %d KiB, which is not a whole number of its pages of %s", cell.Memory/hostscan.KiB, cell.PageSize)
			check.Fail(cellName(hostscan.NodeID(cell.ID)), "", observed, finding.Regenerate)
		}
	}
	return check.Findings()
}
