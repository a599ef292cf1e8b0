package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl"
)

// NCCL's ratings, in GB/s.
const (
	emulatedUplink = 0.2 // from a root port to QEMU's switch, as the log rounds it
	emulatedHop    = 3.0 // between two of QEMU's switches, and a quarter of PCIe 3.0 x16
)

// portShare allows for NCCL's rating a link a little below the port that it fully serves: 48 for 50 GB/s.
const portShare = 0.9

func checkLinks(machines []machine) finding.List {
	const advice = "NCCL plans by these ratings, true or not; compare with LnkSta in 'lspci -vv' on the host, " +
		"and give a guest the NCCL file from 'vmtopo generate'"
	expected := fmt.Sprintf("links to GPUs and switches above %.0f GB/s, and to NICs as fast as their ports",
		emulatedHop)
	check := finding.Check{ID: finding.ExplainLinks, Noun: "machine", Expected: expected}
	var emulated []string
	for _, m := range machines {
		slow, likeQEMU := m.slowLinks()
		if len(slow) > 0 {
			check.Warn(m.name, "", "NCCL rates PCIe links as slow: "+some(slow), finding.Advise(advice))
		} else if len(m.links) > 0 {
			check.Pass(m.name, "no slow PCIe link in NCCL's graph, as far as the log has it")
		}
		if likeQEMU {
			emulated = append(emulated, m.name)
		}
	}
	return slices.Concat(
		orSkip(check.Findings(), check.ID, "no log has NCCL's graph", wantLog),
		suggest(finding.SuggestEmulatedSwitch, emulated,
			"switches at 0.2 or 3.0 GB/s are what NCCL makes of QEMU's, whose link speeds are nominal",
			"see whether lspci shows 104c:8232; 'vmtopo generate' puts no such link between a GPU and its NIC"),
	)
}

func (m machine) slowLinks() (slow []string, likeQEMU bool) {
	for _, node := range sortedNodes(m.links) {
		link := m.links[node]
		rated := fmt.Sprintf("%s at %.1f GB/s", node, link.Bandwidth)
		switch {
		case strings.HasPrefix(node, "NIC/"):
			if link.Bandwidth < portShare*link.PortRate && !m.socketsOnly {
				slow = append(slow, fmt.Sprintf("%s for a port of %.1f", rated, link.PortRate))
			}
		case link.Bandwidth <= emulatedHop && !link.Bypassed:
			slow = append(slow, rated)
			nominal := link.Bandwidth == emulatedUplink || link.Bandwidth == emulatedHop
			likeQEMU = likeQEMU || nominal && strings.HasPrefix(node, "PCI/")
		}
	}
	return slow, likeQEMU
}

// suggestFromModel names the GPUs of a dump that NCCL would find far slower to a NIC than their class implies.
func suggestFromModel(layouts []layout) (found finding.List) {
	for _, l := range layouts {
		h := l.host
		// POWER9 and Grace reach their GPUs over NVLink, and give them a token PCIe link.
		if h == nil || h.Arch != "" && h.Arch != "x86_64" {
			continue
		}
		graph, nics := nccl.Model(h), h.OfKind(hostscan.KindNIC)
		var slow []string
		for i, g := range h.OfKind(hostscan.KindGPU) {
			best := 0.0
			for _, nic := range nics {
				best = max(best, graph.Path(g.Address, nic.Address).Bandwidth)
			}
			if best > 0 && best <= emulatedHop {
				slow = append(slow, fmt.Sprintf("%s at %.1f GB/s", l.gpus[i].name, best))
			}
		}
		if len(slow) > 0 {
			found = append(found, suggest(finding.SuggestModel, []string{l.name},
				"a model of NCCL, given no topology file, rates the best PCIe path to a NIC as slow for "+some(slow),
				wantLog+", which has NCCL's own ratings")...)
		}
	}
	return found
}
