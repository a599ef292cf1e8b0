// Package audit compares any libvirt domain's topology with its host's, before it boots.
package audit

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/nccltopo"
	"github.com/vmtopo/vmtopo/internal/app/remedy"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Run audits a guest that passes devices through.
func Run(h *hostscan.Host, g *guest.Layout) report.Report {
	r := report.Report{
		Subject: g.Name, Findings: slices.Concat(layoutcheck.Predicted(h, g), hostcheck.OfDomain(h, g)), Exhibits: report.Predict(h, g),
	}
	if r.Findings.Failed() {
		r.Conclusion = "A remedy that writes the topology anew keeps the rest of the domain."
	}
	if g.Guessed {
		r.Conclusion += " The domain leaves PCI addresses to libvirt, whose choice is predicted here; auditing it by name, once defined, uses the real ones."
	}
	return r
}

// Open audits the domain in a file, or else the one of that name at uri. Its host
// is from, or by default the domain's own machine.
func Open(ctx context.Context, fileOrName, uri, from string, stdin io.Reader) (report.Report, error) {
	origin, err := find(ctx, fileOrName, uri, from, stdin)
	if err != nil {
		return report.Report{}, err
	}
	g, err := libvirt.Read(origin.XML)
	if err == nil && len(g.Devices) == 0 {
		err = errors.New("it passes no PCI device through, so there is nothing to audit")
	}
	if err != nil {
		return report.Report{}, exit.Inputf("%s: %w", input.Name(fileOrName), err)
	}
	h, err := source.Open(ctx, origin.From, stdin)
	if err != nil {
		return report.Report{}, err
	}
	r := Run(h, g)
	origin.Host, origin.Guest = h, g
	r.Findings = origin.Complete(r.Findings)
	if slices.ContainsFunc(r.Findings, faultsAPath) && nccltopo.Helps(h, g) {
		otherWay := origin.NCCLFile().When("If you cannot redefine the guest")
		r.Conclusion += " " + otherWay.Sentence()
		r.ConclusionCommand = otherWay.Command.String()
	}
	r.Conclusion = strings.TrimSpace(r.Conclusion)
	return r, nil
}

func faultsAPath(f finding.Finding) bool {
	ofPaths := f.ID == finding.PathClass || f.ID == finding.NCCLHop || f.ID == finding.NCCLModel
	return ofPaths && (f.Status == finding.Fail || f.Status == finding.Warn)
}

// find returns the domain's XML and the source of its host.
func find(ctx context.Context, fileOrName, uri, from string, stdin io.Reader) (remedy.Origin, error) {
	if fileOrName == "-" && from == "-" {
		return remedy.Origin{}, exit.Inputf("only one of the domain and --from can read standard input")
	}
	d, err := source.OpenDomain(ctx, fileOrName, uri, stdin)
	if err == nil {
		from, err = d.HostSource(from)
	}
	return remedy.Origin{XML: d.XML, File: d.File, URI: d.URI, From: from}, err
}
