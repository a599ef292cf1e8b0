package hostprep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
)

type run struct {
	sysfs
	machine Machine
	log     *progress.Log
	records records
	own     *record
	done    Plan
}

func (m Machine) locked(ctx context.Context, domain string, log *progress.Log, work func(*run) error) (Plan, error) {
	if err := m.MayChange(); err != nil {
		return Plan{}, err
	}
	unlock, err := m.Store.Lock(ctx, log)
	if err != nil {
		return Plan{}, fmt.Errorf("cannot lock prepare's records: %w", err)
	}
	defer unlock()
	if err := m.Kernel.Idle(); err != nil {
		return Plan{}, err
	}
	records, err := m.records(domain)
	if err != nil {
		return Plan{}, err
	}
	if refused := (Plan{Refusals: records.unfinishedBesides(domain)}); len(refused.Refusals) > 0 {
		return refused, refused.Err()
	}
	r := &run{sysfs: sysfs{Kernel: m.Kernel}, machine: m, log: log, records: records}
	r.own = cmp.Or(records[domain], &record{Domain: domain})
	err = work(r)
	return r.done, err
}

func (r *run) save() error { return r.own.save(r.machine.Store) }

// take makes a plan's changes until one fails or ctx ends, and then returns that one.
func (r *run) take(ctx context.Context, p Plan) (Entry, error) {
	for _, entry := range p.Entries {
		err := context.Cause(ctx)
		if err == nil {
			stop := r.log.During(func(d time.Duration) string { return fmt.Sprintf("%s (%s)", entry.Text, d) })
			err = entry.take(r)
			stop()
		}
		if err != nil {
			return entry, err
		}
		entry.Action = onceTaken[entry.Action]
		r.done.Entries = append(r.done.Entries, entry)
	}
	return Entry{}, nil
}

func (r *run) apply(ctx context.Context, g *guest.Layout, opts Options) (err error) {
	// A change that an earlier run left half made is taken back first, to plan from a known state.
	if unsettled := r.own.unsettled(); len(unsettled) > 0 {
		if err := r.takeBack(ctx, unsettled); err != nil {
			return err
		}
	}
	if r.host, err = r.Scan(); err != nil {
		return err
	}
	p := planApply(r.host, g, opts, r.records, r.machine.readLocal(r.host, g, opts))
	r.done.Refusals = p.Refusals
	if err := p.Err(); err != nil {
		return err
	}
	r.own.setNeeds(p.needs, opts.Only)
	if err := r.save(); err != nil {
		return err
	}
	r.done.Notes = p.Notes
	if failed, err := r.take(ctx, p.Plan); err != nil {
		return fmt.Errorf("cannot change %s: %w\nwhat was changed before that stays; once the cause is gone, "+
			"finish it with --apply, or undo it with: %s", failed.Text, err, revertCommand(g.Name))
	}
	return nil
}

func (r *run) revert(ctx context.Context) error {
	r.done.Prepared = r.records[r.own.Domain] != nil
	if !r.done.Prepared {
		for _, other := range r.records.besides(r.own.Domain) {
			r.done.notef("there is a record for %s; --name chooses it", other.Domain)
		}
		return nil
	}
	if err := r.takeBack(ctx, r.own.Changes); err != nil {
		return err
	}
	return r.machine.Store.Save(r.own.Domain, nil)
}

func (r *run) takeBack(ctx context.Context, changes []recorded) (err error) {
	if r.host, err = r.Scan(); err != nil {
		return err
	}
	p := planRevert(r.host, r.own, changes, r.records, holders.Read(r.Tree()))
	r.done.Refusals = p.Refusals
	if err := p.Err(); err != nil {
		return err
	}
	_, err = r.take(ctx, p)
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return errors.New("interrupted; run the command again for the rest")
	}
	return err
}

func (r *run) make(c recorded) (err error) {
	if b := c.rebinding(); b != nil {
		if b.Before, err = r.binding(b.Device); err != nil {
			return err
		}
	}
	r.own.Changes = append(r.own.Changes, c)
	if err := r.save(); err != nil {
		return err
	}
	err = c.setting().apply(r.sysfs)
	if errors.Is(err, ErrStuck) {
		return err // undoing it would queue behind it
	}
	if err != nil {
		// Left half made, it would hold memory or a device, and hold up other domains' runs.
		return errors.Join(err, r.undoLast())
	}
	if d := c.Driver; d != nil && d.Tuning != nil && !r.tuned(d.Device, d.Tuning.After) {
		r.done.notef("device %s did not take MaxReadReq or relaxed ordering, "+
			"which may cost bandwidth; kernel lockdown is one cause", d.Device)
		d.Untunable = true
		if r.tuned(d.Device, d.Tuning.Before) {
			d.Tuning = nil
		}
	}
	r.own.last().Settled = true
	return r.save()
}

func (r *run) undoLast() error {
	c := r.own.last()
	if c.Pages != nil && c.Settled {
		// Other domains may have added to the pool since; only this one's pages go.
		now, err := r.pages(c.Pages.pool)
		if err != nil {
			return err
		}
		c.Pages.Before, c.Pages.After = max(0, now-(c.Pages.After-c.Pages.Before)), now
	}
	c.Settled = false
	if err := r.save(); err != nil {
		return err
	}
	if err := c.setting().undo(r.sysfs); err != nil {
		return fmt.Errorf("cannot undo the change of %s: %w\nit stays in the record, for --revert to try again", c, err)
	}
	r.own.replaceLast(nil)
	return r.save()
}

// handOver moves the part kept of the last change into another domain's record, and leaves the rest in its place.
func (r *run) handOver(to *record, kept recorded, rest []recorded) error {
	// A kill between the two saves leaves the change in both records.
	if len(to.Changes) == 0 || !reflect.DeepEqual(to.Changes[0], kept) {
		to.Changes = slices.Insert(to.Changes, 0, kept)
	}
	if err := to.save(r.machine.Store); err != nil {
		return err
	}
	r.own.replaceLast(rest)
	return r.save()
}
