// Package gaps lets readers outside hostscan record what their source left out.
package gaps

import "github.com/vmtopo/vmtopo/hostscan"

// Note records the first reason for which each of facts is missing.
func Note(h *hostscan.Host, reason string, facts ...hostscan.Fact) {
	for _, f := range facts {
		if _, noted := h.Lacks(f); !noted {
			h.Unknown = append(h.Unknown, hostscan.Gap{Fact: f, Reason: reason})
		}
	}
}
