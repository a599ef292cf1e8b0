package hostprep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
)

// Revert undoes what Apply changed for a domain, last first.
func (m Machine) Revert(ctx context.Context, domain string, opts Options) error {
	r, unlock, err := m.begin(ctx, domain, opts)
	if err != nil {
		return err
	}
	defer unlock()
	if r.own == nil {
		opts.result("%s: nothing to revert", domain)
		if len(r.records) > 0 {
			opts.note("there are records for " + strings.Join(slices.Sorted(maps.Keys(r.records)), ", ") + "; choose one with --name")
		}
		return nil
	}
	if err := r.checkRevert(r.own.Changes); err != nil {
		return err
	}
	for len(r.own.Changes) > 0 {
		if ctx.Err() != nil {
			return errors.New("interrupted; run --revert again for the rest")
		}
		if err := r.undoLast(); err != nil {
			return err
		}
	}
	opts.result("%s: reverted", domain)
	return m.Store.Save(domain, nil)
}

// PreviewRevert lists what Revert would undo, or leave to another domain that counts on it.
// It reports whether the domain is prepared at all.
func (m Machine) PreviewRevert(domain string, opts Options) (prepared bool, err error) {
	records, err := loadRecords(m.Store)
	if err != nil {
		return false, err
	}
	adoptRule(m.Kernel.Tree(), records, domain)
	if records[domain] == nil {
		return false, nil
	}
	r := &run{Machine: m, Options: opts, records: records, own: records[domain]}
	if err := r.scan(); err != nil {
		return true, err
	}
	for _, c := range slices.Backward(r.own.Changes) {
		if heir := r.heir(c); heir != nil {
			opts.report(Kept, c, fmt.Sprintf("for %s: %s", heir.Domain, c))
		} else {
			opts.report(WouldUndo, c, c.String())
		}
	}
	return true, nil
}

// checkRevert refuses to pull a device from under a process, where unbinding
// would hang, or to bind a driver to what is now another device.
func (r *run) checkRevert(changes []change) error {
	if err := r.scan(); err != nil {
		return err
	}
	var refusals []error
	table := holders.Read(r.Kernel.Tree())
	if table.Running(r.own.Domain) {
		return exit.Failedf("%s is running; shut it down first\nnothing was changed", r.own.Domain)
	}
	var blocked []hostscan.Address
	for _, c := range changes {
		bound := c.binding()
		if bound == nil || r.heir(c) != nil || slices.Contains(blocked, bound.Device) {
			continue
		}
		d := r.host.Device(bound.Device)
		if d == nil || d.ID != bound.ID {
			blocked = append(blocked, bound.Device)
			refusals = append(refusals, fmt.Errorf("the device %s at %s is gone; a reboot undoes every change", bound.ID, bound.Device))
			continue
		}
		tuning, _ := bound.tunings()
		if d.Driver == bound.Before.Driver && r.sysfs().tuned(d.Address, tuning) {
			continue
		}
		for _, reason := range table.Obstacles(*d) {
			blocked = append(blocked, bound.Device)
			refusals = append(refusals, fmt.Errorf("%s is %s", d.Address, reason))
		}
	}
	if len(refusals) > 0 {
		return exit.Failedf("%w\nnothing was changed", errors.Join(refusals...))
	}
	return nil
}

// heir returns another prepared domain that counts on c, or on a part of it.
func (r *run) heir(c change) *record {
	for _, name := range slices.Sorted(maps.Keys(r.records)) {
		other := r.records[name]
		if other == r.own || !c.Settled {
			continue
		}
		if bound := c.binding(); bound != nil && slices.Contains(other.Devices, bound.Device) {
			return other
		}
		if c.Mount != nil && slices.Contains(other.Mounts, c.Mount.PageSize) {
			return other
		}
		if c.AppArmor != nil && len(other.Claims) > 0 {
			return other
		}
		if c.ACS != nil && other.countsOn(r.host, c.ACS.Port)&c.ACS.changed() != 0 {
			return other
		}
		// Domains that share a device also share their pages.
		rival := slices.ContainsFunc(other.Devices, func(a hostscan.Address) bool { return slices.Contains(r.own.Devices, a) })
		if c.Pages != nil && rival && slices.ContainsFunc(other.Claims, func(claimed claim) bool { return claimed.pool == c.Pages.pool }) {
			return other
		}
	}
	return nil
}

// undoLast takes the last change out of the record, or as much of it as one other domain counts on.
func (r *run) undoLast() error {
	last := len(r.own.Changes) - 1
	c := &r.own.Changes[last]
	heir := r.heir(*c)
	if heir == nil {
		if err := r.undo(c); err != nil {
			return err
		}
		r.own.Changes = r.own.Changes[:last]
		return r.own.save(r.Store)
	}
	kept := *c
	r.own.Changes = r.own.Changes[:last]
	// A domain that needs a port's isolation does not keep its Direct Translated alive.
	if acs := kept.ACS; acs != nil {
		needed := heir.countsOn(r.host, acs.Port)
		kept.ACS = acs.only(needed)
		if kept.ACS.After != acs.After {
			r.own.Changes = append(r.own.Changes, change{ACS: &acsChange{acs.Port, kept.ACS.After, acs.After}, Settled: true})
		}
	}
	// A kill between the two saves leaves the change in both records.
	if len(heir.Changes) == 0 || heir.Changes[0].String() != kept.String() {
		heir.Changes = slices.Insert(heir.Changes, 0, kept)
	}
	if err := heir.save(r.Store); err != nil {
		return err
	}
	r.report(Kept, kept, fmt.Sprintf("for %s: %s", heir.Domain, kept))
	return r.own.save(r.Store)
}

func (r *run) undo(c *change) error {
	s := r.sysfs()
	if c.Pages != nil && c.Settled {
		// Other domains may have added to the pool since; only this one's pages go.
		now, err := s.pages(c.Pages.file())
		if err != nil {
			return err
		}
		c.Pages.Before, c.Pages.After = max(0, now-(c.Pages.After-c.Pages.Before)), now
	}
	c.Settled = false
	if err := r.own.save(r.Store); err != nil {
		return err
	}
	if err := c.setting().undo(s); err != nil {
		return fmt.Errorf("cannot undo the change of %s: %w\nit stays in the record, for --revert to try again", *c, err)
	}
	r.report(Undid, *c, c.String())
	return nil
}
