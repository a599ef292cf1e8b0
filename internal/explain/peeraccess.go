package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// refusals are the cells that deny peer access, each with its meaning.
var refusals = map[hostscan.PathClass]string{
	"CNS":      "CNS: the chipset is not supported",
	"GNS":      "GNS: the GPU is not supported",
	"TNS":      "TNS: the topology is not supported",
	"NS":       "NS: not supported",
	"DR":       "DR: disabled by a driver setting",
	"False":    "False",
	"DISABLED": "DISABLED",
}

func isGranted(c hostscan.PathClass) bool { return c == "OK" || c == "True" || c == "ENABLED" }

// access returns why two GPUs have no peer access in one direction or both, and whether they have it in both.
// Where the driver does not know, it returns neither.
func (l layout) access(i, j int) (refusal string, granted bool) {
	there, back := l.gpus[i].toGPUs[j], l.gpus[j].toGPUs[i]
	return cmp.Or(refusals[there], refusals[back]), isGranted(there) && isGranted(back)
}

func peerAccess(layouts, baseline []layout) finding.List {
	check := finding.Check{ID: finding.ExplainPeerAccess, Noun: "table", Expected: "peer-to-peer access between GPUs"}
	for _, l := range layouts {
		if l.origin != fromPeerAccess || len(l.gpus) < 2 {
			continue
		}
		if base, ok := counterpart(l, baseline); ok {
			compareAccess(&check, l, base)
		} else {
			judgeAccess(&check, l)
		}
	}
	return check.Findings()
}

func compareAccess(check *finding.Check, l, base layout) {
	const remedy = "the driver grants it by the chipset and the PCIe tree that it sees; " + regenerate
	var lost, reasons []string
	unknown := 0
	for i, j := range l.pairs() {
		refusal, granted := l.access(i, j)
		_, wasGranted := base.access(i, j)
		switch {
		case !wasGranted || granted:
		case refusal == "":
			unknown++
		default:
			lost = append(lost, l.gpus[i].name+" to "+l.gpus[j].name)
			reasons = append(reasons, refusal)
		}
	}
	switch {
	case len(lost) > 0:
		observed := fmt.Sprintf("peer-to-peer is lost (%s) for %s that had it in %s: %s",
			distinct(reasons), termtext.Count(len(lost), "pair"), base.name, some(lost))
		check.Fail(l.name, "", observed, finding.Advise(remedy))
	case unknown > 0:
		check.Skip(l.name, "the driver does not know the peer-to-peer status of "+termtext.Count(unknown, "pair"))
	default:
		check.Pass(l.name, "every pair of GPUs that has peer-to-peer in "+base.name+" has it here")
	}
}

// judgeAccess warns only of a GPU without any peer and of odd pairs, since many servers have no access across their sockets or bridges.
func judgeAccess(check *finding.Check, l layout) {
	const remedy = "some GPUs and chipsets never have it, and PCIe cards lack NVLink and atomics; " +
		"--baseline with the same output from bare metal tells whether it was lost"
	hasPeer := make([]bool, len(l.gpus))
	var reasons, alone []string
	pairs, granted := 0, 0
	for i, j := range l.pairs() {
		pairs++
		refusal, ok := l.access(i, j)
		if ok {
			granted++
			hasPeer[i], hasPeer[j] = true, true
		} else if refusal != "" {
			reasons = append(reasons, refusal)
		}
	}
	for i, g := range l.gpus {
		if !hasPeer[i] {
			alone = append(alone, g.name)
		}
	}
	odd := l.oddPairs()
	if len(odd) > 0 {
		check.Warn(l.name, "", "peer-to-peer fails for "+some(odd)+", although both GPUs have it with a third",
			finding.Run("a link or a port between them may be down, or set apart by ACS; see how the pair's path differs", "nvidia-smi topo -m"))
	}
	switch {
	case len(alone) == 0 && len(odd) > 0:
	case len(alone) == 0:
		check.Pass(l.name, fmt.Sprintf("every GPU has a peer, and peer-to-peer works for %d of %s",
			granted, termtext.Count(pairs, "pair")))
	case len(reasons) == 0:
		check.Skip(l.name, "the driver does not know the peer-to-peer status of "+some(alone))
	default:
		observed := fmt.Sprintf("there is no peer-to-peer to any other GPU from %s (%s)", some(alone), distinct(reasons))
		check.Warn(l.name, "", observed, finding.Advise(remedy))
	}
}

// oddPairs lists the pairs that have no access but share a peer. A mesh, such as
// a DGX-1's, is built so, and is known by every GPU's having as many peers.
func (l layout) oddPairs() []string {
	peers := make([][]int, len(l.gpus))
	for i, j := range l.pairs() {
		if _, granted := l.access(i, j); granted {
			peers[i], peers[j] = append(peers[i], j), append(peers[j], i)
		}
	}
	most := len(slices.MaxFunc(peers, func(a, b []int) int { return len(a) - len(b) }))
	if !slices.ContainsFunc(peers, func(own []int) bool { return 0 < len(own) && len(own) < most }) {
		return nil
	}
	var odd []string
	for i, j := range l.pairs() {
		refusal, _ := l.access(i, j)
		if refusal != "" && slices.ContainsFunc(peers[i], func(third int) bool { return slices.Contains(peers[j], third) }) {
			odd = append(odd, fmt.Sprintf("%s to %s (%s)", l.gpus[i].name, l.gpus[j].name, refusal))
		}
	}
	return odd
}

func distinct(items []string) string {
	return some(slices.Compact(slices.Sorted(slices.Values(items))))
}
