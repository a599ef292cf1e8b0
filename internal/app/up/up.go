// Package up takes a host all the way to a validated guest, and back. Start at [Machine.Up] and [Machine.Down].
//
// Each step is another command's package, and does only what is not done already. So a run
// that failed, was killed or lost its host to a reboot is finished by the next.
package up

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/app/define"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/hostprep/seed"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

// Request is one use of up.
type Request struct {
	// Domain is a file to take as it is, or the name of a guest to fix. Without it, Plan makes one.
	Domain   string
	Plan     planning.Request
	Validate app.ValidateRequest
	// ValidateFlags are those that the user gave. With other ones, a guest that has passed is validated again.
	ValidateFlags []string

	// Seed names the files for a cloud-init seed. Without any, none is made.
	Seed seed.Files
	// Autostart says whether the guest starts with the host. With nil, that stays as it is.
	Autostart *bool

	Apply, Restart, AllowSharedSwitch bool
	Progress                          io.Writer
}

// ascent is one run of up.
type ascent struct {
	Request
	machine Machine
	outcome *Outcome
	in      *planning.Inputs
	file    source.Domain // if Domain names one
	// guest has no client where a preview for another host was given no daemon.
	guest    vm
	security libvirtd.Security
	seed     *seed.Seed // nil unless one is asked for
	dir      guestdir.Dir
	state    guestdir.State

	defined *libvirtd.Domain // nil for a new guest
	domain  *libvirt.Domain  // as it is to be
	// plansOnItself is set where the defined guest is the base of a new plan.
	plansOnItself bool
	unfit         error // why domain is only a draft
	// toDefine is false where libvirt is known to have that domain.
	toDefine bool
	request  string // the digest of the settings that it comes from

	// What the steps found when they looked.
	checked   result
	rehearsed *define.Outcome
	starts    bool

	unlockPlanning func()
}

// Up brings a guest up, or without Apply says how it would. It returns no outcome if it could not look at every step.
func (m Machine) Up(ctx context.Context, req Request) (*Outcome, error) {
	req.Plan.Guests, req.Plan.Scan = m.guests(), m.Prepare.Kernel.Scan
	a := &ascent{Request: req, machine: m, guest: vm{machine: m}, outcome: newOutcome("up", req.Apply), unlockPlanning: func() {}}
	if err := a.gather(ctx); err != nil {
		return nil, err
	}
	if a.guest.client != nil {
		defer func() { _ = a.guest.client.Close() }()
	}
	if a.Apply {
		unlock, err := m.lockGuest(ctx, a.guest.name, a.Progress)
		if err != nil {
			return nil, err
		}
		defer unlock()
		if unlock, err = m.lockPlanning(ctx, a.Progress); err != nil {
			return nil, err
		}
		a.unlockPlanning = sync.OnceFunc(unlock)
		defer a.unlockPlanning()
	}
	if err := a.chooseDomain(ctx); err != nil {
		return nil, err
	}
	// The unit follows define: it has libvirt reload, which could cross with a new definition.
	steps := []step{{"plan", a.savePlan}, {"check", a.check}, {"stop", a.stop}}
	if a.seed != nil {
		steps = append(steps, step{"seed", a.writeSeed})
	}
	steps = append(steps, []step{
		{"prepare", a.prepare}, {"define", a.define}, {"boot-unit", a.setUpBoot}, {"start", a.start}, {"validate", a.validate},
	}...)
	o := a.outcome
	if err := o.look(ctx, steps); err != nil {
		return nil, err
	}
	if err := o.blocked(); err != nil || !a.Apply {
		return o, err
	}
	return o, o.take(ctx, steps, a.Progress)
}

// gather reads the settings and the host, connects to its daemon, and finds the guest's name.
func (a *ascent) gather(ctx context.Context) (err error) {
	if a.Domain != "" && source.IsDomainFile(a.Domain) {
		if a.file, err = planning.LoadDomain(ctx, a.Domain, a.Plan); err != nil {
			return err
		}
	}
	a.Plan.Offline = true // the tenants are listed later, under the lock
	if a.in, err = planning.Gather(ctx, a.Plan); err != nil {
		return err
	}
	if err := errors.Join(a.in.Problems(), a.readSeed()); err != nil {
		return exit.Input(err)
	}
	if a.guest.name, err = a.name(); err != nil {
		return err
	}
	if a.Apply {
		if err := a.preparer().MayChange(); err != nil {
			return err
		}
	}
	if byName := a.Domain != "" && a.file.XML == nil; !a.here() && a.Plan.URI == "" && !byName {
		a.outcome.note("without --connect, --from asks no daemon: these are the steps for a host that has no guests yet")
		return nil
	}
	client, err := a.machine.Connect(ctx, a.Plan.URI)
	if err != nil {
		return err
	}
	if a.here() && !client.Local() {
		_ = client.Close()
		return exit.Inputf("%s is on another machine; run up there, or for a preview name that host with --from too", client.URI())
	}
	a.guest.client, a.Plan.URI = client, cmp.Or(a.Plan.URI, client.URI())
	return nil
}

// here reports whether the host is this machine. For another there is only a preview.
func (a *ascent) here() bool { return a.in.From == "" }

func (a *ascent) name() (string, error) {
	switch {
	case a.file.XML != nil:
		return planning.NameIn(a.file.XML)
	case a.Domain != "" && (a.in.Base != nil || a.in.Name != "" && a.in.Name != a.Domain):
		return "", exit.Inputf("'up %s' starts from that guest itself, so it takes no --base and no other --name; leave %[1]s out to make a new guest", a.Domain)
	case a.Domain != "":
		return a.Domain, nil
	case a.in.Name != "":
		return a.in.Name, nil
	case a.in.Base != nil:
		return planning.NameIn(a.in.Base)
	}
	return planning.DefaultName, nil
}
