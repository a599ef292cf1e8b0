package topo

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// maxUnfolded is how many like functions of one card are shown singly where the source does not say which are virtual.
const maxUnfolded = 16

// Folding hides virtual functions behind their parent, whose paths to other cards they share.
// Where a source names no parents, the first of a card's many like functions stands for the rest.
type Folding struct {
	hidden         map[hostscan.Address]bool
	virtual, alike map[hostscan.Address]int // by the function that stands for them
}

// Fold folds h's functions, except those to keep. It changes no device's name.
func Fold(h *hostscan.Host, keep []hostscan.Address) Folding {
	f := Folding{
		hidden:  map[hostscan.Address]bool{},
		virtual: map[hostscan.Address]int{},
		alike:   map[hostscan.Address]int{},
	}
	type model struct {
		port  hostscan.Address
		id    hostscan.ID
		class hostscan.Class
	}
	cards := map[model][]hostscan.Address{}
	_, lacksParents := h.Lacks(hostscan.FactSRIOV)
	for _, d := range h.Devices {
		switch {
		case d.Kind() == hostscan.KindBridge || slices.Contains(keep, d.Address):
		case d.PF != nil:
			parent := h.Device(*d.PF)
			if parent.Kind() == d.Kind() && parent.PF == nil {
				f.hidden[d.Address] = true
				f.virtual[*d.PF]++
			}
		case lacksParents && d.Parent != nil && facesDown(h.Device(*d.Parent)):
			card := model{*d.Parent, d.ID, d.Class}
			cards[card] = append(cards[card], d.Address)
		}
	}
	for _, functions := range cards {
		if len(functions) <= maxUnfolded {
			continue
		}
		for _, a := range functions[1:] {
			if f.virtual[a] == 0 {
				f.hidden[a] = true
				f.alike[functions[0]]++
			}
		}
	}
	return f
}

// Shown returns the devices that keep a row of their own.
func (f Folding) Shown(devices []hostscan.Device) []hostscan.Device {
	return list.Filter(devices, func(d hostscan.Device) bool { return !f.hidden[d.Address] })
}

// Label gives "NIC0+500" for a row that stands for 500 more functions, and otherwise name.
func (f Folding) Label(name string, a hostscan.Address) string {
	more := f.virtual[a] + f.alike[a]
	if more == 0 {
		return name
	}
	return fmt.Sprintf("%s+%d", name, more)
}

// Note gives ", and 500 virtual functions" to follow a's description, or "" if a stands for itself alone.
func (f Folding) Note(a hostscan.Address) string {
	var note string
	if f.virtual[a] > 0 {
		note += ", and " + termtext.Count(f.virtual[a], "virtual function")
	}
	if f.alike[a] > 0 {
		note += ", and " + termtext.Count(f.alike[a], "like function") + " of its card"
	}
	return note
}
