package report

import (
	"bytes"
	"cmp"
	"html/template"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/render"
	"github.com/vmtopo/vmtopo/templates"
)

// page is what templates/report.html shows.
type page struct {
	Report
	Heading, Tally, Closing string

	Overview     overview
	Runs         []run
	Trees, Plots []figure
	Paths        paths
}

// figure holds the only markup that the template does not escape. Package svg has escaped it.
type figure struct {
	Title string
	SVG   template.HTML
	Notes []string
}

func figureOf(title, svg string, notes ...string) figure {
	notes = list.Without(list.Map(notes, termtext.Line), []string{""})
	return figure{termtext.Line(title), template.HTML(svg), notes}
}

func (r Report) html() ([]byte, error) {
	t, err := template.ParseFS(templates.Files, "report.html")
	if err != nil {
		return nil, err
	}
	e := r.Exhibits
	p := page{
		Report: r, Heading: cmp.Or(r.Title, r.Subject), Tally: r.tally(), Closing: r.closing(), Overview: r.overview(),
		Runs:  runsOf(r.Findings.With(finding.Fail, finding.Warn, finding.Skip, finding.Pass)),
		Trees: e.trees(), Paths: pathsOf(e.Switches, e.matrices()),
	}
	for _, chart := range e.Charts {
		p.Plots = append(p.Plots, figureOf(chart.Title, chart.draw()))
	}
	for _, plot := range e.Plots {
		if picture := plot.draw(); picture != "" {
			p.Plots = append(p.Plots, figureOf(plot.Title, picture))
		}
	}
	var b bytes.Buffer
	err = t.Execute(&b, p)
	return b.Bytes(), err
}

// Shown are the findings that the page does not fold away, so that a check that fails for every pair buries no other.
func (r run) Shown() finding.List { return r.Findings[:min(8, len(r.Findings))] }

// Folded are the rest.
func (r run) Folded() finding.List { return r.Findings[len(r.Shown()):] }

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
		notes := append([]string{e.Host.Comment}, render.Gaps(e.Host)...)
		return []figure{figureOf("Host", host, notes...), figureOf(e.guestTitle(), guest)}
	case e.Host != nil && len(e.Host.Devices) > 0:
		return []figure{figureOf("Host", render.Picture(e.Host))}
	}
	return nil
}
