package hostprep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Request is one use of the command. With none of Apply, Revert and Verify it is a preview.
type Request struct {
	Options
	Domain                string // a file or a name; empty for the domain that Plan gives
	Plan                  planning.Request
	Apply, Revert, Verify bool
	OutDir                string // for the boot unit and its hook

	// Remaining shows the findings that only the operator can fix.
	Remaining func(finding.List) error
}

// ThisMachine is the host that vmtopo runs on.
var ThisMachine = Machine{
	Kernel: Live{Root: "/", StateDir: StateDir, Limit: 2 * time.Minute, Grace: 5 * time.Second},
	Store:  Dir(StateDir),
	AsRoot: os.Geteuid() == 0,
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
	if err := ThisMachine.MayChange(from); err != nil {
		return err
	}
	return ThisMachine.Revert(ctx, name, req.Options)
}

func (req Request) verify(in *planning.Inputs, g *guest.Layout) error {
	if in.From != "" {
		return Verify(in.Host, g, nil, req.Options)
	}
	return Verify(in.Host, g, new(holders.Read(ThisMachine.Kernel.Tree())), req.Options)
}

func (req Request) applyOrPreview(ctx context.Context, in *planning.Inputs, g *guest.Layout) error {
	switch {
	case req.Apply:
		if err := ThisMachine.MayChange(in.From); err != nil {
			return err
		}
		return ThisMachine.Apply(ctx, g, req.Options)
	case in.From != "":
		return Preview(in.Host, g, nil, req.Options)
	}
	return Preview(in.Host, g, &ThisMachine, req.Options)
}

// MayChange fails unless this process can change the host that from names.
func (m Machine) MayChange(from string) error {
	if from != "" {
		return exit.Inputf("only this machine can be changed, and --from or --connect names another; run this on that host")
	}
	if !m.AsRoot {
		return errors.New("changing the host takes root")
	}
	return nil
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
