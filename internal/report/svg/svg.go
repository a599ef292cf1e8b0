// Package svg draws pictures that are valid both as files and inside an HTML page.
// They have no style sheet, script or link, and whatever is drawn as text stays text.
package svg

import (
	"fmt"
	"html"
	"strings"

	"golang.org/x/text/width"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// The colours that all pictures share.
const (
	Ink   = "#1f2328"
	Muted = "#59636e"
	Rule  = "#d1d9e0"
	Paper = "#ffffff"
)

// Point is in pixels from the top left.
type Point struct{ X, Y float64 }

// Style is the look of a shape. Without a Fill it is hollow.
type Style struct {
	Fill, Stroke string
	Width        float64 // of the stroke; 0 for one pixel
	Dashes       string  // as in stroke-dasharray
}

func (s Style) attributes() string {
	a := attribute("fill", s.Fill) + attribute("stroke", s.Stroke) + attribute("stroke-dasharray", s.Dashes)
	if s.Width > 0 {
		a += fmt.Sprintf(` stroke-width="%g"`, s.Width)
	}
	return a
}

// Anchor is the part of a text that sits at its position.
type Anchor string

// The anchors other than the start.
const (
	Middle Anchor = "middle"
	End    Anchor = "end"
)

// Font is the look of a text. Every font is monospaced, so that Width holds without the reader's font files.
type Font struct {
	Size   float64
	Colour string
	Bold   bool
	Anchor Anchor
}

// Width is the room that text takes.
func (f Font) Width(text string) float64 {
	const advance = 0.61 // of the size; the usual monospaced fonts have 0.55 to 0.602
	columns := 0
	for _, r := range termtext.Line(text) {
		columns++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
	}
	return float64(columns) * f.Size * advance
}

// Wrap breaks text into lines no wider than room, between words where it can.
func (f Font) Wrap(text string, room float64) []string {
	var lines []string
	var line []rune
	for _, r := range termtext.Line(text) {
		line = append(line, r)
		if f.Width(string(line)) <= room {
			continue
		}
		full := string(line)
		cut := strings.LastIndex(full, " ")
		if cut <= 0 {
			cut = len(full) - len(string(r))
		}
		lines, line = append(lines, full[:cut]), []rune(strings.TrimPrefix(full[cut:], " "))
	}
	if len(line) > 0 {
		lines = append(lines, string(line))
	}
	return lines
}

// Canvas collects shapes. Later ones cover earlier ones.
type Canvas struct{ body strings.Builder }

// Text draws one line, with its baseline at the point.
func (c *Canvas) Text(at Point, f Font, text string) {
	a := attribute("fill", f.Colour) + attribute("text-anchor", string(f.Anchor))
	if f.Bold {
		a += ` font-weight="bold"`
	}
	fmt.Fprintf(&c.body, `<text x="%.0f" y="%.0f" font-size="%g"%s>%s</text>`+"\n",
		at.X, at.Y, f.Size, a, escape(text))
}

// Box draws a rectangle with rounded corners.
func (c *Canvas) Box(at Point, w, h float64, s Style) {
	fmt.Fprintf(&c.body, `<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" rx="4"%s/>`+"\n",
		at.X, at.Y, w, h, s.attributes())
}

// Dot draws a circle.
func (c *Canvas) Dot(at Point, radius float64, s Style) {
	fmt.Fprintf(&c.body, `<circle cx="%.1f" cy="%.1f" r="%g"%s/>`+"\n", at.X, at.Y, radius, s.attributes())
}

// Line joins the points.
func (c *Canvas) Line(s Style, points ...Point) {
	pairs := make([]string, len(points))
	for i, p := range points {
		pairs[i] = fmt.Sprintf("%.1f,%.1f", p.X, p.Y)
	}
	fmt.Fprintf(&c.body, `<polyline points="%s"%s/>`+"\n", strings.Join(pairs, " "), s.attributes())
}

// Tip groups what draw draws under a tooltip.
func (c *Canvas) Tip(text string, draw func()) {
	fmt.Fprintf(&c.body, "<g><title>%s</title>\n", escape(text))
	draw()
	c.body.WriteString("</g>\n")
}

// Finish returns the svg element. The title is for screen readers.
func (c *Canvas) Finish(title string, w, h float64) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%.0[1]f" height="%.0[2]f" `+
		`viewBox="0 0 %.0[1]f %.0[2]f" role="img" aria-label="%[3]s" fill="none" `+
		`font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<rect width="100%%" height="100%%" fill="%[4]s"/>
%[5]s</svg>
`, w, h, escape(title), Paper, &c.body)
}

func attribute(name, value string) string {
	if value == "" {
		return ""
	}
	return " " + name + `="` + escape(value) + `"`
}

// notXML are the characters that termtext.Line leaves and XML forbids.
var notXML = strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd")

func escape(text string) string { return html.EscapeString(notXML.Replace(termtext.Line(text))) }
