package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// DataDirect checks the ports between each passed Data Direct function and its GPU.
func DataDirect(h *hostscan.Host, g *guest.Layout) finding.List {
	c, paths := newChecker(h, g, Stack{}), topo.DirectPaths(h)
	check := finding.Check{ID: finding.HostDataDirect, Noun: "Data Direct function", Expected: "a path to its GPU that ACS has left open since boot"}
	for _, path := range paths {
		if !path.Within(c.devices) {
			continue
		}
		subject := c.name.Full(path.Function.Address)
		switch closed, unread := closedPorts(h, path); {
		case g.Isolated():
			check.Warn(subject, "no Data Direct function in an isolated guest", "it has no path to its GPU, since the guest is isolated",
				finding.Advise("generate the domain without --isolate if you trust the guest, or else with --exclude "+path.Function.ID.String()))
		case len(closed) > 0:
			check.Fail(subject, "", "its path to "+c.name.Full(path.GPU.Address)+" is closed by "+strings.Join(closed, ", "), finding.Advise(c.openAtBoot(paths)))
		case unread != "":
			check.Skip(subject, notShown("the ACS settings", unread))
		case path.Function.IOMMUGroup == nil || path.GPU.IOMMUGroup == nil:
			check.Skip(subject, c.why(hostscan.FactIOMMUGroups, "its IOMMU group"))
		case !topo.SameGroup(path.Function, path.GPU):
			check.Fail(subject, "", "it is not in the IOMMU group of "+c.name.Full(path.GPU.Address)+", as when ACS is changed after boot", finding.Advise(c.openAtBoot(paths)))
		default:
			check.Pass(subject, "it has an open path to its GPU, and shares that one's IOMMU group")
		}
	}
	return check.Findings()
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
func (c checker) openAtBoot(paths []topo.DirectPath) string {
	var settings []acsSetting
	for _, path := range paths {
		for _, port := range path.Ports {
			settings = append(settings, acsSetting{port: port.Address, on: topo.IsolatingACS &^ port.Off, off: port.Off})
		}
	}
	return c.setACSAtBoot(settings)
}

// directFunctions checks that each Data Direct function goes where its NIC and its GPU go.
func (c checker) directFunctions() finding.List {
	check := finding.Check{ID: finding.NICDataDirect, Noun: "Data Direct function", Expected: "in the guest together with its NIC and its GPU"}
	paths, nics := topo.DirectPaths(c.host), topo.Addresses(topo.NICs(c.devices))
	for _, function := range topo.DataDirectFunctions(c.host) {
		subject, passed, nic := c.name.Full(function.Address), c.guest.Passes(function.Address), function.DataDirectOf
		hasNIC := nic != nil && slices.ContainsFunc(nics, nic.SameSlot)
		gpu := slices.IndexFunc(paths, func(p topo.DirectPath) bool { return p.Function.Address == function.Address })
		lacksGPU := gpu >= 0 && !c.guest.Passes(paths[gpu].GPU.Address)
		switch {
		case !passed && (lacksGPU || c.guest.Isolated()): // it would be of no use
		case !passed && c.guest.Record != nil && len(c.guest.Record.Intent.Exclude) > 0: // the planner takes it unless told not to
		case passed && lacksGPU:
			address := paths[gpu].GPU.Address
			check.Warn(subject, "", "it is passed without "+c.name.Full(address)+", the only GPU that it reaches", finding.RegenerateWith(address.String()))
		case nic == nil:
			check.Skip(subject, c.why(hostscan.FactDataDirect, "which NIC it belongs to"))
		case passed && !hasNIC:
			check.Warn(subject, "", "it is passed without its NIC, "+c.name.Full(*nic)+", and does nothing alone", finding.RegenerateWith(nic.String()))
		case passed:
			check.Pass(subject, "it is in the guest with its NIC")
		case hasNIC:
			check.Warn(subject, "", "it stays on the host, so "+c.name.Full(*nic)+" reaches its GPU only through the CPU", finding.RegenerateWith(function.Address.String()))
		}
	}
	return check.Findings()
}
