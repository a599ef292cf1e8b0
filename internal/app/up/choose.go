package up

import (
	"context"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/app/audit"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// chooseDomain decides what the guest is to be. A guest that is sound and was made from these very
// settings stays as it is, whatever other tenants or a newer planner would now make of them.
func (a *ascent) chooseDomain(ctx context.Context) error {
	a.outcome.Domain, a.dir = a.guest.name, a.machine.guests().Of(a.guest.name)
	asked, err := a.settings()
	if err != nil {
		return err
	}
	current, err := a.readCurrent(ctx)
	if err != nil {
		return err
	}
	if current == nil && a.Domain != "" && a.file.XML == nil {
		return a.noSuchGuest(ctx)
	}
	a.request = asked
	if current != nil && (asked == "" || asked == a.state.Request) {
		a.request = a.state.Request
		domain, err := planning.ReadDomain(current)
		if err == nil && (a.file.XML != nil || a.willDo(domain)) {
			a.domain, a.toDefine = domain, a.state.Pending
			return nil
		}
	}
	a.toDefine = true
	if a.file.XML != nil {
		a.domain, err = planning.ReadDomain(a.file.XML)
		return err
	}
	if a.Domain != "" && a.defined == nil {
		a.in.Base = current // a plan that was never defined
	}
	return a.generate()
}

// willDo reports whether a domain that the guest has already needs no new plan.
func (a *ascent) willDo(domain *libvirt.Domain) bool {
	running := a.defined != nil && a.defined.Running
	if a.security.AppArmor && !running && hostcheck.MemfdDenied(a.in.Host, domain.Layout) {
		return false
	}
	surroundings, _ := libvirt.SurroundingsOf(domain.XML, "") // it has been parsed once
	if a.seed != nil && !surroundings.Uses(a.seedPath()) {
		return false
	}
	return !audit.Run(a.in.Host, domain.Layout).Findings.Failed()
}

// readCurrent returns the domain that the guest has, or that an earlier run was about to give it; nil for neither.
func (a *ascent) readCurrent(ctx context.Context) ([]byte, error) {
	client := a.guest.client
	if client == nil {
		return nil, nil
	}
	domains, err := client.Domains(ctx)
	if err != nil {
		return nil, err
	}
	if a.security, err = client.Security(ctx); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(domains, func(d libvirtd.Domain) bool { return d.Name == a.guest.name }); i >= 0 {
		a.defined = &domains[i]
		definition, err := client.Definition(ctx, a.guest.name)
		if err != nil {
			return nil, err
		}
		a.Plan.DefaultBase = []byte(definition)
	}
	a.plansOnItself = a.defined != nil && a.in.Base == nil
	if err := a.in.Refresh(ctx, client, a.Plan); err != nil {
		return nil, err
	}
	if a.here() {
		if a.state, err = a.dir.State(); err != nil {
			return nil, err
		}
	}
	if a.state.Pending || a.defined != nil && a.state.Definition == guestdir.Digest(a.Plan.DefaultBase) {
		saved, err := a.dir.DomainXML()
		if err != nil {
			return nil, fmt.Errorf("%w\nif that file is lost, delete %s, and up looks at the guest afresh", err, a.dir.Path("up.json"))
		}
		return saved, nil
	}
	// Someone else has defined the guest, or changed it since.
	a.state.Request = ""
	return a.Plan.DefaultBase, nil
}

func (a *ascent) noSuchGuest(ctx context.Context) error {
	_, err := a.guest.client.Domain(ctx, a.Domain)
	if err == nil {
		return exit.Inputf("%s is a UUID; give the domain's name", a.Domain)
	}
	return fmt.Errorf("%w\nfor a new guest, give its name with --name", err)
}

func (a *ascent) generate() (err error) {
	in := a.in
	if !a.plansOnItself { // a guest keeps its name, even one that --name would refuse
		in.Name = a.guest.name
	}
	if a.seed != nil {
		in.Seed = a.seedPath()
	}
	if a.plansOnItself && len(in.Devices) == 0 && in.GPUs == 0 {
		// Left to itself, generate would add every free GPU to a hand-written guest.
		own, _ := libvirt.Read(in.Base) // the planner reports what is wrong with it
		if own.Record == nil && len(own.Devices) > 0 {
			in.Devices = []string{"base"}
		}
	}
	// The draft lets check name the host's faults together with all else that needs a person.
	if a.domain, a.unfit = in.Plan(); a.unfit != nil {
		a.domain, err = in.Draft()
	}
	if err == nil {
		a.outcome.note(in.Notes...)
		a.outcome.note(a.domain.Notes.Texts(remark.ShortOfPages)...) // the prepare step reserves them
	}
	return err
}

// settings digests the file, or all that was said about the plan. It gives "" where nothing was but the name.
func (a *ascent) settings() (string, error) {
	if a.file.XML != nil {
		return guestdir.Digest(a.file.XML), nil
	}
	if !slices.ContainsFunc(a.Plan.Settings(), func(flag string) bool { return flag != "name" }) {
		return "", nil
	}
	return digestOf(a.in.Spec)
}
