package layoutcheck

import (
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// FindDevice is the remedy for what Displaced finds.
var FindDevice = finding.Regenerate.When("check that this is the domain's host; if so")

// Displaced says why a passed address does not hold the domain's device, or gives "" if it does.
func Displaced(h *hostscan.Host, g *guest.Layout, passed hostscan.Address) string {
	switch d, planned := h.Device(passed), g.Record.Of(passed); {
	case d == nil:
		return "the host has no such device"
	case d.Kind() == hostscan.KindBridge:
		return "it is a bridge, which cannot be passed through"
	case planned == nil || planned.KeptBy(d):
		return ""
	case d.ID.Device == 0 || planned.ID.Device == 0:
		return fmt.Sprintf("the plan was made for a device of the kind %s, and one of the kind %s is there now",
			planned.Kind, d.Kind())
	default:
		return fmt.Sprintf("the plan was made for %s, and %s is there now", planned.ID, d.ID)
	}
}

// presence checks that host and guest both have each device, and the same one.
// That includes that no virtual function vanishes with its parent.
func (c *comparison) presence() finding.List {
	check := finding.Check{ID: finding.DevicePresent}
	for i, p := range c.guest.Devices {
		check.Record(c.name.About(p.Host), c.present(p, i > 0 && c.guest.Devices[i-1].Host == p.Host))
	}
	physical := topo.Addresses(topo.Physical(c.devices))
	orphans := c.name.Each(finding.SRIOVParent, c.devices, func(d hostscan.Device) finding.Outcome {
		return c.parent(d, physical)
	})
	return append(check.Findings(), orphans...)
}

func (c *comparison) present(p guest.Device, repeated bool) finding.Outcome {
	onHost, seen := c.host.Device(p.Host), c.seen.Device(p.Guest)
	switch displaced := Displaced(c.host, c.guest, p.Host); {
	case displaced != "":
		return finding.Fail.As("%s", displaced).Fix(FindDevice)
	case repeated:
		return misplanned("the domain passes it twice")
	case seen == nil:
		return finding.Fail.As("the guest has no device at %s, where the domain puts it", p.Guest).
			Expecting("at %s", p.Guest).
			Fix(finding.Regenerate.Because("look for PCI errors in the guest's dmesg and the domain's log"))
	case seen.ID != onHost.ID:
		return misplanned("it is a %s, but the guest has a %s at %s, where the domain puts it",
			onHost.ID, seen.ID, p.Guest).Expecting("%s at %s", onHost.ID, p.Guest)
	}
	return finding.Pass.AsIt("is on the host, and in the guest where the domain puts it")
}

// parent finds a virtual function whose parent is among the passed physical functions.
func (c *comparison) parent(d hostscan.Device, physical []hostscan.Address) finding.Outcome {
	switch parents, sure := topo.ParentsAmong(c.host, d, physical); {
	case sure:
		return finding.Fail.AsIt("is a virtual function, and vanishes since the domain also passes %s",
			c.name.List(parents)).
			Fix(finding.Regenerate.After("take the parent or the virtual function out of the domain"))
	case len(parents) > 0:
		return finding.Warn.AsIt("is a virtual function, and the domain also passes %s, which may be its parent",
			c.name.List(parents)).Advise("run this on the host itself, which knows the parent")
	}
	return finding.Outcome{}
}
