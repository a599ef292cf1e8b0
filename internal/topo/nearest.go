package topo

import (
	"cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// SharedSwitches returns the switches that lie above both a and b, outermost first.
func SharedSwitches(h *hostscan.Host, a, b hostscan.Address) []*hostscan.Device {
	return list.CommonStart(h.Switches(a), h.Switches(b))
}

// Nearest returns those of nics that are nearest to gpu, and of them the fastest.
// A NIC is as near as its Data Direct function, if that is below one switch with gpu.
func Nearest(h *hostscan.Host, gpu hostscan.Address, nics []hostscan.Device) []hostscan.Device {
	type closeness struct {
		rank, shared int
		bandwidth    float64
	}
	var best closeness
	var nearest []hostscan.Device
	paths := newRouter(h)
	for _, nic := range nics {
		card := Card(h, &nic)
		class, from, to := paths.route(gpu, nic.Address)
		m := closeness{rank: Rank(class), bandwidth: cmp.Or(card.MaxLink, card.Link).Bandwidth()}
		if m.rank <= Rank(hostscan.PXB) {
			m.shared = len(SharedSwitches(h, from, to))
		}
		order := cmp.Or(m.rank-best.rank, best.shared-m.shared, cmp.Compare(best.bandwidth, m.bandwidth))
		switch {
		case nearest == nil || order < 0:
			best, nearest = m, []hostscan.Device{nic}
		case order == 0:
			nearest = append(nearest, nic)
		}
	}
	return nearest
}
