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
	d, planned := h.Device(passed), g.Record.Of(passed)
	switch {
	case d == nil:
		return "the host has no such device"
	case d.Kind() == hostscan.KindBridge:
		return "it is a bridge, which cannot be passed through"
	case planned != nil && !planned.KeptBy(d):
		if d.ID.Device == 0 || planned.ID.Device == 0 {
			return fmt.Sprintf("the plan was made for a device of the kind %s, and one of the kind %s is there now", planned.Kind, d.Kind())
		}
		return fmt.Sprintf("the plan was made for %s, and %s is there now", planned.ID, d.ID)
	}
	return ""
}

// presence checks that host and guest both have each device, and the same one.
// That includes that no virtual function vanishes with its parent.
func (c comparison) presence() finding.List {
	check := finding.Check{ID: finding.DevicePresent, Noun: "device", Expected: "on the host, and in the guest where the domain puts it"}
	name := topo.NamesOf(c.host)
	for i, p := range c.guest.Devices {
		subject, displaced := name.Full(p.Host), Displaced(c.host, c.guest, p.Host)
		switch onHost, inGuest := c.host.Device(p.Host), c.seen.Device(p.Guest); {
		case displaced != "":
			check.Fail(subject, "", displaced, FindDevice)
		case i > 0 && c.guest.Devices[i-1].Host == p.Host:
			check.Fail(subject, "", "the domain passes it twice", finding.Regenerate)
		case inGuest == nil:
			check.Fail(subject, "at "+p.Guest.String(),
				"the guest has no device at "+p.Guest.String()+", where the domain puts it",
				finding.Regenerate.Because("look for PCI errors in the guest's dmesg and the domain's log"))
		case inGuest.ID != onHost.ID:
			observed := fmt.Sprintf("it is a %s, but the guest has a %s at %s, where the domain puts it", onHost.ID, inGuest.ID, p.Guest)
			check.Fail(subject, fmt.Sprintf("%s at %s", onHost.ID, p.Guest), observed, finding.Regenerate)
		default:
			check.Pass(subject, "it is on the host, and in the guest where the domain puts it")
		}
	}
	return append(check.Findings(), c.parents()...)
}
