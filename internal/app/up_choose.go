package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
	"github.com/vmtopo/vmtopo/internal/hostprep/lifecycle"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// choose reads the host and its tenants, decides what the guest is to be, and checks the host for that.
// It returns the notes of a new plan.
func (req UpRequest) choose(ctx context.Context, f *lifecycle.UpFacts) (notes []string, err error) {
	in, err := gatherHost(ctx, req.Plan)
	if err != nil {
		return nil, err
	}
	asked, err := requestDigest(in.PlanRequest, f.Domain)
	if err := cmp.Or(exit.Input(in.problems), err, readPresent(ctx, in, f)); err != nil {
		return nil, err
	}
	current, madeFrom, err := currentDomain(f)
	if err != nil {
		return nil, err
	}
	isFile := f.Domain.File != ""
	if current.Domain == nil && req.Domain != "" && !isFile {
		return nil, noSuchGuest(ctx, f.Guest)
	}
	// A guest that is sound and was made from these very settings stays as
	// it is, whatever other tenants or a newer planner would now make of them.
	keeps := current.Domain != nil && (asked == "" || asked == madeFrom)
	f.Request = asked
	if keeps {
		f.Request = madeFrom
	}
	var refusal error
	switch {
	case isFile:
		f.IsDefined, err = keeps && !f.State.Pending, f.Domain.Passing()
	case keeps && isSound(current, f):
		f.Domain, f.IsDefined = current, !f.State.Pending
	default:
		req.planOn(in, current, f)
		// The draft lets check name the host's faults together with all else that needs a person.
		var planned *libvirt.Domain
		if planned, refusal = in.plan(); refusal != nil {
			planned, err = in.draft()
		}
		if err == nil {
			f.Domain = machine.Domain{Domain: planned}
			notes = slices.Concat(in.notes, planned.Notes.Texts(remark.ShortOfPages)) // prepare reserves them
		}
	}
	if err != nil {
		return nil, err
	}
	if f.Daemon == nil {
		notes = slices.Insert(notes, 0,
			"without --connect, --from asks no daemon: these are the steps for a host that has no guests yet")
	}
	f.Checks = checksForUp(ctx, f, refusal)
	files, err := in.files(f.Domain.Domain)
	// A hand-written domain carries no files, and any may hold a password.
	f.Files = list.Filter(files, func(file atomicfile.File) bool { return file.Data != nil })
	f.Files[0].Mode = 0o600
	return notes, err
}

// readPresent fails for a tenant that it cannot know of, unlike gather.
func readPresent(ctx context.Context, in *planInputs, f *lifecycle.UpFacts) (err error) {
	f.Ledger = in.ledger
	if f.Daemon == nil {
		return nil
	}
	if f.Facts, err = define.Look(ctx, f.Daemon, f.Name); err != nil {
		return err
	}
	if f.Exists() {
		f.Base = machine.ParseDomain([]byte(f.Stored))
	}
	if err := in.askDaemon(ctx); err != nil {
		return err
	}
	f.Ledger = in.ledger
	if err := f.Ledger.NoPlans; err != nil && !errors.Is(err, machine.ErrElsewhere) {
		return err
	}
	if f.Security, err = f.Daemon.Security(ctx); err != nil || !f.Target.IsHere() {
		return err
	}
	f.State, err = f.Dir().State()
	return err
}

// currentDomain returns the domain that the guest has, or that an earlier run was about to give it, with the digest
// of the settings that it was made from. It is the zero Domain for a new guest.
func currentDomain(f *lifecycle.UpFacts) (current machine.Domain, madeFrom string, err error) {
	asUpLeftIt := f.Exists() && f.State.Definition == guestdir.Digest([]byte(f.Stored))
	if !f.State.Pending && !asUpLeftIt {
		return f.Base, "", nil
	}
	saved, err := f.Dir().DomainXML()
	if err != nil {
		const text = "%w\nif that file is lost, delete %s, and up looks at the guest afresh"
		return current, "", fmt.Errorf(text, err, f.Dir().Path("up.json"))
	}
	return machine.ParseDomain(saved), f.State.Request, nil
}

// isSound reports whether a domain that the guest has already needs no new plan.
func isSound(domain machine.Domain, f *lifecycle.UpFacts) bool {
	h := f.Ledger.Host
	switch {
	case domain.Passing() != nil:
		return false
	case f.Security.AppArmor && !f.Existing.Running && hostcheck.MemfdDenied(h, domain.Layout):
		return false
	case f.Seed != nil && !domain.Surroundings("").Uses(f.SeedPath()):
		return false
	}
	return !auditFindings(h, domain.Layout).Failed()
}

func noSuchGuest(ctx context.Context, g lifecycle.Guest) error {
	_, err := g.Daemon.Domain(ctx, g.Name)
	if err == nil {
		return exit.Inputf("%s is a UUID; give the domain's name", g.Name)
	}
	return fmt.Errorf("%w\nfor a new guest, give its name with --name", err)
}

// planOn gives the spec the guest's name, its seed, and without --base the guest itself as the base.
func (req UpRequest) planOn(in *planInputs, current machine.Domain, f *lifecycle.UpFacts) {
	if f.Seed != nil {
		in.Seed = f.SeedPath()
	}
	if !f.Exists() && req.Domain != "" {
		in.Base = current.XML // a plan that was never defined
	}
	if !f.Exists() || in.Base != nil {
		in.Name = f.Name
		return
	}
	// The guest keeps its name, even one that --name would refuse.
	in.Base = f.Base.XML
	// The same flags may have made that domain.
	in.SecureBoot = in.SecureBoot && !f.Base.HasSecureBoot()
	// Left to itself, generate would add every free GPU to a hand-written guest.
	handWritten := f.Base.Record == nil && len(f.Base.Devices) > 0
	if handWritten && len(in.Devices) == 0 && in.GPUs == 0 {
		in.Devices = []string{"base"}
	}
}

// checksForUp checks the host. refusal is why the domain is only a draft, or nil.
func checksForUp(ctx context.Context, f *lifecycle.UpFacts, refusal error) finding.List {
	h, domain := f.Ledger.Host, f.Domain
	checks := checkHost(ctx, f.Target, f.Ledger, domain.Layout)
	if domain.File != "" {
		// validate would fail for these, after all the changes.
		made := checks.IDs()
		checks = append(checks, list.Filter(auditFindings(h, domain.Layout), func(a finding.Finding) bool {
			return !slices.Contains(made, a.ID)
		})...)
	}
	if f.Daemon != nil {
		domain.URI = f.Daemon.URI()
	}
	if domain.File != "" || f.IsDefined {
		checks = remedy.For(f.Target, h, domain).Complete(checks)
	}
	needsPerson := func(c finding.Finding) bool { return c.Status == finding.Fail && c.Remedy.By != finding.Prepare }
	if refusal != nil && !slices.ContainsFunc(checks, needsPerson) {
		checks = append(checks, finding.UpPlan.Refusal("the plan", refusal.Error(), finding.Remedy{}))
	}
	return checks
}
