package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// DataDirect checks the ports between each passed Data Direct function and its GPU.
func DataDirect(h *hostscan.Host, g *guest.Layout) finding.List {
	c := newChecker(h, g, Stack{})
	about := func(path topo.DirectPath) finding.Subject { return c.name.About(path.Function.Address) }
	return finding.Each(finding.HostDataDirect, topo.DirectPaths(c.host), about, c.directPath)
}

func (c *checker) directPath(path topo.DirectPath) finding.Outcome {
	gpu := c.name.Full(path.GPU.Address)
	switch closed, unread := closedPorts(c.host, path); {
	case !path.Within(c.devices):
		return finding.Outcome{}
	case c.guest.Isolated():
		return finding.Warn.AsIt("has no path to its GPU, since the guest is isolated").
			Advise("generate without --isolate if you trust the guest, or else with --exclude %s", path.Function.ID)
	case len(closed) > 0:
		return finding.Fail.As("its path to %s is closed by %s", gpu, strings.Join(closed, ", ")).Fix(c.openAtBoot())
	case unread != "":
		return notShown("the ACS settings (%s)", unread)
	case path.Function.IOMMUGroup == nil || path.GPU.IOMMUGroup == nil:
		return c.unknown(hostscan.FactIOMMUGroups, "its IOMMU group")
	case !topo.SameGroup(path.Function, path.GPU):
		return finding.Fail.AsIt("is not in the IOMMU group of %s, as when ACS is changed after boot", gpu).
			Fix(c.openAtBoot())
	}
	return finding.Met
}

// closedPorts names each bit that is on and must be off. unread says why a port could not be looked at.
func closedPorts(h *hostscan.Host, p topo.DirectPath) (closed []string, unread string) {
	for _, port := range p.Ports {
		if reason, lacks := topo.ConfigUnread(h, port.Device); lacks {
			unread = reason
		} else if acs := port.Config.ACS; acs != nil && acs.Enabled&port.Off != 0 {
			closed = append(closed, fmt.Sprintf("%s on port %s", port.Off, port.Address))
		}
	}
	return closed, unread
}

// openAtBoot gives the kernel argument for every path of the host, whichever guest has it.
func (c *checker) openAtBoot() finding.Remedy {
	var settings []acsSetting
	for _, path := range topo.DirectPaths(c.host) {
		for _, p := range path.Ports {
			settings = append(settings, acsSetting{port: p.Address, on: topo.IsolatingACS &^ p.Off, off: p.Off})
		}
	}
	return finding.Advise(c.setACSAtBoot(settings))
}

func (c *checker) directFunctions() finding.List {
	return c.name.Each(finding.NICDataDirect, topo.DataDirectFunctions(c.host), c.directFunction)
}

// directFunction checks that a Data Direct function goes where its NIC and its GPU go.
func (c *checker) directFunction(function hostscan.Device) finding.Outcome {
	isOwn := func(p topo.DirectPath) bool { return p.Function.Address == function.Address }
	path, hasPath := list.Find(topo.DirectPaths(c.host), isOwn)
	passed, nic := c.guest.Passes(function.Address), function.DataDirectOf
	hasNIC := nic != nil && slices.ContainsFunc(topo.Addresses(c.nics), nic.SameSlot)
	lacksGPU := hasPath && !c.guest.Passes(path.GPU.Address)
	useless := lacksGPU || c.guest.Isolated()
	// The planner takes it unless told not to.
	excluded := c.guest.Record != nil && len(c.guest.Record.Intent.Exclude) > 0
	switch {
	case !passed && (useless || excluded):
	case lacksGPU:
		return finding.Warn.AsIt("is passed without %s, the only GPU that it reaches", c.name.Full(path.GPU.Address)).
			Fix(finding.RegenerateWith(path.GPU.Address.String()))
	case nic == nil:
		return c.unknown(hostscan.FactDataDirect, "which NIC it belongs to")
	case passed && !hasNIC:
		return finding.Warn.AsIt("is passed without its NIC, %s, and does nothing alone", c.name.Full(*nic)).
			Fix(finding.RegenerateWith(nic.String()))
	case passed:
		return finding.Met
	case hasNIC:
		return finding.Warn.AsIt("stays on the host, so %s reaches its GPU only through the CPU", c.name.Full(*nic)).
			Fix(finding.RegenerateWith(function.Address.String()))
	}
	return finding.Outcome{}
}
