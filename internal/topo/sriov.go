package topo

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// PossibleParents returns the parent of a virtual function, and nothing for another function.
// A source without SR-IOV links does not tell a card's ports apart, so then it returns them all.
func PossibleParents(h *hostscan.Host, d hostscan.Device) []hostscan.Address {
	if d.PF == nil {
		return nil
	}
	if _, lacks := h.Lacks(hostscan.FactSRIOV); !lacks {
		return []hostscan.Address{*d.PF}
	}
	const functionsPerSlot = 8
	parent := h.Device(*d.PF)
	ports := []hostscan.Address{parent.Address}
	for a := parent.Address; a.Function < functionsPerSlot-1; {
		a.Function++
		if port := h.Device(a); port != nil && port.PF == nil && port.ID == parent.ID && port.Kind() == parent.Kind() {
			ports = append(ports, a)
		}
	}
	return ports
}

// ParentsAmong returns those possible parents of d that are among passed,
// and whether its real parent is sure to be one of them.
func ParentsAmong(h *hostscan.Host, d hostscan.Device, passed []hostscan.Address) ([]hostscan.Address, bool) {
	possible := PossibleParents(h, d)
	found := list.Common(possible, passed)
	return found, len(found) > 0 && len(found) == len(possible)
}

// TiedToParent reports whether d is a virtual function in its parent's IOMMU group. No guest can have
// such a one: the group would take the parent from its driver, and the function would vanish.
func TiedToParent(h *hostscan.Host, d hostscan.Device) bool {
	return d.PF != nil && SameGroup(d, *h.Device(*d.PF))
}

// HostKeeps returns the functions that must stay on the host for its virtual functions
// to go to guests: their possible parents, and what shares an IOMMU group with one.
func HostKeeps(h *hostscan.Host) map[hostscan.Address]bool {
	kept, groups := map[hostscan.Address]bool{}, map[int]bool{}
	for _, d := range h.Devices {
		if TiedToParent(h, d) {
			continue
		}
		for _, parent := range PossibleParents(h, d) {
			kept[parent] = true
			if group := h.Device(parent).IOMMUGroup; group != nil {
				groups[*group] = true
			}
		}
	}
	for _, d := range h.Devices {
		if d.IOMMUGroup != nil && groups[*d.IOMMUGroup] {
			kept[d.Address] = true
		}
	}
	return kept
}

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
