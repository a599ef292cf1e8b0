package hostprep

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func revertCommand(domain string) string {
	return "vmtopo prepare --revert --name " + shellword.Quote(domain)
}

// planRevert plans to take the given changes, which are its last, out of a domain's record.
// Each is undone, but for any part of it that another domain counts on.
func planRevert(h *hostscan.Host, own *record, changes []recorded, all records, table holders.Table) (p Plan) {
	others := all.besides(own.Domain)
	for left := slices.Clone(changes); len(left) > 0; {
		c := left[len(left)-1]
		left = left[:len(left)-1]
		user, isNeeded := list.Find(others, func(other *record) bool { return other.needs(h, c, own) })
		if !isNeeded {
			p.Entries = append(p.Entries, entryOf(WouldUndo, c, (*run).undoLast))
			p.Refusals = append(p.Refusals, checkUndo(h, c, table)...)
			continue
		}
		kept, rest := user.share(h, c)
		left = append(left, rest...)
		entry := entryOf(Kept, kept, func(r *run) error { return r.handOver(user, kept, rest) })
		entry.Text = "for " + termtext.Line(user.Domain) + ": " + entry.Text
		p.Entries = append(p.Entries, entry)
	}
	if table.Running(own.Domain) {
		p.Refusals = nil // its hold on its devices goes without saying
		p.refuse(finding.PrepareRunning, own.Domain, "the guest is running", finding.Advise("shut it down first"))
	}
	return p
}

// checkUndo refuses to pull a device from under a process, where unbinding
// would hang, or to bind a driver to what is now another device.
func checkUndo(h *hostscan.Host, c recorded, table holders.Table) finding.List {
	b := c.rebinding()
	if b == nil {
		return nil
	}
	d, subject := h.Device(b.Device), finding.Names{}.About(b.Device)
	if d == nil || d.ID != b.ID {
		observed, remedy := fmt.Sprintf("the device %s is gone", b.ID), finding.Advise("a reboot undoes every change")
		return finding.List{subject.Refusal(finding.DevicePresent, observed, remedy)}
	}
	retunes := c.Driver != nil && c.Driver.Tuning != nil && !hasTuning(*d, c.Driver.Tuning.Before)
	if d.Driver == b.Before.Driver && !retunes {
		return nil
	}
	return table.Blockers(*d, subject)
}

func hasTuning(d hostscan.Device, t topo.Tuning) bool {
	return d.Config != nil && d.Config.Express != nil && topo.TuningOf(*d.Config.Express) == t
}

func (r *record) needs(h *hostscan.Host, c recorded, owner *record) bool {
	switch {
	case !c.Settled:
		return false
	case c.Mount != nil:
		return slices.Contains(r.Mounts, c.Mount.PageSize)
	case c.AppArmor != nil:
		return len(r.Claims) > 0
	case c.ACS != nil:
		return r.neededACS(h, c.ACS.Port)&c.ACS.changed() != 0
	case c.Pages != nil:
		return r.excludes(h, owner.Devices) && r.claimed(c.Pages.pool) > 0
	}
	return slices.Contains(r.Devices, c.rebinding().Device)
}

// share divides a change into the part that the domain needs, and any rest.
// A domain that needs a port's isolation does not keep its Direct Translated alive.
func (r *record) share(h *hostscan.Host, c recorded) (needed recorded, rest []recorded) {
	acs := c.ACS
	if acs == nil {
		return c, nil
	}
	between := acs.Before ^ acs.changed()&r.neededACS(h, acs.Port)
	if between != acs.After {
		rest = []recorded{{ACS: &acsChange{acs.Port, between, acs.After}, Settled: true}}
	}
	return recorded{ACS: &acsChange{acs.Port, acs.Before, between}, Settled: true}, rest
}
