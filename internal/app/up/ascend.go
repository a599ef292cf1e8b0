package up

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/app/define"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// startPatience is define's default. A guest with much memory takes many minutes to start.
const startPatience = time.Hour

// savePlan is the first change. From then on, other guests are planned around this one.
func (a *ascent) savePlan(_ context.Context, apply bool) (result, error) {
	files, err := a.in.Files(a.domain)
	if err != nil {
		return result{}, err
	}
	// A hand-written domain carries no files, and any may hold a password.
	files = slices.DeleteFunc(files, func(f atomicfile.File) bool { return f.Data == nil })
	files[0].Mode = 0o600
	state := a.state
	state.Domain, state.Request, state.Pending, state.Definition = a.guest.name, a.request, a.toDefine, ""
	if !a.toDefine {
		state.Definition = guestdir.Digest(a.Plan.DefaultBase)
	}
	r := idle(plan.Outline(a.in.Host, a.domain.Layout)...)
	a.outcome.Files = string(a.dir)
	if state != a.state || !a.dir.Holds(files) {
		r = changing(append(r.details, "keep the guest's files in "+string(a.dir))...)
	}
	if !apply {
		return r, nil
	}
	defer a.unlockPlanning()
	if a.in.OutDir != "" {
		if err := atomicfile.WriteAll(a.in.OutDir, files); err != nil {
			return result{}, err
		}
	}
	if !r.changes {
		return r, nil
	}
	a.state = state
	return r, a.dir.Save(state, files...)
}

// stop shuts down a guest that runs with another layout than it is to have.
func (a *ascent) stop(ctx context.Context, apply bool) (result, error) {
	if a.defined == nil {
		a.starts = true
		return idle(), nil
	}
	state, err := a.guest.state(ctx, a.outcome)
	if err != nil || state == libvirtd.Off {
		a.starts = true
		return idle(), err
	}
	if !apply {
		redefined, err := a.rehearse(ctx)
		if err != nil {
			return result{}, err
		}
		a.starts = redefined.Changed || !a.runsAsPlanned() || a.seedIsStale()
	}
	switch {
	case !a.starts:
		return idle(), nil
	case !a.Restart && apply:
		return idle(), fmt.Errorf("something else has started %s meanwhile", a.guest.name)
	case !a.Restart:
		a.outcome.refuse("%s is running, and gets its new definition or seed only at its next start; shut it down, or give --restart", a.guest.name)
	case apply:
		err = a.guest.shutDown(ctx, a.Validate.Wait, a.Progress)
	}
	return changing("ask the guest to shut down, and wait for that"), err
}

// runsAsPlanned is false for a guest that was redefined since its start.
func (a *ascent) runsAsPlanned() bool {
	if !a.defined.Running {
		return true // it has begun to start since it was listed, and so with its present definition
	}
	// Both come from libvirt, and so are spelled alike. Pins are left to validate, since they can change in a running guest.
	live, _ := libvirt.Read(a.defined.Live)
	next, _ := libvirt.Read(a.defined.Config)
	return reflect.DeepEqual(live.Devices, next.Devices) && reflect.DeepEqual(live.Cells, next.Cells) && slices.Equal(live.NCCLFile, next.NCCLFile)
}

func (a *ascent) preparer() hostprep.Machine {
	if !a.here() {
		return hostprep.Machine{}
	}
	return a.machine.Prepare
}

func (a *ascent) prepare(ctx context.Context, apply bool) (r result, err error) {
	var options hostprep.Options
	options.AllowSharedSwitch = a.AllowSharedSwitch
	if !apply && a.starts && a.defined != nil && a.defined.Running {
		options.Stopping, _ = libvirt.Read(a.defined.Live) // it is libvirt's own text
	}
	var p hostprep.Plan
	if apply {
		p, err = a.preparer().Apply(ctx, a.domain.Layout, options, progress.To(a.Progress))
	} else {
		p, err = a.preparer().Preview(a.in.Host, a.domain.Layout, options)
	}
	a.outcome.note(p.Notes...)
	if refusals := hostprep.Describe(p.Refusals); len(refusals) > 0 && !apply {
		a.outcome.refuse("prepare cannot ready the host:\n%s", strings.Join(refusals, "\n"))
	}
	r = changing(list.Map(p.Entries, hostprep.Entry.String)...)
	if p.Incomplete {
		r = changing(append(r.details, "make the changes that only root on the host itself can list")...)
	}
	return r, err
}

func (a *ascent) defineOptions() (*define.File, define.Options, error) {
	file, err := define.Parse("the domain", a.domain.XML)
	backups := filepath.Join(a.machine.Root, define.SystemBackupDir)
	return file, define.Options{StartTimeout: startPatience, BackupDir: backups, Results: io.Discard, Notes: io.Discard}, err
}

// rehearse is define's dry run, made once.
func (a *ascent) rehearse(ctx context.Context) (*define.Outcome, error) {
	if a.rehearsed != nil || !a.toDefine {
		return cmp.Or(a.rehearsed, &define.Outcome{Definition: define.Unchanged}), nil
	}
	file, options, err := a.defineOptions()
	if err == nil {
		options.DryRun = true
		a.rehearsed, err = define.Run(ctx, a.guest.client, file, options)
	}
	return a.rehearsed, err
}

func (a *ascent) define(ctx context.Context, apply bool) (result, error) {
	if a.guest.client == nil {
		return defined(&define.Outcome{Definition: define.Created}), nil
	}
	if !apply || !a.toDefine {
		outcome, err := a.rehearse(ctx)
		return defined(outcome), err
	}
	file, options, err := a.defineOptions()
	if err != nil {
		return result{}, err
	}
	options.Notes = a.Progress
	outcome, err := define.Run(ctx, a.guest.client, file, options)
	if err != nil {
		return defined(outcome), err
	}
	definition, err := a.guest.client.Definition(ctx, a.guest.name)
	if err == nil {
		a.state.Pending, a.state.Definition = false, guestdir.Digest([]byte(definition))
		err = a.dir.Save(a.state)
	}
	return defined(outcome), err
}

func defined(o *define.Outcome) result {
	switch {
	case o == nil || o.Definition == define.Unchanged:
		return idle()
	case o.Definition == define.Created:
		return changing("store the new domain in libvirt")
	}
	lead := "replace the definition, and keep a backup"
	if o.Backup != "" {
		lead += " in " + o.Backup
	}
	return changing(slices.Insert(slices.Collect(strings.Lines(o.Summary)), 0, lead)...)
}

func (a *ascent) start(ctx context.Context, apply bool) (result, error) {
	r := idle("the guest is running")
	if a.starts {
		r = changing("start the guest")
	}
	if !apply {
		return r, nil
	}
	file, options, err := a.defineOptions()
	if err == nil {
		options.Notes = a.Progress
		_, err = define.Start(ctx, a.guest.client, file, options)
	}
	if err != nil {
		return idle(), err
	}
	// The start of a run that was killed carries on in libvirt.
	return r, a.guest.await(ctx, startPatience, func(s libvirtd.State) bool { return s != libvirtd.Starting }, func() {})
}
