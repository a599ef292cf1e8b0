package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// NCCL's ratings, in GB/s.
const (
	emulatedUplink = 0.2 // from a root port to QEMU's switch, as the log rounds it
	emulatedHop    = 3.0 // between two of QEMU's switches, and a quarter of PCIe 3.0 x16
)

// portShare allows for NCCL's rating a link a little below the port that it fully serves: 48 for 50 GB/s.
const portShare = 0.9

func links(machines []machine) finding.List {
	check := finding.Check{ID: finding.ExplainLinks, Noun: "machine", Expected: fmt.Sprintf("links to GPUs and switches above %.0f GB/s, and to NICs as fast as their ports", emulatedHop)}
	var emulated []string
	for _, m := range machines {
		slow, likeQEMU := m.slowLinks()
		if len(slow) > 0 {
			check.Warn(m.name, "", "NCCL rates PCIe links as slow: "+some(slow),
				finding.Advise("NCCL plans by these ratings, true or not; compare with LnkSta in 'lspci -vv' on the host, and give a guest the NCCL file from 'vmtopo generate'"))
		} else if len(m.links) > 0 {
			check.Pass(m.name, "no slow PCIe link in NCCL's graph, as far as the log has it")
		}
		if likeQEMU {
			emulated = append(emulated, m.name)
		}
	}
	list := orSkip(check.Findings(), finding.ExplainLinks, "no log has NCCL's graph", wantLog)
	if len(emulated) > 0 {
		list = append(list, suggest(finding.SuggestEmulatedSwitch, some(emulated), "switches at 0.2 or 3.0 GB/s are what NCCL makes of QEMU's, whose link speeds are nominal",
			"see whether lspci shows 104c:8232; 'vmtopo generate' puts no such link between a GPU and its NIC"))
	}
	return list
}

func (m machine) slowLinks() (slow []string, likeQEMU bool) {
	for _, node := range slices.SortedFunc(maps.Keys(m.links), byNode) {
		switch link := m.links[node]; {
		case strings.HasPrefix(node, "NIC/"):
			if link.Bandwidth < portShare*link.PortRate && !m.socketsOnly() {
				slow = append(slow, fmt.Sprintf("%s at %.1f GB/s for a port of %.1f", node, link.Bandwidth, link.PortRate))
			}
		case link.Bandwidth <= emulatedHop && !link.Bypassed:
			slow = append(slow, fmt.Sprintf("%s at %.1f GB/s", node, link.Bandwidth))
			likeQEMU = likeQEMU || strings.HasPrefix(node, "PCI/") && (link.Bandwidth == emulatedUplink || link.Bandwidth == emulatedHop)
		}
	}
	return slow, likeQEMU
}

// modelled names the GPUs that NCCL would find far slower to a NIC than their class implies.
func modelled(dumps []from[*hostscan.Host]) finding.List {
	var list finding.List
	for _, dump := range dumps {
		h := dump.value
		if h.Arch != "" && h.Arch != "x86_64" {
			continue // POWER9 and Grace reach their GPUs over NVLink, and give them a token PCIe link
		}
		graph, names, nics := nccl.Model(h), topo.NamesOf(h), h.OfKind(hostscan.KindNIC)
		var slow []string
		for _, g := range h.OfKind(hostscan.KindGPU) {
			best := 0.0
			for _, nic := range nics {
				best = max(best, graph.Path(g.Address, nic.Address).Bandwidth)
			}
			if best > 0 && best <= emulatedHop {
				slow = append(slow, fmt.Sprintf("%s at %.1f GB/s", names.Short(g.Address), best))
			}
		}
		if len(slow) > 0 {
			list = append(list, suggest(finding.SuggestModel, dump.name, "a model of NCCL, given no topology file, rates the best PCIe path to a NIC as slow for "+some(slow), wantLog+", which has NCCL's own ratings"))
		}
	}
	return list
}
