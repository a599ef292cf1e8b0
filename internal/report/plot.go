package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/report/svg"
)

// The edges of a plot's picture, and of the area inside its axes.
const (
	plotWidth                                = 640
	plotLeft, plotRight, plotTop, plotBottom = 60, 600, 34, 260
)

// Lines differ in their dashes too, for readers who cannot tell the colours apart.
var seriesStyles = []svg.Style{
	{Stroke: "#0969da", Width: 2},
	{Stroke: "#bc4c00", Width: 2, Dashes: "7 4"},
	{Stroke: "#1a7f37", Width: 2, Dashes: "2 3"},
	{Stroke: "#8250df", Width: 2, Dashes: "9 3 2 3"},
}

// axes place sizes by their logarithm, and bandwidth from zero.
type axes struct {
	first, last int     // powers of two
	step, top   float64 // GB/s
}

func axesFor(points []Point) axes {
	least, most, peak := math.Inf(1), 0.0, 0.01
	for _, p := range points {
		least, most, peak = min(least, float64(p.Size)), max(most, float64(p.Size)), max(peak, p.BusBW)
	}
	// nccl-tests rounds sizes down to a multiple of the ranks, which must not cost a whole tick.
	const slack = 0.02
	a := axes{first: int(math.Floor(math.Log2(least) + slack)), last: int(math.Ceil(math.Log2(most) - slack))}
	if a.first == a.last {
		a.first, a.last = max(0, a.first-1), a.last+1
	}
	decade := math.Pow(10, math.Floor(math.Log10(peak/5)))
	for _, factor := range []float64{10, 5, 2, 1} {
		if peak/(factor*decade) <= 6 {
			a.step = factor * decade
		}
	}
	a.top = math.Ceil(peak/a.step) * a.step
	return a
}

func (a axes) x(power float64) float64 {
	return plotLeft + (plotRight-plotLeft)*(power-float64(a.first))/float64(a.last-a.first)
}

func (a axes) y(busBW float64) float64 { return plotBottom - (plotBottom-plotTop)*(busBW/a.top) }

func (a axes) draw(c *svg.Canvas) {
	const mostTicks = 8
	grid := svg.Style{Stroke: svg.Rule}
	font := func(anchor svg.Anchor) svg.Font { return svg.Font{Size: 11, Colour: svg.Muted, Anchor: anchor} }
	for i := range int(math.Round(a.top/a.step)) + 1 {
		value := float64(i) * a.step
		c.Line(grid, svg.Point{X: plotLeft, Y: a.y(value)}, svg.Point{X: plotRight, Y: a.y(value)})
		c.Text(svg.Point{X: plotLeft - 8, Y: a.y(value) + 4}, font(svg.End), fmt.Sprintf("%.5g", value))
	}
	for power := a.last; power >= a.first; power -= (a.last-a.first)/mostTicks + 1 {
		x := a.x(float64(power))
		c.Line(grid, svg.Point{X: x, Y: plotTop}, svg.Point{X: x, Y: plotBottom + 4})
		c.Text(svg.Point{X: x, Y: plotBottom + 18}, font(svg.Middle), (hostscan.Size(1) << power).String())
	}
	c.Text(svg.Point{X: 10, Y: plotTop - 14}, font(""), "bus bandwidth, GB/s")
	c.Text(svg.Point{X: (plotLeft + plotRight) / 2, Y: plotBottom + 36}, font(svg.Middle), "message size")
}

// drawable returns, by size, the points that have a place on the axes.
func (s Series) drawable() []Point {
	const absurd = 1e9 // GB/s
	points := list.Filter(s.Points, func(p Point) bool { return p.Size > 0 && 0 <= p.BusBW && p.BusBW <= absurd })
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Size, b.Size) })
	return points
}

// draw returns SVG, or "" if there is no point to draw.
func (p Plot) draw() string {
	var all []Point
	for _, s := range p.Series {
		all = append(all, s.drawable()...)
	}
	if len(all) == 0 {
		return ""
	}
	var c svg.Canvas
	a := axesFor(all)
	a.draw(&c)
	y, font := plotBottom+52.0, svg.Font{Size: 12, Colour: svg.Ink}
	for i, s := range p.Series {
		style := seriesStyles[i%len(seriesStyles)]
		s.draw(&c, a, style)
		c.Line(style, svg.Point{X: plotLeft, Y: y}, svg.Point{X: plotLeft + 32, Y: y})
		for _, line := range font.Wrap(cmp.Or(s.Name, "unnamed"), plotRight-plotLeft-40) {
			c.Text(svg.Point{X: plotLeft + 40, Y: y + 4}, font, line)
			y += 17
		}
	}
	return c.Finish(p.Title, plotWidth, y)
}

func (s Series) draw(c *svg.Canvas, a axes, style svg.Style) {
	var line []svg.Point
	for _, p := range s.drawable() {
		at := svg.Point{X: a.x(math.Log2(float64(p.Size))), Y: a.y(p.BusBW)}
		line = append(line, at)
		tip := fmt.Sprintf("%s: %.2f GB/s at %v", s.Name, p.BusBW, p.Size)
		c.Tip(tip, func() { c.Dot(at, 3.5, svg.Style{Fill: style.Stroke}) })
	}
	c.Line(style, line...)
}
