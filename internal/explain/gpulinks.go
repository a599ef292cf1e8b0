package explain

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// AMD's link types.
const (
	xgmi    hostscan.PathClass = "XGMI"
	amdPCIe hostscan.PathClass = "PCIE"
)

// mostInCubeMesh is the most NVLinks between two GPUs of a DGX-1, which links only some of its pairs.
const mostInCubeMesh = 2

// isDirect holds for a path over NVLink or XGMI.
func isDirect(c hostscan.PathClass) bool { return topo.IsNVLink(c) || c == xgmi }

// isIndirect holds for a path that is known to be over PCIe.
func isIndirect(c hostscan.PathClass) bool { return isPCIe(c) || c == amdPCIe }

func (l layout) linkName() string {
	if l.origin == fromLinkTypes {
		return "XGMI"
	}
	return "NVLink"
}

func (l layout) linkRemedy() finding.Remedy {
	if l.origin == fromLinkTypes {
		return finding.Run("a guest may need every GPU of the XGMI hive; see the links' state there and on the host",
			"amd-smi xgmi")
	}
	if l.origin == fromLog {
		return finding.Run("NCCL also avoids NVLink under NCCL_P2P_DISABLE or NCCL_P2P_LEVEL; see what the machine has",
			"nvidia-smi topo -m")
	}
	return finding.Run("with NVSwitches, Fabric Manager must run and a guest's GPUs must form one partition; "+
		"see which links are down",
		"nvidia-smi nvlink --status")
}

// gpuLinks looks for a GPU that is linked worse than its fellows, and a machine that is linked worse than another.
// With a baseline, classes tells what was lost.
func gpuLinks(layouts, baseline []layout) finding.List {
	check := finding.Check{ID: finding.ExplainGPULinks, Noun: "layout", Expected: "GPUs that are all linked alike"}
	best := bestLinked(layouts)
	for _, l := range layouts {
		base, compared := counterpart(l, baseline)
		showsLinks := l.origin != fromDump && l.origin != fromPeerAccess
		if !showsLinks || len(l.gpus) < 2 || l.gpus[0].toGPUs == nil || compared && base.origin == l.origin {
			continue
		}
		groups, alone := l.linkedGroups()
		// Bridges join two cards, and a server may have them on only some.
		hasFabric := slices.ContainsFunc(groups, func(group []int) bool { return len(group) > 2 })
		weak := l.weakPairs(groups)
		if hasFabric && len(alone) > 0 {
			observed := fmt.Sprintf("there is no %s to %s, while the other %d GPUs have it",
				l.linkName(), some(alone), len(l.gpus)-len(alone))
			check.Warn(l.name, "", observed,
				l.linkRemedy().Because("unless that is a GPU of another model, as for the display, a link is down"))
		}
		fellow := best[l.model()]
		behind := l.linksBehind(fellow)
		switch {
		case len(weak) > 0:
			observed := fmt.Sprintf("some pairs have less %s than the others: %s", l.linkName(), some(weak))
			check.Warn(l.name, "", observed, l.linkRemedy())
		case hasFabric && len(alone) > 0:
		case len(behind) > 0:
			observed := fmt.Sprintf("its GPUs have less %s than those of %s: %s", l.linkName(), fellow.name, termtext.Some(behind, 3))
			check.Warn(l.name, "", observed, l.linkRemedy().Because("unless the machines are of two models, links are down"))
		case l.lacksPair():
			check.Skip(l.name, "it lacks the paths between some GPUs")
		case len(groups) == 0:
			check.Skip(l.name, fmt.Sprintf("no GPU has %s, and only a baseline tells whether the server is built so", l.linkName()))
		default:
			check.Pass(l.name, fmt.Sprintf("%s joins %d of %d GPUs, in %s", l.linkName(), len(l.gpus)-len(alone), len(l.gpus),
				termtext.Count(len(groups), "group")))
		}
	}
	return check.Findings()
}

// model is equal for layouts whose GPUs can be compared one by one.
type model struct {
	origin origin
	gpus   int
}

func (l layout) model() model { return model{l.origin, len(l.gpus)} }

// bestLinked returns the layout of each model that has the most direct links.
func bestLinked(layouts []layout) map[model]layout {
	best := map[model]layout{}
	for _, l := range layouts {
		if l.allLinks() > best[l.model()].allLinks() {
			best[l.model()] = l
		}
	}
	return best
}

// directLinks is 18 for NV18, 1 for a direct path that gives no count, and 0 for any other.
func directLinks(c hostscan.PathClass) int {
	if !isDirect(c) {
		return 0
	}
	return max(nvLinks(c), 1)
}

func (l layout) allLinks() int {
	all := 0
	for i, j := range l.pairs() {
		all += directLinks(l.gpus[i].toGPUs[j])
	}
	return all
}

// linksBehind lists the pairs with fewer links than in fellow, unless l has as many in other places.
func (l layout) linksBehind(fellow layout) []string {
	if l.allLinks() >= fellow.allLinks() {
		return nil
	}
	var behind []string
	for i, j := range l.pairs() {
		own, others := l.gpus[i].toGPUs[j], fellow.gpus[i].toGPUs[j]
		if (isDirect(own) || isIndirect(own)) && directLinks(own) < directLinks(others) {
			behind = append(behind, fmt.Sprintf("%s to %s (%s, not %s)", l.gpus[i].name, l.gpus[j].name, own, others))
		}
	}
	return behind
}

// linkedGroups returns the sets of GPUs that reach each other over direct links, and the GPUs that are known to have none.
func (l layout) linkedGroups() (groups [][]int, alone []string) {
	seen := make([]bool, len(l.gpus))
	for first, g := range l.gpus {
		if seen[first] {
			continue
		}
		seen[first] = true
		group := []int{first}
		for n := 0; n < len(group); n++ {
			for peer, c := range l.gpus[group[n]].toGPUs {
				if isDirect(c) && !seen[peer] {
					seen[peer] = true
					group = append(group, peer)
				}
			}
		}
		if len(group) > 1 {
			groups = append(groups, group)
		} else if slices.ContainsFunc(g.toGPUs, isIndirect) {
			alone = append(alone, g.name)
		}
	}
	return groups, alone
}

// weakPairs lists the pairs that have fewer links than the best of their group.
func (l layout) weakPairs(groups [][]int) []string {
	var weak []string
	for _, group := range groups {
		best := l.gpus[group[0]].toGPUs[group[1]]
		for _, i := range group {
			for _, c := range l.gpus[i].toGPUs {
				if nvLinks(c) > nvLinks(best) {
					best = c
				}
			}
		}
		if best != xgmi && nvLinks(best) <= mostInCubeMesh {
			continue
		}
		for i, j := range l.pairs() {
			c := l.gpus[i].toGPUs[j]
			inGroup := slices.Contains(group, i) && slices.Contains(group, j)
			if inGroup && c != best && (isDirect(c) || isIndirect(c)) {
				weak = append(weak, fmt.Sprintf("%s to %s (%s, not %s)", l.gpus[i].name, l.gpus[j].name, c, best))
			}
		}
	}
	return weak
}
