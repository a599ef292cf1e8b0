// Package hostprep readies a host for a domain, and undoes that: hugepages with their mount and
// AppArmor rule, ACS above the devices, the NICs' tuning, and the VFIO drivers. Start at [Run].
//
// Each change goes into a record before it is made, and is undone from wherever
// it got to, so a run may be killed at any point. Nothing here asks libvirt: at
// boot it runs first.
package hostprep

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
)

// Options are the user's.
type Options struct {
	// AllowSharedSwitch permits Direct Translated where it exposes devices that are not the guest's.
	AllowSharedSwitch bool
	// Fingerprint, if set, is what guest.Fingerprint must give for the domain's devices.
	Fingerprint string
	// Only, if set, limits the run to one of the parts that come early in a boot.
	Only Part
	// Stopping, for a preview, is the running form of the domain where that will be shut down first.
	Stopping *guest.Layout

	Results, Notes io.Writer
	// Outcome, if set, collects what goes to Results and Notes.
	Outcome *Outcome
}

// Machine is a host that can be changed, with its records.
type Machine struct {
	Kernel Kernel
	Store  Store
	AsRoot bool // this process may change it
}

// Preview prints the changes that Apply would make, and fails if it would refuse.
// live is nil where h is a saved scan.
func Preview(h *hostscan.Host, g *guest.Layout, live *Machine, opts Options) error {
	var records map[string]*record
	if live != nil {
		var err error
		if records, err = loadRecords(live.Store); err != nil {
			return err
		}
	}
	p := planChanges(h, g, opts, live, records)
	for _, c := range p.wanted.Changes {
		opts.report(WouldChange, c, c.String())
	}
	for _, note := range p.Notes.Texts() {
		opts.note(note)
	}
	if opts.Outcome != nil {
		opts.Outcome.Incomplete = p.incomplete
	}
	if p.incomplete {
		opts.result("%s: there may be more to change than this source shows", g.Name)
	} else if len(p.wanted.Changes)+len(p.Problems) == 0 {
		opts.result("%s: nothing to change", g.Name)
	}
	return p.refusal()
}

// run is one Apply or Revert, under the lock.
type run struct {
	Machine
	Options
	records map[string]*record
	own     *record
	host    *hostscan.Host // as last scanned
}

func (r *run) scan() (err error) {
	r.host, err = r.Kernel.Scan()
	return err
}

func (r *run) sysfs() sysfs { return sysfs{r.Kernel, r.host} }

func revertCommand(domain string) string {
	return "vmtopo prepare --revert --name " + shellword.Quote(domain)
}

func (m Machine) begin(ctx context.Context, domain string, opts Options) (r *run, unlock func(), err error) {
	if unlock, err = m.Store.Lock(ctx, opts.Notes); err != nil {
		return nil, nil, fmt.Errorf("cannot lock prepare's records: %w", err)
	}
	if err := m.Kernel.Idle(); err != nil {
		unlock()
		return nil, nil, err
	}
	r = &run{Machine: m, Options: opts}
	if r.records, err = loadRecords(m.Store); err != nil {
		unlock()
		return nil, nil, err
	}
	adoptRule(m.Kernel.Tree(), r.records, domain)
	r.own = r.records[domain]
	// Another domain's half-made change would blur what "before" means.
	for name, other := range r.records {
		if name != domain && other.unsettled() && (r.own == nil || !r.own.unsettled()) {
			unlock()
			return nil, nil, exit.Failedf("an earlier run for %s stopped half way; finish it with --apply, or undo it with: %s", name, revertCommand(name))
		}
	}
	return r, unlock, nil
}

// Apply makes the changes. It scans the host itself, since another run may have
// changed it while this one waited.
func (m Machine) Apply(ctx context.Context, g *guest.Layout, opts Options) error {
	r, unlock, err := m.begin(ctx, g.Name, opts)
	if err != nil {
		return err
	}
	defer unlock()
	if r.own == nil {
		r.own = &record{Domain: g.Name}
	}
	p, err := r.plan(g)
	if err != nil {
		return err
	}
	r.own.takeNeeds(p.wanted, opts.Only)
	if err := r.own.save(m.Store); err != nil {
		return err
	}
	for _, note := range p.Notes.Texts() {
		opts.note(note)
	}
	for _, c := range p.wanted.Changes {
		err := context.Cause(ctx)
		if err == nil {
			err = r.make(c)
		}
		if errors.Is(err, errFewPages) {
			err = fmt.Errorf("%w; reboot and run this again, or from Linux 5.16 boot with the arguments %s",
				err, p.bootArguments(c.Pages.PageSize))
		}
		if err != nil {
			return fmt.Errorf("cannot change %s: %w\nwhat was changed before that stays; once the cause is gone, finish it with --apply, or undo it with: %s",
				c, err, revertCommand(g.Name))
		}
	}
	if len(p.wanted.Changes) == 0 {
		opts.result("%s: nothing to change", g.Name)
	}
	return nil
}

// plan first takes back a change that an earlier run left half made, to start from a known state.
func (r *run) plan(g *guest.Layout) (*planner, error) {
	if last := len(r.own.Changes) - 1; last >= 0 && !r.own.Changes[last].Settled {
		if err := r.checkRevert(r.own.Changes[last:]); err != nil {
			return nil, err
		}
		if err := r.undoLast(); err != nil {
			return nil, err
		}
	}
	if err := r.scan(); err != nil {
		return nil, err
	}
	p := planChanges(r.host, g, r.Options, &r.Machine, r.records)
	return p, p.refusal()
}

func (r *run) make(c change) (err error) {
	s := r.sysfs()
	if c.Driver != nil {
		if c.Driver.Before, err = s.binding(c.Driver.Device); err != nil {
			return err
		}
	}
	if c.Override != nil {
		if c.Override.Before, err = s.binding(c.Override.Device); err != nil {
			return err
		}
	}
	r.own.Changes = append(r.own.Changes, c)
	if err := r.own.save(r.Store); err != nil {
		return err
	}
	err = c.setting().apply(s)
	if errors.Is(err, ErrStuck) {
		return err // undoing it would queue behind it
	}
	if err != nil {
		// Left half made, it would hold memory or a device, and hold up other domains' runs.
		return errors.Join(err, r.undoLast())
	}
	if d := c.Driver; d != nil && d.Tuning != nil && !s.tuned(d.Device, &d.Tuning.After) {
		r.note(fmt.Sprintf("device %s did not take MaxReadReq or relaxed ordering, which may cost bandwidth; kernel lockdown is one cause", d.Device))
		d.Untunable = true
		if s.tuned(d.Device, &d.Tuning.Before) {
			d.Tuning = nil
		}
	}
	r.own.Changes[len(r.own.Changes)-1].Settled = true
	r.report(Changed, c, c.String())
	return r.own.save(r.Store)
}
