package app

import (
	"context"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/plan/ncclmap"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Audit compares the topology of the domain in a file, or of a name, with its host's.
func Audit(ctx context.Context, t *machine.Target, fileOrName string) (report.Report, error) {
	domain, err := t.Domain(ctx, fileOrName)
	if err != nil {
		return report.Report{}, err
	}
	if err := domain.Passing(); err != nil {
		return report.Report{}, err
	}
	h, err := t.Host(ctx)
	if err != nil {
		return report.Report{}, err
	}
	r, origin := AuditLayout(h, domain.Layout), remedy.For(t, h, domain)
	r.Findings = origin.Complete(r.Findings)
	if slices.ContainsFunc(r.Findings, faultsAPath) && ncclmap.Helps(h, domain.Layout) {
		otherWay := origin.NCCLFile().When("If you cannot redefine the guest")
		r.Conclusion += " " + otherWay.Sentence()
		r.ConclusionCommand = otherWay.Command.String()
	}
	r.Conclusion = strings.TrimSpace(r.Conclusion)
	return r, nil
}

// AuditLayout is [Audit] for a guest that has been read. The remedies still lack the user's file names.
func AuditLayout(h *hostscan.Host, g *guest.Layout) report.Report {
	r := report.Report{Subject: g.Name, Findings: auditFindings(h, g), Exhibits: report.Predict(h, g)}
	if r.Findings.Failed() {
		r.Conclusion = "A remedy that writes the topology anew keeps the rest of the domain."
	}
	if g.Guessed {
		r.Conclusion += " The domain leaves PCI addresses to libvirt, whose choice is predicted here; " +
			"auditing it by name, once defined, uses the real ones."
	}
	return r
}

func auditFindings(h *hostscan.Host, g *guest.Layout) finding.List {
	return slices.Concat(layoutcheck.Predicted(h, g), hostcheck.OfDomain(h, g))
}

func faultsAPath(f finding.Finding) bool {
	ofPaths := f.ID == finding.PathClass || f.ID == finding.NCCLHop || f.ID == finding.NCCLModel
	return ofPaths && (f.Status == finding.Fail || f.Status == finding.Warn)
}
