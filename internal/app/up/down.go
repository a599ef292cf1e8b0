package up

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// DownRequest is one use of down.
type DownRequest struct {
	Name, URI string
	Apply     bool
	// OnlyStop leaves the host as it is. The unit that acts at the host's shutdown sets it.
	OnlyStop bool
	Timeout  time.Duration // for the guest to shut down
	Progress io.Writer
}

const notRunning = "the guest is not running"

// descent is one run of down.
type descent struct {
	DownRequest
	guest    vm
	outcome  *Outcome
	prepared bool // prepare has a record of the guest
}

// Down shuts a guest down, and takes back the boot unit, the hook and what prepare changed. The
// domain stays defined, and its disks stay. It returns no outcome if it could not look at every step.
func (m Machine) Down(ctx context.Context, req DownRequest) (*Outcome, error) {
	// While the host shuts down, a daemon that has exited for want of guests cannot be started again.
	if req.OnlyStop && m.Prepare.AsRoot && m.qemuOf(req.Name) == nil {
		o := newOutcome("down", req.Apply)
		o.Domain, o.Steps = req.Name, []Step{{"stop", Unchanged, []string{notRunning}}}
		return o, nil
	}
	client, err := m.Connect(ctx, req.URI)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	if !client.Local() {
		return nil, exit.Inputf("only this machine can be changed, and %s is another; run down on that host", client.URI())
	}
	// libvirt does not answer about a guest that is exiting.
	answers := func(libvirtd.State) bool { return true }
	if err := (vm{m, client, req.Name}).await(ctx, req.Timeout, answers, func() {}); err != nil {
		return nil, err
	}
	// A domain that is no longer defined may still have left things behind.
	domain, notDefined := client.Domain(ctx, req.Name)
	if notDefined == nil {
		req.Name = domain.Name
	} else if exit.StatusOf(notDefined) != exit.BadInput {
		return nil, notDefined
	}
	// A shutdown of the host cannot wait for another run's benchmark.
	if req.Apply && !req.OnlyStop {
		if err := m.Prepare.MayChange(); err != nil {
			return nil, err
		}
		unlock, err := m.lockGuest(ctx, req.Name, req.Progress)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	o := newOutcome("down", req.Apply)
	o.Domain = req.Name
	d := &descent{DownRequest: req, guest: vm{m, client, req.Name}, outcome: o}
	steps := []step{{"stop", d.stop}, {"boot-unit", d.removeBootUnit}, {"prepare", d.revert}, {"plan", d.forget}}
	if req.OnlyStop {
		steps = steps[:1]
	}
	if err := o.look(ctx, steps); err != nil {
		return nil, err
	}
	switch {
	case notDefined != nil && !d.prepared && !slices.ContainsFunc(o.Steps, func(s Step) bool { return s.Status == Planned }):
		return nil, notDefined
	case notDefined == nil && domain.Persistent && !req.OnlyStop:
		o.note(req.Name + " stays defined, so other guests are still planned around its devices and cores; to free those and keep its disks: " +
			d.guest.virsh("undefine --keep-nvram"))
	}
	if err := o.blocked(); err != nil || !req.Apply {
		return o, err
	}
	return o, o.take(ctx, steps, req.Progress)
}

func (d *descent) stop(ctx context.Context, apply bool) (result, error) {
	state, err := d.guest.state(ctx, d.outcome)
	if err != nil || state == libvirtd.Off {
		return idle(notRunning), err
	}
	if apply {
		err = d.guest.shutDown(ctx, d.Timeout, d.Progress)
	}
	return changing("ask the guest to shut down, and wait for that"), err
}

func (d *descent) removeBootUnit(ctx context.Context, apply bool) (result, error) {
	// Without its units and its hook, the guest must not start by itself.
	changes, err := d.guest.setAutostart(ctx, false, apply)
	if err != nil {
		return result{}, err
	}
	more, err := take(ctx, d.guest.machine.units().Remove(d.Name), apply)
	return changing(append(changes, more...)...), err
}

func (d *descent) revert(ctx context.Context, apply bool) (r result, err error) {
	var p hostprep.Plan
	if !apply {
		p, err = d.guest.machine.Prepare.PreviewRevert(d.Name)
		d.prepared = p.Prepared
	} else if d.prepared {
		p, err = d.guest.machine.Prepare.Revert(ctx, d.Name, progress.To(d.Progress))
	}
	return changing(list.Map(p.Entries, hostprep.Entry.String)...), err
}

// forget ends up's care of the guest, and with it any claim of a plan that was never defined.
func (d *descent) forget(_ context.Context, apply bool) (result, error) {
	dir := d.guest.machine.guests().Of(d.Name)
	state, damaged := dir.State()
	if damaged == nil && state.Domain == "" {
		return idle(), nil
	}
	d.outcome.Files = string(dir)
	r := changing("forget how far up had come; the guest's files stay in " + string(dir))
	if apply {
		return r, dir.Forget()
	}
	return r, nil
}
