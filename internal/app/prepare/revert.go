package prepare

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/prepare/holders"
	"github.com/vmtopo/vmtopo/internal/base/exit"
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

// checkRevert refuses to pull a device from under a process, where unbinding
// would hang, or to bind a driver to what is now another device.
func (r *run) checkRevert(changes []change) error {
	host, err := r.Kernel.Scan()
	if err != nil {
		return err
	}
	var refusals []error
	table := holders.Read(r.Kernel.Tree())
	if table.Running(r.own.Domain) {
		return exit.Failedf("%s is running; shut it down first\nnothing was changed", r.own.Domain)
	}
	for _, c := range changes {
		if c.Driver == nil || r.heir(c) != nil {
			continue
		}
		d := host.Device(c.Driver.Device)
		if d == nil || d.ID != c.Driver.ID {
			refusals = append(refusals, fmt.Errorf("the device %s at %s is gone; a reboot undoes every change", c.Driver.ID, c.Driver.Device))
			continue
		}
		if d.Driver == c.Driver.Before.Driver {
			continue
		}
		for _, holder := range table.Of(*d) {
			refusals = append(refusals, fmt.Errorf("%s is held by %s; stop that first", d.Address, holder))
		}
	}
	if len(refusals) > 0 {
		return exit.Failedf("%w\nnothing was changed", errors.Join(refusals...))
	}
	return nil
}

// heir returns another prepared domain that counts on c.
func (r *run) heir(c change) *record {
	for _, name := range slices.Sorted(maps.Keys(r.records)) {
		other := r.records[name]
		if other == r.own || !c.Settled {
			continue
		}
		if a, isFunction := c.address(); isFunction && slices.Contains(slices.Concat(other.Devices, other.Ports), a) {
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

func (r *run) undoLast() error {
	s, last := sysfs{r.Kernel}, len(r.own.Changes)-1
	c := &r.own.Changes[last]
	if heir := r.heir(*c); heir != nil {
		// A kill between the two saves leaves the change in both records.
		if !slices.ContainsFunc(heir.Changes, func(held change) bool { return held.String() == c.String() }) {
			heir.Changes = slices.Insert(heir.Changes, 0, *c)
		}
		if err := heir.save(r.Store); err != nil {
			return err
		}
		r.result("kept for %s: %s", heir.Domain, *c)
	} else {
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
		if err := c.undo(s); err != nil {
			return fmt.Errorf("cannot undo the change of %s: %w\nit stays in the record, for --revert to try again", *c, err)
		}
		r.result("undid %s", *c)
	}
	r.own.Changes = r.own.Changes[:last]
	return r.own.save(r.Store)
}
