package render_test

import (
	"cmp"
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/report/render"
	"github.com/vmtopo/vmtopo/internal/report/svg"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

type picture struct {
	Width  float64 `xml:"width,attr"`
	Height float64 `xml:"height,attr"`
	Texts  []text  `xml:"text"`
	Boxes  []struct {
		Rect  rect   `xml:"rect"`
		Texts []text `xml:"text"`
	} `xml:"g"`
}

type rect struct {
	X      float64 `xml:"x,attr"`
	Y      float64 `xml:"y,attr"`
	W      float64 `xml:"width,attr"`
	H      float64 `xml:"height,attr"`
	Dashes string  `xml:"stroke-dasharray,attr"`
}

type text struct {
	X    float64 `xml:"x,attr"`
	Y    float64 `xml:"y,attr"`
	Size float64 `xml:"font-size,attr"`
	Text string  `xml:",chardata"`
}

func (r rect) holds(t text) bool {
	return t.X >= r.X && t.X+svg.Font{Size: t.Size}.Width(t.Text) <= r.X+r.W && t.Y-t.Size >= r.Y && t.Y <= r.Y+r.H
}

// parse also checks that no text leaves its box or the picture, and that no boxes overlap.
func parse(t *testing.T, source string) picture {
	t.Helper()
	var p picture
	if err := xml.Unmarshal([]byte(source), &p); err != nil {
		t.Fatal(err)
	}
	whole := rect{W: p.Width, H: p.Height}
	for _, line := range p.Texts {
		if !whole.holds(line) {
			t.Errorf("%+v leaves the picture", line)
		}
	}
	for i, box := range p.Boxes {
		a := box.Rect
		for _, line := range box.Texts {
			if !a.holds(line) || !whole.holds(line) {
				t.Errorf("%+v leaves its box %+v", line, a)
			}
		}
		for _, other := range p.Boxes[:i] {
			if b := other.Rect; a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H {
				t.Errorf("%v overlaps %v", box.Texts, other.Texts)
			}
		}
	}
	return p
}

func TestTheREADMEsPictureIsCurrent(t *testing.T) {
	saved, err := os.ReadFile("../../../docs/example-host.svg")
	if err != nil {
		t.Fatal(err)
	}
	h := hosttest.Example(t)
	if render.Picture(h) != string(saved) {
		t.Fatal("run: go run ./cmd/vmtopo scan --from examples/h200-8gpu-4nic.json --format svg -o docs/example-host.svg")
	}
	for i := range h.Devices {
		h.Devices[i].Name = cmp.Or(h.Devices[i].Name, "a name from pci.ids")
	}
	if render.Picture(h) != string(saved) {
		t.Error("the picture depends on the machine's pci.ids; name the device in the example")
	}
}

func TestLongAndHostileNamesStayTextAndFit(t *testing.T) {
	const markup = `</text>"'><script>&amp;]]>`
	h := hosttest.HGXServer(t)
	h.Product = markup + "\x00\x1b[2J\xff\uffff" + strings.Repeat("wide 名前 ", 30)
	h.Comment = strings.Repeat("x", 400)
	hosttest.Nth(h, hostscan.KindGPU, 0).Name = h.Product
	source := render.Picture(h)
	if p := parse(t, source); !strings.HasPrefix(p.Texts[0].Text, markup) || strings.Contains(source, "<script") {
		t.Errorf("the heading is %q", p.Texts[0].Text)
	}
	parse(t, render.Picture(&hostscan.Host{}))
}

func TestTheGuestBearsTheHostsNames(t *testing.T) {
	h := hosttest.Example(t)
	first, last := hosttest.Nth(h, hostscan.KindGPU, 0).Address, hosttest.Nth(h, hostscan.KindGPU, 7).Address
	host, guest := render.Pictures(h, h, []guest.Device{{Host: last, Guest: first}})
	solid := func(source string) (lines []string) {
		for _, box := range parse(t, source).Boxes {
			if box.Rect.Dashes == "" && strings.HasPrefix(box.Texts[0].Text, "GPU") {
				lines = append(lines, box.Texts[0].Text, box.Texts[1].Text)
			}
		}
		return lines
	}
	if got := solid(host); !slices.Equal(got, []string{"GPU7 " + last.String(), "H200 SXM 141GB"}) {
		t.Errorf("passed on the host: %q", got)
	}
	if got := solid(guest); !slices.Equal(got, []string{"GPU7 " + first.String(), "the host's " + last.String()}) {
		t.Errorf("passed in the guest: %q", got)
	}
}
