// Package audit compares any libvirt domain's topology with its host's, before it boots.
package audit

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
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
