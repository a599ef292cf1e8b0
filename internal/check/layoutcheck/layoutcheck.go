// Package layoutcheck compares a guest's layout with its host's. Start at
// [Predicted] for a domain that has not booted, and at [Running] for one that has.
package layoutcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// comparison holds the arguments of every check.
type comparison struct {
	host  *hostscan.Host
	guest *guest.Layout
	seen  *hostscan.Host // the guest from inside, as scanned or as predicted
}

func (c comparison) passed() []hostscan.Device { return c.guest.HostDevices(c.host) }

func (c comparison) inGuest(host hostscan.Address) *hostscan.Device {
	return c.guest.InGuest(c.seen, host)
}

// rails returns the passed GPUs and then the NICs, as the host has them.
func (c comparison) rails() []hostscan.Device {
	return slices.Concat(topo.GPUs(c.passed()), topo.NICs(c.passed()))
}

// Predicted makes every check that needs no running guest.
func Predicted(h *hostscan.Host, g *guest.Layout) finding.List {
	seen, err := plan.Predict(h, g)
	tree := append(soundness(g, err), ioSpace(g)...)
	if err != nil {
		return append(tree, finding.Skipped(finding.PathClass, "the guest's layout", "it cannot be predicted, since the PCI tree is not sound")...)
	}
	c := comparison{h, g, seen}
	return slices.Concat(c.machine(), Unchanged(h, g), c.presence(), c.addresses(), c.nodes(), c.classes(finding.PathClass, seen.Path), c.order(),
		c.ncclPaths(), c.nearestNICs(), c.bound(), c.wholePages(), c.pinning(finding.CellPins, g.Pins), c.ownThreads(), c.caches(),
		c.initiators(), c.smmuSettings(), c.smmuDevices(), GuestIOMMU(g), tree)
}

// Defined makes the checks of a running guest that its domain alone decides.
func Defined(h *hostscan.Host, g *guest.Layout) finding.List {
	c := comparison{host: h, guest: g}
	return slices.Concat(c.bound(), c.addresses(), c.order(), c.initiators(), c.smmuSettings(), c.smmuDevices())
}

// Running checks a scan from inside the guest.
func Running(h *hostscan.Host, g *guest.Layout, seen *hostscan.Host) finding.List {
	c := comparison{h, g, seen}
	return slices.Concat(c.presence(), c.nodes(), c.bars(), c.classes(finding.PathClass, seen.Path), c.nicNames(), c.layout(),
		c.initiatorNodes(), c.guestSMMUs(), c.translation())
}

// ClassOf gives the path class between two guest addresses, or "" if it has none.
type ClassOf = func(a, b hostscan.Address) hostscan.PathClass

// SMI checks the path classes that nvidia-smi shows in the guest. unread says why there are none.
func SMI(h *hostscan.Host, g *guest.Layout, seen *hostscan.Host, classOf ClassOf, unread error) finding.List {
	switch c := (comparison{h, g, seen}); {
	case len(c.rails()) < 2:
		return nil
	case unread != nil:
		return finding.Skipped(finding.PathSMI, "the guest's nvidia-smi topo -m", unread.Error())
	default:
		return c.classes(finding.PathSMI, classOf)
	}
}

// Unchanged checks the host against the fingerprint in the plan.
func Unchanged(h *hostscan.Host, g *guest.Layout) finding.List {
	check := finding.Check{ID: finding.HostChanged, Expected: "the hardware that the plan was made for"}
	if g.Record == nil {
		check.Skip("the host", "the domain holds no plan by vmtopo, so a change of hardware cannot be detected")
		return check.Findings()
	}
	if g.Record.Fits(h) {
		check.Pass("the host", "it has the hardware that the plan was made for")
		return check.Findings()
	}
	what := "the bridges above the devices, or the NUMA nodes, have changed since the plan was made"
	for _, planned := range slices.Backward(g.Record.Devices) {
		if d := h.Device(planned.Host); d == nil {
			what = fmt.Sprintf("there is no device at %s any more", planned.Host)
		} else if d.ID != planned.ID {
			what = fmt.Sprintf("the device at %s was %s when the plan was made, and is now %s", planned.Host, planned.ID, d.ID)
		}
	}
	check.Fail("the host", "", what, finding.Regenerate.Because("a card was moved, or a firmware setting such as SNC or NPS changed"))
	return check.Findings()
}
