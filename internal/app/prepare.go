package app

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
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
	m := hostprep.MachineOf(req.Plan.Target)
	if req.Revert {
		return req.revert(ctx, m, log)
	}
	in, domain, err := openDomain(ctx, req.Domain, req.Plan)
	if err != nil {
		return nil, err
	}
	if !req.Verify {
		return req.prepare(ctx, m, in.host, domain.Domain, log)
	}
	result := report.NewPreparation(domain.Name, hostprep.Plan{}, false)
	if refusals := hostprep.Describe(m.Verify(in.host, domain.Layout, req.Options)); len(refusals) > 0 {
		return result, exit.Failedf("the host is not ready for %s:\n%s", domain.Name, strings.Join(refusals, "\n"))
	}
	result.Conclusion = "may start"
	return result, nil
}

func (req PrepareRequest) checkFlags() error {
	switch writes := req.OutDir != ""; {
	case req.Revert && req.Verify, (req.Revert || req.Verify) && (req.Apply || writes || req.Only != ""):
		return exit.Inputf("--revert and --verify go with none of --apply, --out-dir, --only and each other; give one")
	case req.Only != "" && writes:
		return exit.Inputf("--only does not go with --out-dir; give one")
	case req.Only != "" && req.Only != hostprep.Overrides && req.Only != hostprep.Drivers:
		return exit.Inputf("--only is %q; give %s or %s", req.Only, hostprep.Overrides, hostprep.Drivers)
	}
	return nil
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
		result.Conclusion = "reverted"
	default:
		result.Conclusion = "nothing to revert"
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
		result.Conclusion = "there may be more to change than this source shows"
	} else if err == nil && len(plan.Entries) == 0 {
		result.Conclusion = "nothing to change"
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
	if err == nil {
		err = atomicfile.WriteAll(req.OutDir, files)
	}
	if err != nil {
		return "", err
	}
	return boot.InstallCommands(req.OutDir), nil
}
