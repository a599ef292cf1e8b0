package report

import (
	"bytes"
	"cmp"
	"html/template"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/render"
	"github.com/vmtopo/vmtopo/templates"
)

// page is what templates/report.html shows.
type page struct {
	Command, Subject, Tally, Closing string

	Overview        overview
	Failed, Verbose bool
	Findings        []findingRun
	Trees, Plots    []figure
	Matched         bool // the guest's devices bear the host's names
	Paths           paths
}

// figure holds the only markup that the template does not escape. Package svg has escaped it.
type figure struct {
	Title string
	SVG   template.HTML
	Notes []string
}

// findingRun is neighbouring findings of one check, status and remedy, which the page states once.
type findingRun struct {
	ID     finding.ID
	Status finding.Status
	Remedy string
	// Rest is folded away, so that a check that fails for every pair does not bury the others.
	First, Rest finding.List
}

func (r Report) html() ([]byte, error) {
	t, err := template.ParseFS(templates.Files, "report.html")
	if err != nil {
		return nil, err
	}
	e := r.Exhibits
	p := page{
		Command: r.Command, Subject: cmp.Or(r.Title, r.Subject), Tally: r.tally(), Closing: r.closing(), Failed: r.Findings.Failed(),
		Overview: r.overview(), Verbose: r.Verbose,
		Findings: runsOf(r.Findings), Trees: e.trees(), Matched: len(e.Passed) > 0, Paths: pathsOf(e.Switches, e.matrices()),
	}
	for _, chart := range e.Charts {
		p.Plots = append(p.Plots, figure{Title: termtext.Line(chart.Title), SVG: template.HTML(chart.draw())})
	}
	for _, plot := range e.Plots {
		if picture := plot.draw(); picture != "" {
			p.Plots = append(p.Plots, figure{Title: termtext.Line(plot.Title), SVG: template.HTML(picture)})
		}
	}
	var b bytes.Buffer
	err = t.Execute(&b, p)
	return b.Bytes(), err
}

// runsOf puts failures first, then warnings, skips and passes.
func runsOf(findings finding.List) []findingRun {
	const shown = 8
	var runs []findingRun
	for _, f := range slices.Concat(findings.With(finding.Fail), findings.With(finding.Warn), findings.With(finding.Skip), findings.With(finding.Pass)) {
		if f.Status == finding.Pass {
			f.Remedy = finding.Remedy{}
		}
		if f.Status == finding.Pass || f.Status == finding.Skip {
			f.Expected = ""
		}
		if n := len(runs) - 1; n < 0 || runs[n].ID != f.ID || runs[n].Status != f.Status || runs[n].Remedy != f.Remedy.String() {
			runs = append(runs, findingRun{ID: f.ID, Status: f.Status, Remedy: f.Remedy.String()})
		}
		if run := &runs[len(runs)-1]; len(run.First) < shown {
			run.First = append(run.First, f)
		} else {
			run.Rest = append(run.Rest, f)
		}
	}
	return runs
}

func (e Exhibits) guestTitle() string {
	if e.GuestOrigin == "" {
		return "Guest"
	}
	return "Guest, " + e.GuestOrigin
}

func (e Exhibits) trees() []figure {
	switch {
	case e.Host != nil && e.Guest != nil:
		host, guest := render.Pictures(e.Host, e.Guest, e.Passed)
		return []figure{{"Host", template.HTML(host), notesOn(e.Host)}, {Title: e.guestTitle(), SVG: template.HTML(guest)}}
	case e.Host != nil && len(e.Host.Devices) > 0:
		return []figure{{Title: "Host", SVG: template.HTML(render.Picture(e.Host))}}
	}
	return nil
}

func notesOn(h *hostscan.Host) (notes []string) {
	for _, note := range append([]string{h.Comment}, render.Gaps(h)...) {
		if note != "" {
			notes = append(notes, termtext.Line(note))
		}
	}
	return notes
}
