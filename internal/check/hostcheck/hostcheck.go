// Package hostcheck says whether a host is ready for a domain. It only reads.
package hostcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const theHost = "the host"

type checker struct {
	host    *hostscan.Host
	guest   *guest.Layout
	devices []hostscan.Device // the passed functions that the host has
	name    topo.Names
	stack   Stack
}

func newChecker(h *hostscan.Host, g *guest.Layout, stack Stack) checker {
	return checker{h, g, g.HostDevices(h), topo.NamesOf(h), stack}
}

// Run makes every check. A zero Stack skips those that need a daemon.
func Run(h *hostscan.Host, g *guest.Layout, stack Stack) finding.List {
	c := newChecker(h, g, stack)
	var changed finding.List
	if g.Record != nil {
		changed = layoutcheck.Unchanged(h, g)
	}
	return slices.Concat(
		c.listed(), changed, c.present(), c.bars(), c.iommu(), c.remapping(), c.kernelArgs(), c.groups(),
		c.reservedRegions(),
		KernelSupport(h, g, stack.Modules), c.backend(), GPUMemory(h, g),
		c.inUse(), c.holders(), c.pins(), c.drivers(), c.driverChoices(), c.resets(), c.virtualFunctions(), c.guids(),
		ATS(h, g, c.running()), ACS(h, g), Lockdown(h, g), DataDirect(h, g), c.directFunctions(),
		c.links(), c.readRequests(), c.relaxedOrdering(), c.fabric(), c.peerToPeer(),
		layoutcheck.Startable(h, g), c.memory(), c.sharedMemory(), c.hugepages(), c.hugepageMounts(), c.apparmor(),
		c.window(), c.addressWidth(),
		c.daemonVersions(), c.firmwareVersion(), c.slowBoot(), c.clearing(), layoutcheck.GuestIOMMU(g),
	)
}

// OfDomain makes the checks whose remedy is a change to the domain, not to the host.
func OfDomain(h *hostscan.Host, g *guest.Layout) finding.List {
	c := newChecker(h, g, Stack{})
	return slices.Concat(c.window(), c.groups(), c.fabric(), c.driverChoices(), c.directFunctions(), c.listed())
}

// BeyondPrepare makes the checks that only the operator can fix: kernel
// arguments, firmware, and a domain whose memory AppArmor denies.
func BeyondPrepare(h *hostscan.Host, g *guest.Layout) finding.List {
	c := newChecker(h, g, Stack{})
	deniedMemory := c.apparmor().With(finding.Warn)
	return slices.Concat(c.iommu(), c.remapping(), c.kernelArgs(), c.reservedRegions(),
		ATS(h, g, false), DataDirect(h, g), deniedMemory)
}

// listed says so where the source may have left devices out, which no other check would notice.
func (c checker) listed() finding.List {
	if reason, lacks := c.host.Lacks(hostscan.FactDevices); lacks {
		return finding.Skipped(finding.HostListed, "the host's devices", "the scan may not list them all ("+reason+")")
	}
	return nil
}

func (c checker) lacks(f hostscan.Fact) bool {
	_, lacks := c.host.Lacks(f)
	return lacks
}

// why is the reason for a skip where the scan does not show what, which is part of the fact f.
func (c checker) why(f hostscan.Fact, what string) string {
	reason, lacks := c.host.Lacks(f)
	if !lacks {
		return "the scan does not show " + what
	}
	return notShown(what, reason) + "; scan the host itself, as root"
}

// notShown puts a source's own reason, which may be a single word, into a sentence.
func notShown(what, reason string) string {
	return "the scan does not show " + what + " (" + reason + ")"
}
