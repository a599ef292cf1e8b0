package lifecycle

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
	"github.com/vmtopo/vmtopo/internal/hostprep/seed"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// startPatience is define's default. A guest with much memory takes many minutes to start.
const startPatience = time.Hour

// UpSteps returns the steps that take the host from how it is to the goal, and all that needs a person first.
// It reads nothing. saved is called once the plan holds its devices against other runs.
func UpSteps(f *UpFacts, saved func()) *Steps {
	s := &Steps{Files: string(f.Dir()), Findings: f.findings, Notes: slices.Concat(f.Notes, f.preparation.Notes)}
	checked := fmt.Sprintf("made %s of the host, of which %d could not look",
		termtext.Count(len(f.Checks.IDs()), "check"), len(f.Checks.With(finding.Skip).IDs()))
	s.Steps = []Step{f.planStep(saved), stepOf("check", nil, checked), f.stopStep()}
	if f.Seed != nil {
		s.Steps = append(s.Steps, f.seedStep())
	}
	prepare := func(ctx context.Context) (hostprep.Plan, error) {
		return f.Prepare.Apply(ctx, f.Domain.Layout, f.Preparing, f.Log)
	}
	// The units follow define: installing them has libvirt reload, which could cross with a new definition.
	s.Steps = append(s.Steps,
		s.prepareStep(f.preparation, prepare), f.defineStep(s), f.bootStep(), f.startStep(), f.validateStep())
	return s
}

// planStep is the first change. From then on, other guests are planned around this one.
func (f *UpFacts) planStep(saved func()) Step {
	state := f.State
	state.Domain, state.Request, state.Pending, state.Definition = f.Name, f.Request, !f.IsDefined, ""
	if f.IsDefined {
		state.Definition = guestdir.Digest([]byte(f.Stored))
	}
	var changes change.List
	if state != f.State || !f.holdsFiles {
		changes.Add("keep the guest's files in "+string(f.Dir()), func(context.Context) error {
			return f.Dir().Save(state, f.Files...)
		})
	}
	if f.OutDir != "" && !f.outDirHoldsFiles {
		changes.Add("write the plan's files into "+f.OutDir, func(context.Context) error {
			return atomicfile.WriteAll(f.OutDir, f.Files)
		})
	}
	step := stepOf("plan", changes, plan.Outline(f.host(), f.Domain.Layout)...)
	save := step.take
	step.take = func(ctx context.Context) ([]string, bool, error) {
		defer saved()
		return save(ctx)
	}
	return step
}

func (f *UpFacts) stopStep() Step {
	if f.power != libvirtd.Off && f.mustStart() {
		return stepOf("stop", f.shutDown(f.Validation.Wait))
	}
	step := stepOf("stop", nil)
	if f.mustStart() {
		step.take = func(ctx context.Context) ([]string, bool, error) { return nil, false, f.mustBeOff(ctx) }
	}
	return step
}

func (g Guest) mustBeOff(ctx context.Context) error {
	state, err := g.Daemon.State(ctx, g.Name)
	if err == nil && state != libvirtd.Off {
		err = fmt.Errorf("something else has started %s meanwhile", g.Name)
	}
	return err
}

func (f *UpFacts) defineStep(s *Steps) Step {
	p := f.definition
	if f.Daemon == nil {
		return stepOf("define", change.List{{Text: "store the new domain in libvirt"}})
	}
	if p == nil {
		return stepOf("define", nil)
	}
	s.Findings, s.Notes = append(s.Findings, p.Findings...), append(s.Notes, p.Notes...)
	p.Findings = nil
	step := stepOf("define", p.Changes)
	step.Details = slices.AppendSeq(step.Details, strings.Lines(p.Summary))
	// Even without a change, the plan is no longer pending after this.
	step.take = func(ctx context.Context) (details []string, changed bool, err error) {
		made, err := p.Changes.Run(ctx)
		s.Findings = append(s.Findings, p.Findings...)
		if p.Backup != "" {
			step.Details[0] += " in " + p.Backup
		}
		if changed = len(made) > 0 && p.Definition != define.Unchanged; changed {
			details = step.Details
		}
		if err == nil {
			err = f.noteDefinition(ctx)
		}
		return details, changed, err
	}
	return step
}

func (g Guest) noteDefinition(ctx context.Context) error {
	definition, err := g.Daemon.Definition(ctx, g.Name)
	if err != nil {
		return err
	}
	return g.update(func(s *guestdir.State) { s.Pending, s.Definition = false, guestdir.Digest([]byte(definition)) })
}

// bootStep lets the guest start with the host only once the units and the hook guard that start.
func (f *UpFacts) bootStep() Step {
	changes := f.unitChanges
	if !f.here {
		changes.Add("install the units that prepare the host at every boot, and the libvirt hook", nil)
	}
	if f.Autostart != nil {
		changes = slices.Concat(changes, f.setAutostart(f.autostarts, *f.Autostart))
	}
	return stepOf("boot-unit", changes)
}

func (f *UpFacts) startStep() Step {
	if !f.mustStart() {
		return stepOf("start", nil, "the guest is running")
	}
	start := define.Start(f.Daemon, f.Name, startPatience, f.Log)
	return stepOf("start", change.List{{Text: start.Text, Make: func(ctx context.Context) error {
		if err := f.mustBeOff(ctx); err != nil {
			return err
		}
		if err := f.giveSeedToQEMU(); err != nil {
			return err
		}
		return start.Make(ctx)
	}}})
}

// Validation is how up's last step checks the guest.
type Validation struct {
	// Run returns the files of its report, if it got as far as one, and an error unless the guest passed.
	Run func(context.Context) (report []atomicfile.File, err error)
	// Flags are those that the user gave. With other ones, a guest that has passed is validated again.
	Flags []string
	Wait  time.Duration // for the guest to boot, or to shut down

	BySSH, Benchmarks bool
	Installs          bool // it changes the guest
}

// validateStep runs once for each start of the guest: a benchmark would disturb the jobs of one that is in use.
func (f *UpFacts) validateStep() Step {
	page := f.Dir().Path("report.html")
	if f.run != "" && f.run == f.State.Validated && !f.mustStart() {
		return stepOf("validate", nil,
			"the guest has passed since its start, as "+page+" shows; 'vmtopo validate' looks again")
	}
	text := "check the guest, without a benchmark"
	if f.Validation.Benchmarks {
		text = "check the guest, and benchmark it"
	}
	step := stepOf("validate", change.List{{Text: text}})
	step.onlyLooks = !f.Validation.Installs
	step.take = func(ctx context.Context) ([]string, bool, error) {
		// The start of a run that was killed carries on in libvirt.
		started := func(s libvirtd.State) bool { return s != libvirtd.Starting }
		if err := f.await(ctx, startPatience, started); err != nil {
			return nil, false, err
		}
		run := f.presentRun(f.Validation.Flags)
		report, err := f.Validation.Run(ctx)
		if report == nil {
			return []string{text}, true, err
		}
		if err != nil {
			run = ""
		}
		err = errors.Join(err, f.update(func(s *guestdir.State) { s.Validated = run }, report...))
		return []string{text, "keep the report in " + page}, true, err
	}
	return step
}

// presentRun names the guest's present start together with validate's flags, or gives "" if it is not known.
// libvirt's domain ids will not do, since a daemon that restarts counts anew.
func (g Guest) presentRun(flags []string) string {
	started, err := os.Stat(g.pidFile())
	if err != nil {
		return ""
	}
	return guestdir.Digest(fmt.Append(nil, started.ModTime().UnixNano(), "\x00", strings.Join(flags, "\x00")))
}

// The seed's files in the guest's folder. The digest of its inputs is secret too: they may hold a short password.
const (
	seedImage  = "seed.iso"
	seedDigest = "seed.digest"
)

// SeedPath is where the guest's cloud-init seed lies, if it has one.
func (g Guest) SeedPath() string { return g.Dir().Path(seedImage) }

func digestFile(s seed.Seed) atomicfile.File {
	return atomicfile.File{Name: seedDigest, Data: []byte(s.Digest() + "\n"), Mode: 0o600}
}

func (g Guest) hasSeed(s seed.Seed) bool {
	_, missing := os.Stat(g.SeedPath())
	return missing == nil && g.Dir().Holds([]atomicfile.File{digestFile(s)})
}

// seedStep keeps a seed whose inputs are the same, so that cloud-init does not set the guest up again.
func (f *UpFacts) seedStep() Step {
	var changes change.List
	if f.seedIsStale {
		changes.Add("write the cloud-init seed "+f.SeedPath()+", with which the guest sets itself up at its next start",
			f.writeSeed)
	}
	return stepOf("seed", changes)
}

func (f *UpFacts) writeSeed(context.Context) error {
	image, err := f.Seed.Image(f.Name, "vmtopo-"+strings.ToLower(rand.Text()))
	if err != nil {
		return err
	}
	// Until the new digest is there, the old one must not vouch for the image.
	if err := os.RemoveAll(f.Dir().Path(seedDigest)); err != nil {
		return err
	}
	files := []atomicfile.File{{Name: seedImage, Data: image, Mode: 0o600}, digestFile(*f.Seed)}
	if err := atomicfile.WriteAll(string(f.Dir()), files); err != nil {
		return err
	}
	return f.giveSeedToQEMU()
}

// giveSeedToQEMU lets QEMU's user, and no other, read the seed, whatever root's umask and libvirt's settings are.
func (f *UpFacts) giveSeedToQEMU() error {
	if f.Security.QEMU == nil || !f.surroundings.Uses(f.SeedPath()) {
		return nil
	}
	const search = 0o011
	guests := string(f.Target.Guests())
	for _, dir := range []string{filepath.Dir(guests), guests, string(f.Dir())} {
		info, err := os.Stat(dir)
		if err == nil {
			err = os.Chmod(dir, info.Mode()|search)
		}
		if err != nil {
			return err
		}
	}
	return os.Chown(f.SeedPath(), int(f.Security.QEMU.UID), -1)
}
