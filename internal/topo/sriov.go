package topo

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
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
