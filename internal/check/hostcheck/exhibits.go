package hostcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Exhibits returns what a report may draw. It leaves out a guest whose tree is not sound.
func Exhibits(n *needs.Needs) report.Exhibits {
	_, incomplete := guestview.Complete(n.Domain)
	view, err := guestview.Predict(n.Domain, n.Host)
	if incomplete != nil || err != nil {
		return report.Exhibits{Host: n.Host}
	}
	unsized := func(node hostscan.Node) bool { return node.Memory == nil }
	if _, lacksCores := n.Host.Lacks(hostscan.FactCores); n.Drafted && (lacksCores || len(n.Host.Nodes) == 0 || slices.ContainsFunc(n.Host.Nodes, unsized)) {
		// A draft's cores and memory may be stand-ins for what the source lacks.
		view.Guest.Unknown = []hostscan.Gap{{Fact: hostscan.FactCores}}
		for i, node := range view.Guest.Nodes {
			view.Guest.Nodes[i] = hostscan.Node{ID: node.ID}
		}
	}
	return report.Exhibits{Host: n.Host, Guest: view.Guest, GuestOrigin: report.Predicted, Passed: view.Devices}
}
