// Package define stores a domain in libvirt with a diff, a backup and checks,
// and can start it. Parse the file, then call Run.
package define

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Options says what Run does and where it reports.
type Options struct {
	DryRun       bool
	Start        bool
	StartTimeout time.Duration
	// RemovePasswords drops the stored passwords that the file lacks, which are otherwise kept.
	RemovePasswords bool
	// Ready, if set, is asked before a start, and before anything is changed.
	Ready     func(context.Context) error
	BackupDir string    // empty for the default
	Results   io.Writer // the diff and the outcome
	Notes     io.Writer // warnings and progress
}

// job is one run of the command.
type job struct {
	Options
	daemon   libvirtd.Daemon
	file     *File
	existing *libvirtd.Domain // the domain of the file's name, if there is one
	outcome  *Outcome
}

// change is what defining the file would do.
type change struct {
	stored  string   // the present definition; empty for a new domain
	wanted  string   // the file's text, with the domain's identity spliced in
	kept    []string // what was spliced in
	diff    string
	summary string // of the diff
	needed  bool
}

// Run makes file the definition of its domain, unless it is that already. With an error, the outcome says how far it got.
func Run(ctx context.Context, daemon libvirtd.Daemon, file *File, options Options) (*Outcome, error) {
	j, err := begin(ctx, daemon, file, options)
	if err == nil {
		err = j.run(ctx)
	}
	return j.outcome, err
}

// Start starts the domain of file's name as it is defined, unless it runs.
func Start(ctx context.Context, daemon libvirtd.Daemon, file *File, options Options) (*Outcome, error) {
	options.Start = true
	j, err := begin(ctx, daemon, file, options)
	if err == nil {
		err = j.start(ctx)
	}
	return j.outcome, err
}

// begin finds the domain that file is about, and the others that have its devices.
func begin(ctx context.Context, daemon libvirtd.Daemon, file *File, options Options) (*job, error) {
	outcome := &Outcome{Header: report.HeaderFor("define"), Domain: file.name, Applied: !options.DryRun, Definition: Unchanged}
	j := &job{Options: options, daemon: daemon, file: file, outcome: outcome}
	domains, err := daemon.Domains(ctx)
	if err != nil {
		return j, err
	}
	if j.existing, err = file.findAmong(domains); err != nil {
		return j, err
	}
	return j, j.checkHolders(ctx, domains)
}

func (j *job) run(ctx context.Context) error {
	if j.Start && j.Ready != nil && !j.running() {
		if err := j.Ready(ctx); err != nil {
			return err
		}
	}
	c, err := j.prepare(ctx)
	switch {
	case err != nil:
	case !c.needed:
		j.reportUnchanged()
	case j.DryRun:
		err = j.preview(ctx, c)
	default:
		err = j.apply(ctx, c)
	}
	if err != nil || !j.Start {
		return err
	}
	return j.start(ctx)
}

func (j *job) prepare(ctx context.Context) (c change, err error) {
	if j.existing == nil {
		return change{wanted: j.file.text, needed: true}, nil
	}
	if c.stored, err = j.daemon.Definition(ctx, j.file.name); err != nil {
		return change{}, err
	}
	stored, err := xmltree.Parse(c.stored)
	if err != nil {
		return change{}, fmt.Errorf("cannot parse the stored definition of %s: %w", j.file.name, err)
	}
	if err := j.keepPasswords(stored); err != nil {
		return change{}, err
	}
	c.wanted, c.kept = j.file.withIdentityOf(stored)
	c.diff, err = domaindiff.Diff(c.stored, c.wanted)
	if err != nil {
		return change{}, err
	}
	c.summary, err = domaindiff.Summary(c.stored, c.wanted)
	c.needed = c.diff != "" || !j.existing.Persistent
	return c, err
}

func (j *job) apply(ctx context.Context, c change) (err error) {
	if j.existing == nil {
		if err := j.store(ctx, c); err != nil {
			return err
		}
		j.outcome.setDefinition(Created)
		j.resultf("%s: defined", j.file.name)
		return nil
	}
	backup, err := writeBackup(j.BackupDir, j.file.name, c.stored, time.Now())
	if err != nil {
		return fmt.Errorf("cannot back up %s, so nothing was changed: %w; name another folder with --backup-dir", j.file.name, err)
	}
	if err := j.store(ctx, c); libvirtd.Answered(err) || exit.StatusOf(err) == exit.BadInput {
		return errors.Join(err, os.Remove(backup))
	} else if err != nil {
		return fmt.Errorf("%w\nthe old definition is in %s", err, backup)
	}
	now, err := j.daemon.Definition(ctx, j.file.name)
	if err != nil {
		return fmt.Errorf("%w\nit was redefined; the old definition is in %s", err, backup)
	}
	// libvirt has the last word on a spelling that the diff does not know.
	if now == c.stored && j.existing.Persistent {
		j.reportUnchanged()
		return os.Remove(backup)
	}
	j.showChange(c)
	j.outcome.Backup = backup
	j.resultf("%s: redefined; the old definition is in %s", j.file.name, backup)
	moved, err := domaindiff.MovedNICs(c.stored, now)
	for _, mac := range moved {
		j.notef("warning: the interface %s has a new PCI address, so the guest may rename it; match it by MAC in the guest's network configuration", mac)
	}
	return err
}

func (j *job) store(ctx context.Context, c change) error {
	err := j.daemon.Define(ctx, c.wanted)
	switch {
	case err == nil:
		return nil
	case exit.StatusOf(err) == exit.BadInput:
		return j.rejected(err)
	case libvirtd.Answered(err):
		return fmt.Errorf("libvirt could not define %s: %w", j.file.name, err)
	}
	return fmt.Errorf("it is unknown whether %s was defined: %w\nrun this command again to find out", j.file.name, err)
}

func (j *job) rejected(cause error) error {
	reason := strings.ReplaceAll(strings.TrimSpace(cause.Error()), "\n", "\n  ")
	return exit.Inputf("libvirt rejects %s; nothing was changed:\n  %s", j.file.source, reason)
}

func (j *job) showChange(c change) {
	j.outcome.setDefinition(Replaced)
	j.outcome.Summary, j.outcome.Diff = c.summary, c.diff
	if c.diff != "" {
		j.resultf("What the new definition of %s does:", j.file.name)
		fmt.Fprintf(j.Results, "%s\n%s", c.summary, c.diff)
	}
	if len(c.kept) > 0 {
		j.notef("note: kept from the old definition: %s", strings.Join(c.kept, ", "))
	}
	if j.running() && c.diff != "" {
		j.notef("note: %s is running and sees the change only at its next start; a reboot inside the guest is not enough", j.file.name)
	}
}

func (j *job) reportUnchanged() { j.resultf("%s: unchanged", j.file.name) }

func (j *job) running() bool { return j.existing != nil && j.existing.Running }

func (j *job) resultf(format string, args ...any) {
	fmt.Fprintln(j.Results, termtext.Text(fmt.Sprintf(format, args...)))
}

func (j *job) notef(format string, args ...any) {
	fmt.Fprintln(j.Notes, termtext.Text(fmt.Sprintf(format, args...)))
}
