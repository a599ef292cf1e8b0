package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/report/svg"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Picture draws what Tree shows, as SVG, with virtual functions folded into their parent.
func Picture(h *hostscan.Host) string {
	d := drawing{host: h, name: topo.NamesOf(h), folding: topo.Fold(h, nil), room: 560, heading: true}
	d.caption = func(it *item) (string, bool) { return strings.Join(it.details, ", "), false }
	return d.draw()
}

// Pictures draws a host and its guest narrowly enough to stand side by side. The
// guest's devices bear the host's names. If passed is empty, each side has its own.
func Pictures(host, seen *hostscan.Host, passed []guest.Device) (hostSVG, guestSVG string) {
	const room = 250
	name, guestName := topo.NamesOf(host), topo.Names{}
	if len(passed) == 0 {
		guestName = topo.NamesOf(seen)
	}
	var onHost, inGuest []hostscan.Address
	for _, p := range passed {
		onHost, inGuest, guestName[p.Guest] = append(onHost, p.Host), append(inGuest, p.Guest), name[p.Host]
	}
	stays := func(a hostscan.Address) bool { return len(passed) > 0 && !slices.Contains(onHost, a) }
	// The host's own drives and Ethernet ports would push its rows out of line with the guest's.
	alwaysShown := []hostscan.Kind{hostscan.KindBridge, hostscan.KindGPU, hostscan.KindNIC, hostscan.KindFabric}
	pruned := *host
	pruned.Devices = list.Filter(host.Devices, func(d hostscan.Device) bool {
		return !stays(d.Address) || slices.Contains(alwaysShown, d.Kind())
	})
	left := drawing{host: &pruned, name: name, folding: topo.Fold(host, onHost), room: room}
	left.caption = func(it *item) (string, bool) {
		if stays(it.device.Address) {
			return "not passed", true
		}
		return product(it.device), false
	}
	right := drawing{host: seen, name: guestName, folding: topo.Fold(seen, inGuest), room: room}
	right.caption = func(it *item) (string, bool) {
		if i := slices.Index(inGuest, it.device.Address); i >= 0 {
			return "the host's " + onHost[i].String(), false
		}
		return product(it.device), len(passed) > 0
	}
	return left.draw(), right.draw()
}

func product(d *hostscan.Device) string {
	if d.ID == (hostscan.ID{}) {
		return d.Name
	}
	return cmp.Or(d.Name, d.ID.String())
}

const (
	margin     = 10
	padding    = 6  // inside a box
	columnGap  = 14 // between a box and its children
	rowGap     = 5
	lineHeight = 13
	boxHeight  = 2*lineHeight + padding
)

var (
	headingFont = svg.Font{Size: 13, Colour: svg.Ink, Bold: true}
	titleFont   = svg.Font{Size: 12, Colour: svg.Ink, Bold: true}
	bridgeFont  = svg.Font{Size: 11, Colour: svg.Ink}
	detailFont  = svg.Font{Size: 11, Colour: svg.Muted}

	wireStyle  = svg.Style{Stroke: "#818b98"}
	plainStyle = svg.Style{Fill: svg.Paper, Stroke: "#818b98"}
	asideStyle = svg.Style{Fill: svg.Paper, Stroke: "#818b98", Dashes: "4 3"}
)

// drawing lays an outline out from left to right: a band for each node, a column
// for each level of bridges, and the devices in a last column, one to a row.
type drawing struct {
	host    *hostscan.Host
	name    topo.Names
	folding topo.Folding
	heading bool
	room    float64 // for a device's caption, which wraps beyond it
	// caption gives the text below a device's name, and whether the device is on this side only.
	caption func(*item) (text string, aside bool)

	canvas      svg.Canvas
	columns     []float64 // widths
	deviceWidth float64
}

func (d *drawing) draw() string {
	nodes := outline(d.host, d.name, d.folding).children
	for _, node := range nodes {
		for _, bus := range node.children {
			d.measure(bus, 0)
		}
	}
	const narrowest = 360
	width := max(narrowest, d.columnX(len(d.columns))+d.deviceWidth+2*margin)
	y := 0.0
	if d.heading {
		y = d.paragraph(svg.Point{X: margin, Y: margin}, headingFont, headline(d.host), width-2*margin)
		y = d.paragraph(svg.Point{X: margin, Y: y}, detailFont, d.host.Comment, width-2*margin)
	}
	for _, node := range nodes {
		y = d.band(node, y+margin, width)
	}
	return d.canvas.Finish(headline(d.host), width, y+margin)
}

func (d *drawing) measure(it *item, depth int) {
	if len(it.children) == 0 {
		d.deviceWidth = max(d.deviceWidth, titleFont.Width(it.title())+2*padding)
		lines, _ := d.captionOf(it)
		for _, line := range lines {
			d.deviceWidth = max(d.deviceWidth, detailFont.Width(line)+2*padding)
		}
		return
	}
	if depth == len(d.columns) {
		d.columns = append(d.columns, 0)
	}
	text := max(bridgeFont.Width(it.noun), detailFont.Width(it.shortPlace()))
	d.columns[depth] = max(d.columns[depth], text+2*padding)
	for _, child := range it.children {
		d.measure(child, depth+1)
	}
}

// shortPlace drops PCI domain 0, which the devices show, to keep deep trees narrow.
func (it *item) shortPlace() string { return strings.TrimPrefix(it.place, "0000:") }

// captionOf gives the lines below a device's name, and its style.
func (d *drawing) captionOf(it *item) ([]string, svg.Style) {
	text, aside := d.caption(it)
	lines := detailFont.Wrap(text+d.folding.Note(it.device.Address), d.room)
	switch kind := it.device.Kind(); {
	case aside:
		return lines, asideStyle
	case kind == hostscan.KindGPU:
		return lines, svg.Style{Fill: "#dcf5e3", Stroke: "#1a7f37"}
	case kind == hostscan.KindNIC:
		return lines, svg.Style{Fill: "#ddeeff", Stroke: "#0969da"}
	case kind == hostscan.KindFabric:
		return lines, svg.Style{Fill: "#f3e8ff", Stroke: "#8250df"}
	}
	return lines, plainStyle
}

func (d *drawing) columnX(depth int) float64 {
	x := 2.0 * margin
	for _, width := range d.columns[:depth] {
		x += width + columnGap
	}
	return x
}

// paragraph returns the y below the text.
func (d *drawing) paragraph(at svg.Point, font svg.Font, text string, room float64) float64 {
	for _, line := range font.Wrap(text, room) {
		d.canvas.Text(svg.Point{X: at.X, Y: at.Y + font.Size}, font, line)
		at.Y += font.Size + 4
	}
	return at.Y
}

// band draws a node, and returns the y below it.
func (d *drawing) band(node *item, top, width float64) float64 {
	at := svg.Point{X: 2 * margin, Y: top + padding}
	y := d.paragraph(at, titleFont, node.title(), width)
	at.X, at.Y = at.X+titleFont.Width(node.title())+margin, at.Y+1
	y = max(y, d.paragraph(at, detailFont, strings.Join(node.details, ", "), width-at.X-2*margin)) + rowGap
	for _, bus := range node.children {
		_, y = d.subtree(bus, 0, y)
		y += rowGap
	}
	d.canvas.Box(svg.Point{X: margin, Y: top}, width-2*margin, y-top, svg.Style{Stroke: svg.Rule, Width: 1.5})
	return y
}

// subtree draws from top down. It returns where a wire meets the item, and the y below all that it drew.
func (d *drawing) subtree(it *item, depth int, top float64) (inlet svg.Point, bottom float64) {
	if len(it.children) == 0 {
		return d.device(it, top)
	}
	inlets := make([]svg.Point, len(it.children))
	bottom = top
	for i, child := range it.children {
		inlets[i], bottom = d.subtree(child, depth+1, bottom)
	}
	x, y, width := d.columnX(depth), (inlets[0].Y+inlets[len(inlets)-1].Y)/2, d.columns[depth]
	outlet, fork := svg.Point{X: x + width, Y: y}, x+width+columnGap/2
	for _, to := range inlets {
		d.canvas.Line(wireStyle, outlet, svg.Point{X: fork, Y: y}, svg.Point{X: fork, Y: to.Y}, to)
	}
	d.box(box{svg.Point{X: x, Y: y - boxHeight/2}, width, plainStyle, bridgeFont}, tip(it), it.noun, it.shortPlace())
	return svg.Point{X: x, Y: y}, bottom
}

func (d *drawing) device(it *item, top float64) (inlet svg.Point, bottom float64) {
	lines, style := d.captionOf(it)
	b := box{at: svg.Point{X: d.columnX(len(d.columns)), Y: top}, width: d.deviceWidth, style: style, font: titleFont}
	height := d.box(b, tip(it), it.title(), lines...)
	return svg.Point{X: b.at.X, Y: top + height/2}, top + height + rowGap
}

// tip gives a bridge's ids without its product name, which few sources record:
// a saved scan would draw differently with each machine's pci.ids.
func tip(it *item) string {
	if it.device != nil && it.device.Kind() == hostscan.KindBridge {
		unnamed := *it.device
		unnamed.Name = ""
		it = bridgeItem(&unnamed)
	}
	return strings.Join(append([]string{it.title()}, it.details...), ", ")
}

type box struct {
	at    svg.Point
	width float64
	style svg.Style
	font  svg.Font // of its title
}

// box returns the height that it took.
func (d *drawing) box(b box, tip, title string, lines ...string) float64 {
	height := float64(boxHeight + max(0, len(lines)-1)*lineHeight)
	line := func(n int) svg.Point { return svg.Point{X: b.at.X + padding, Y: b.at.Y + float64(n)*lineHeight + 1} }
	d.canvas.Tip(tip, func() {
		d.canvas.Box(b.at, b.width, height, b.style)
		d.canvas.Text(line(1), b.font, title)
		for i, text := range lines {
			d.canvas.Text(line(i+2), detailFont, text)
		}
	})
	return height
}
