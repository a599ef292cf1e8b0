package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/report"
)

// DefineRequest is one use of define.
type DefineRequest struct {
	define.Options
	Domain string // a file or a name

	DryRun, Start, SkipCheck bool
	Timeout                  time.Duration // for the start
	Verbose                  bool

	// Results gets the text as each change is made, since a start can take an hour.
	Results io.Writer
	Log     *progress.Log
}

// Define makes a file the definition of its domain, and can start that.
// Once it has read the file, it returns how far it got with any error.
func Define(ctx context.Context, t *machine.Target, req DefineRequest) (*report.Definition, error) {
	file, err := t.Domain(ctx, req.Domain)
	if err == nil {
		err = file.Named()
	}
	if err != nil {
		return nil, exit.Input(err)
	}
	daemon, err := t.Daemon(ctx)
	if err != nil {
		return nil, err
	}
	out := &report.Definition{Outcome: report.OutcomeOf("define", file.Name, !req.DryRun)}
	out.Definition = define.Unchanged
	facts, err := define.Look(ctx, daemon, file.Name)
	if err != nil {
		return out, err
	}
	p, err := define.New(file, facts, req.Options)
	if err != nil {
		return out, err
	}
	toStart := req.Start && !facts.Existing.Running
	conflicts, err := req.checkBefore(ctx, t, file, toStart)
	out.Findings = conflicts
	if err != nil {
		return out, err
	}
	if req.DryRun {
		err = p.Rehearse(ctx)
	} else {
		_, err = p.Changes.Run(ctx)
	}
	if err != nil && p.Backup == "" {
		return out, err
	}
	if facts.Existing.Running && p.Diff != "" {
		p.Notes = append(p.Notes, file.Name+" is running and sees the change only at its next start; "+
			"a reboot inside the guest is not enough")
	}
	out.Result, out.Changed = p.Result, p.Definition != define.Unchanged
	out.Findings = slices.Concat(conflicts, p.Findings)
	req.warn(p.Findings)
	req.Log.Note(p.Notes...)
	fmt.Fprint(req.Results, out.Text())
	if err != nil || !req.Start {
		return out, err
	}
	return out, req.start(ctx, daemon, out, toStart)
}

func (req DefineRequest) warn(findings finding.List) {
	for _, text := range hostprep.Describe(findings.With(finding.Warn)) {
		req.Log.Printf("warning: %s", text)
	}
}

func (req DefineRequest) checkBefore(
	ctx context.Context, t *machine.Target, file machine.Domain, toStart bool,
) (conflicts finding.List, err error) {
	checksHost := toStart && !req.SkipCheck && len(file.Devices) > 0
	// Without a check, define needs no shell on the daemon's machine.
	var h *hostscan.Host
	err = errors.New("for another machine, 'vmtopo check' tells")
	if checksHost || t.IsHere() {
		h, err = t.Host(ctx)
	}
	if checksHost {
		if err := cmp.Or(err, exit.Input(file.Damage)); err != nil {
			return nil, fmt.Errorf("cannot check the host: %w; --skip-check starts the guest without that", err)
		}
	}
	ledger := t.Ledger(ctx, cmp.Or(h, &hostscan.Host{}))
	if ledger.NoDomains != nil {
		return nil, ledger.NoDomains
	}
	if err != nil && len(ledger.Without(file.Name).Tenants) > 0 {
		req.Log.Note("whether the guest's memory fits beside that of other domains is not known: " + err.Error())
	}
	conflicts = define.Conflicts(ledger, file.Layout, toStart)
	req.warn(conflicts)
	if conflicts.Failed() {
		held := strings.Join(hostprep.Describe(conflicts.With(finding.Fail)), "\n")
		return conflicts, exit.Failedf("%s\n%s cannot start, so nothing was changed", held, file.Name)
	}
	if !checksHost {
		return conflicts, nil
	}
	findings := remedy.For(t, h, file).Complete(checkHost(ctx, t, ledger, file.Layout))
	if problems := report.Problems(findings, req.Verbose); problems != "" {
		req.Log.Printf("the host, for %s:\n%s", file.Name, strings.TrimSuffix(problems, "\n"))
	}
	if findings.Failed() {
		err = exit.Failedf("the host is not ready for %s, so nothing was changed; "+
			"fix what failed, or give --skip-check", file.Name)
	}
	return conflicts, err
}

func (req DefineRequest) start(ctx context.Context, daemon libvirtd.Daemon, out *report.Definition, isOff bool) error {
	name, outcome := termtext.Line(out.Domain), "would be started (dry run)"
	if !isOff {
		state, err := daemon.State(ctx, out.Domain)
		if state == libvirtd.Halted {
			return exit.Failedf("%s is %s, and so neither runs nor can be started; "+
				"resume it, or stop it with virsh's destroy", name, state)
		}
		if err == nil {
			fmt.Fprintf(req.Results, "%s: already running\n", name)
		}
		return err
	}
	if !req.DryRun {
		began := time.Now()
		if err := define.Start(daemon, out.Domain, req.Timeout, req.Log).Make(ctx); err != nil {
			return err
		}
		outcome = fmt.Sprint("started in ", time.Since(began).Round(100*time.Millisecond))
	}
	out.Started, out.Changed = true, true
	fmt.Fprintf(req.Results, "%s: %s\n", name, outcome)
	return nil
}
