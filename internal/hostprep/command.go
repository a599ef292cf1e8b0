package hostprep

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Request is one use of the command. With none of Apply, Revert and Verify it is a preview.
type Request struct {
	Options
	Results, Notes        io.Writer
	Outcome               *Outcome
	Domain                string // a file or a name; empty for the domain that Plan gives
	Plan                  planning.Request
	Apply, Revert, Verify bool
	OutDir                string // for the boot unit and its hook

	// Remaining shows the findings that only the operator can fix.
	Remaining func(finding.List) error
}

// Outcome is what a run did, or in a preview would do.
type Outcome struct {
	report.Header
	Domain     string       `json:"domain"`
	Applied    bool         `json:"applied"`
	Changed    bool         `json:"changed"`
	Incomplete bool         `json:"incomplete,omitempty"`
	Changes    []Entry      `json:"changes"`
	Notes      []string     `json:"notes,omitempty"`
	Refusals   []string     `json:"refusals,omitempty"`
	Findings   finding.List `json:"findings,omitempty"`
}

func (req Request) show(p Plan, err error) error {
	o := req.Outcome
	o.Changes, o.Notes, o.Incomplete = append(o.Changes, p.Entries...), p.Notes, p.Incomplete
	o.Refusals = Describe(p.Refusals)
	for _, e := range p.Entries {
		fmt.Fprintln(req.Results, e)
		o.Changed = o.Changed || e.Action != Kept && (o.Applied || p.Err() == nil)
	}
	progress.To(req.Notes).Note(p.Notes...)
	err = cmp.Or(err, p.Err())
	switch {
	case p.Incomplete && !o.Applied:
		fmt.Fprintln(req.Results, o.Domain+": there may be more to change than this source shows")
	case err != nil:
	case req.Revert && p.Prepared:
		fmt.Fprintln(req.Results, o.Domain+": reverted")
	case req.Revert:
		fmt.Fprintln(req.Results, o.Domain+": nothing to revert")
	case len(p.Entries) == 0:
		fmt.Fprintln(req.Results, o.Domain+": nothing to change")
	}
	return err
}

// Run carries out a request on this machine, or on the saved scan that it names.
// Once it knows the domain, it returns an outcome with any error.
func Run(ctx context.Context, req Request) (*Outcome, error) {
	req.Outcome = &Outcome{Header: report.HeaderFor("prepare"), Applied: req.Apply || req.Revert, Changes: []Entry{}}
	err := req.run(ctx)
	if req.Outcome.Domain == "" {
		return nil, err
	}
	return req.Outcome, err
}

func (req Request) run(ctx context.Context) error {
	if req.Revert && (req.Apply || req.OutDir != "") {
		return exit.Inputf("--revert goes with neither --apply nor --out-dir; give one")
	}
	if req.Verify && (req.Apply || req.Revert || req.OutDir != "") {
		return exit.Inputf("--verify goes with none of --apply, --revert and --out-dir; give one")
	}
	if req.Only != "" && (req.Revert || req.Verify || req.OutDir != "") {
		return exit.Inputf("--only goes with none of --revert, --verify and --out-dir; give one")
	}
	if req.Only != "" && req.Only != Overrides && req.Only != Drivers {
		return exit.Inputf("--only is %q; give %s or %s", req.Only, Overrides, Drivers)
	}
	// Beside a domain, --isolate plans nothing. It says how the domain must have been planned.
	mustBeIsolated := req.Domain != "" && slices.Equal(req.Plan.Flags["isolate"], []string{"true"})
	if mustBeIsolated {
		req.Plan.Flags = maps.Clone(req.Plan.Flags)
		delete(req.Plan.Flags, "isolate")
	}
	if req.Revert {
		return req.revert(ctx)
	}
	in, domain, err := planning.OpenDomain(ctx, req.Domain, req.Plan)
	if err != nil {
		return err
	}
	req.Outcome.Domain = domain.Name
	if mustBeIsolated && !domain.Isolated() {
		return req.notIsolated(domain.Name, in.From)
	}
	if req.Verify {
		return req.verify(in, domain.Layout)
	}
	failure := req.applyOrPreview(ctx, in, domain.Layout)
	if req.Only != "" {
		return failure
	}
	req.Outcome.Findings = hostcheck.BeyondPrepare(in.Host, domain.Layout)
	if err := req.Remaining(req.Outcome.Findings); err != nil {
		return err
	}
	if failure != nil || req.OutDir == "" {
		return failure
	}
	return req.writeBootUnit(in.Host, domain.Domain)
}

func (req Request) notIsolated(name, from string) error {
	path := shellword.Quote(req.Domain)
	if req.Domain == "-" {
		path = "DOMAIN.xml"
	}
	command := fmt.Sprintf("vmtopo generate --base %s --isolate -o %[1]s", path)
	if !source.IsDomainFile(req.Domain) {
		command = fmt.Sprintf("vmtopo up %s --isolate", path)
	}
	if from != "" {
		command += " --from " + shellword.Quote(from)
	}
	return exit.Inputf("%s was not planned with --isolate, and check and the hook go by what the domain says; first run:\n  %s", name, command)
}

func (req Request) revert(ctx context.Context) error {
	name, from, err := planning.Identify(req.Domain, req.Plan)
	if err != nil {
		return err
	}
	req.Outcome.Domain = name
	m := MachineOf(&machine.Target{From: from})
	if err := m.MayChange(); err != nil {
		return err
	}
	return req.show(m.Revert(ctx, name, progress.To(req.Notes)))
}

func (req Request) verify(in *planning.Inputs, g *guest.Layout) error {
	if refusals := MachineOf(&machine.Target{From: in.From}).Verify(in.Host, g, req.Options); len(refusals) > 0 {
		return exit.Failedf("the host is not ready for %s:\n%s", g.Name, strings.Join(Describe(refusals), "\n"))
	}
	fmt.Fprintln(req.Results, g.Name+": may start")
	return nil
}

func (req Request) applyOrPreview(ctx context.Context, in *planning.Inputs, g *guest.Layout) error {
	m := MachineOf(&machine.Target{From: in.From})
	if !req.Apply {
		return req.show(m.Preview(in.Host, g, req.Options))
	}
	if err := m.MayChange(); err != nil {
		return err
	}
	return req.show(m.Apply(ctx, g, req.Options, progress.To(req.Notes)))
}

func (req Request) writeBootUnit(h *hostscan.Host, domain *libvirt.Domain) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	boot := bootunit.System("/").BootFor(program, h, domain, req.AllowSharedSwitch)
	files, err := boot.Files()
	if err != nil {
		return err
	}
	if err := atomicfile.WriteAll(req.OutDir, files); err != nil {
		return err
	}
	fmt.Fprintf(req.Notes, "To ready the host at every boot, run as root:\n\n%s", boot.InstallCommands(req.OutDir))
	return nil
}
