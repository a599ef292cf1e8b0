package app

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/report"
)

// PrepareRequest is one use of prepare. With none of Apply, Revert and Verify it is a preview.
type PrepareRequest struct {
	hostprep.Options
	Domain                string // a file or a name; empty for the domain that Plan gives
	Plan                  PlanRequest
	Apply, Revert, Verify bool
	OutDir                string // for the boot units and the hook
}

// Prepare readies the host for a domain, or previews, verifies or reverts that. For a file it asks no daemon.
// Once it knows the domain, it returns a result with any error.
func Prepare(ctx context.Context, req PrepareRequest, log *progress.Log) (*report.Preparation, error) {
	if err := req.checkFlags(); err != nil {
		return nil, err
	}
	// Beside a domain, --isolate plans nothing. It says how the domain must have been planned.
	onlyIsolates := req.Plan.Isolate == guest.On && slices.Equal(req.Plan.planFlags(), []string{"isolate"})
	mustBeIsolated := req.Domain != "" && onlyIsolates
	if mustBeIsolated {
		req.Plan.Options = settings.Options{}
	}
	m := hostprep.MachineOf(req.Plan.Target)
	if req.Revert {
		return req.revert(ctx, m, log)
	}
	in, domain, err := openDomain(ctx, req.Domain, req.Plan)
	if err != nil {
		return nil, err
	}
	result := report.NewPreparation(domain.Name, hostprep.Plan{}, req.Apply)
	if mustBeIsolated && !domain.Isolated() {
		return result, req.notIsolated(domain.Name)
	}
	if !req.Verify {
		return req.prepare(ctx, m, in.host, domain.Domain, log)
	}
	if refusals := hostprep.Describe(m.Verify(in.host, domain.Layout, req.Options)); len(refusals) > 0 {
		return result, exit.Failedf("the host is not ready for %s:\n%s", domain.Name, strings.Join(refusals, "\n"))
	}
	result.Conclusion = report.MayStart
	return result, nil
}

func (req PrepareRequest) checkFlags() error {
	switch writes := req.OutDir != ""; {
	case req.Revert && (req.Apply || writes):
		return exit.Inputf("--revert goes with neither --apply nor --out-dir; give one")
	case req.Verify && (req.Apply || req.Revert || writes):
		return exit.Inputf("--verify goes with none of --apply, --revert and --out-dir; give one")
	case req.Only != "" && (req.Revert || req.Verify || writes):
		return exit.Inputf("--only goes with none of --revert, --verify and --out-dir; give one")
	case req.Only != "" && req.Only != hostprep.Overrides && req.Only != hostprep.Drivers:
		return exit.Inputf("--only is %q; give %s or %s", req.Only, hostprep.Overrides, hostprep.Drivers)
	}
	return nil
}

func (req PrepareRequest) notIsolated(name string) error {
	path := shellword.Quote(req.Domain)
	if req.Domain == "-" {
		path = "DOMAIN.xml"
	}
	command := fmt.Sprintf("vmtopo generate --base %s --isolate -o %[1]s", path)
	if !input.IsDomainFile(req.Domain) {
		command = fmt.Sprintf("vmtopo up %s --isolate", path)
	}
	if from, _ := req.Plan.Target.Source(); from != "" { // the host has been read from it
		command += " --from " + shellword.Quote(from)
	}
	return exit.Inputf("%s was not planned with --isolate, and check and the hook go by what the domain says; "+
		"first run:\n  %s", name, command)
}

func (req PrepareRequest) revert(
	ctx context.Context, m hostprep.Machine, log *progress.Log,
) (*report.Preparation, error) {
	name, err := domainName(ctx, req.Domain, req.Plan)
	if err != nil {
		return nil, err
	}
	plan, err := m.Revert(ctx, name, log)
	log.Note(plan.Notes...)
	result := report.NewPreparation(name, plan, true)
	switch {
	case err != nil:
	case plan.Prepared:
		result.Conclusion = report.Reverted
	default:
		result.Conclusion = report.NothingToRevert
	}
	return result, err
}

func (req PrepareRequest) prepare(
	ctx context.Context, m hostprep.Machine, h *hostscan.Host, domain *libvirt.Domain, log *progress.Log,
) (result *report.Preparation, err error) {
	var plan hostprep.Plan
	if req.Apply {
		plan, err = m.Apply(ctx, domain.Layout, req.Options, log)
	} else {
		plan, err = m.Preview(h, domain.Layout, req.Options)
	}
	err = cmp.Or(err, plan.Err())
	log.Note(plan.Notes...)
	result = report.NewPreparation(domain.Name, plan, req.Apply)
	if plan.Incomplete {
		result.Conclusion = report.MoreToChange
	} else if err == nil && len(plan.Changes) == 0 {
		result.Conclusion = report.NothingToChange
	}
	if req.Only == "" {
		result.Findings = hostcheck.BeyondPrepare(h, domain.Layout)
	}
	if err == nil && req.OutDir != "" {
		result.InstallCommands, err = req.writeBootFiles(h, domain)
	}
	return result, err
}

func (req PrepareRequest) writeBootFiles(h *hostscan.Host, domain *libvirt.Domain) (commands string, err error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	boot := bootunit.System(req.Plan.Target.Path("/")).BootFor(program, h, domain, req.AllowSharedSwitch)
	files, err := boot.Files()
	if err != nil {
		return "", err
	}
	if err := atomicfile.WriteAll(req.OutDir, files); err != nil {
		return "", err
	}
	return boot.InstallCommands(req.OutDir), nil
}
