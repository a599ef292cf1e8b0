package app

import (
	"cmp"
	"context"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/lifecycle"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/report"
)

// DownRequest is one use of down.
type DownRequest struct {
	Domain          string // a name, or a file that has it
	Apply, OnlyStop bool
	Force, Delete   bool
	Timeout         time.Duration
	Log             *progress.Log
}

// Down shuts a guest down and gives the host back, or without Apply says how it would.
// It returns no outcome if it could not look at every step.
func Down(ctx context.Context, t *machine.Target, req DownRequest) (*report.Steps, error) {
	return down(ctx, t, hostprep.MachineOf(t), req)
}

func down(ctx context.Context, t *machine.Target, prepare hostprep.Machine, req DownRequest) (*report.Steps, error) {
	name, err := guestName(ctx, t, req.Domain)
	if err != nil {
		return nil, err
	}
	if !t.IsHere() {
		return nil, prepare.MayChange()
	}
	g := lifecycle.Guest{Name: name, Target: t, Prepare: prepare, Log: req.Log}
	f := &lifecycle.DownFacts{
		Guest: g, Timeout: req.Timeout, OnlyStop: req.OnlyStop, Force: req.Force, Delete: req.Delete,
	}
	// While the host shuts down, a daemon that has exited for want of guests cannot be started again.
	var notDefined error
	if knownToBeOff := req.OnlyStop && prepare.AsRoot && !g.HasQEMU(); !knownToBeOff {
		if f.Daemon, err = t.Daemon(ctx); err != nil {
			return nil, err
		}
		if err := f.AwaitAnswer(ctx, req.Timeout); err != nil {
			return nil, err
		}
		// A domain that is no longer defined may still have left things behind.
		f.Defined, notDefined = f.Daemon.Domain(ctx, name)
		if notDefined != nil && exit.StatusOf(notDefined) != exit.BadInput {
			return nil, notDefined
		}
		f.Name = cmp.Or(f.Defined.Name, name)
	}
	// A shutdown of the host cannot wait for another run's benchmark.
	if req.Apply && !req.OnlyStop {
		if err := prepare.MayChange(); err != nil {
			return nil, err
		}
		unlock, err := f.Lock(ctx)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	if err := f.Look(ctx); err != nil {
		return nil, err
	}
	steps := lifecycle.DownSteps(f)
	if notDefined != nil && !f.HasLeftovers() {
		if !req.Delete {
			return nil, notDefined
		}
		// Deleting twice is no error, but the name may be mistyped.
		steps.Notes = append(steps.Notes, notDefined.Error())
	}
	return takeSteps(ctx, "down", f.Guest, steps, req.Apply)
}

func guestName(ctx context.Context, t *machine.Target, fileOrName string) (string, error) {
	// A file that only shares the guest's name is likely its disk.
	if !input.LooksLikeDomainFile(fileOrName) {
		return fileOrName, nil
	}
	domain, err := t.Domain(ctx, fileOrName)
	if err != nil {
		return "", err
	}
	return domain.Name, domain.Named()
}

func takeSteps(
	ctx context.Context, command string, g lifecycle.Guest, steps *lifecycle.Steps, apply bool,
) (*report.Steps, error) {
	var err error
	if steps.Findings.Failed() {
		err = exit.Failedf("%s needs you first, and nothing was changed", command)
	} else if apply {
		err = steps.Take(ctx, func(step string) { g.Log.Printf("%s %s: %s", command, g.Name, step) })
	}
	return report.NewSteps(command, g.Name, apply, *steps), err
}
