package explain

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// counterpart finds a baseline whose GPUs can be taken for l's, one by one. It prefers the same kind of output.
func counterpart(l layout, baseline []layout) (layout, bool) {
	fitting := slices.DeleteFunc(slices.Clone(baseline), func(b layout) bool {
		known, _ := b.nearest()
		hasPaths := len(known) > 0 || len(b.gpus) > 1 && b.gpus[0].toGPUs != nil
		// The tables for reads, writes and atomics look alike, so only their order tells them apart.
		sameTable := l.origin != fromPeerAccess || b.place == l.place
		return !b.origin.comparesWith(l.origin) || len(b.gpus) != len(l.gpus) || !hasPaths || !sameTable
	})
	if len(fitting) == 0 {
		return layout{}, false
	}
	same := slices.IndexFunc(fitting, func(b layout) bool { return b.origin == l.origin })
	return fitting[max(same, 0)], true
}

func classes(layouts, baseline []layout) finding.List {
	check := finding.Check{ID: finding.ExplainClasses, Noun: "layout", Expected: "paths as close as the baseline's"}
	for _, l := range layouts {
		if len(baseline) > 0 && l.origin != fromPeerAccess {
			compareClasses(&check, l, baseline)
		}
	}
	return orSkip(check.Findings(), finding.ExplainClasses, "there is no pair of layouts to compare",
		wantMatrix+" from the guest, and from bare metal with --baseline")
}

func compareClasses(check *finding.Check, l layout, baseline []layout) {
	base, ok := counterpart(l, baseline)
	if !ok {
		check.Skip(l.name, fmt.Sprintf("no baseline gives the paths of exactly %s in the same terms; a log goes only with a log",
			termtext.Count(len(l.gpus), "GPU")))
		return
	}
	toNICs, nicsSevere := lostToNICs(l, base)
	toGPUs, gpusSevere, linksOnly := lostToGPUs(l, base)
	remedy := finding.Advise(regenerate)
	if len(toNICs) == 0 && linksOnly {
		remedy = l.linkRemedy()
	}
	known, _ := l.nearest()
	baseKnown, _ := base.nearest()
	lost := slices.Concat(toNICs, toGPUs)
	observed := fmt.Sprintf("paths are farther than in %s: %s", base.name, some(lost))
	switch {
	case nicsSevere || gpusSevere:
		check.Fail(l.name, "", observed, remedy)
	case len(lost) > 0:
		check.Warn(l.name, "", observed, remedy)
	case len(l.nics) == 0 && len(base.nics) == 0 && (l.lacksPair() || base.lacksPair()):
		check.Skip(l.name, "nothing is lost in what it shares with "+base.name+", but one of them lacks paths between GPUs")
	case len(l.nics) == 0 && len(base.nics) == 0:
		check.Pass(l.name, "no GPU is farther from another than in "+base.name)
	case len(known) < len(l.gpus) || len(baseKnown) < len(l.gpus):
		check.Skip(l.name, "nothing is lost in what it shares with "+base.name+", but one of them lacks paths from GPUs to NICs")
	default:
		check.Pass(l.name, "no GPU is farther from its NICs than in "+base.name)
	}
}

// lostToNICs compares a GPU's nearest NIC with its nearest in base, and so on,
// since NICs change their names in a guest. Where base has other NICs, only the
// nearest can be compared. It is severe if a path now crosses the CPU.
func lostToNICs(l, base layout) (lost []string, severe bool) {
	for i, g := range l.gpus {
		if g.nearest() == "" || base.gpus[i].nearest() == "" {
			continue
		}
		now := slices.SortedFunc(slices.Values(g.toNICs), byDistance)
		was := slices.SortedFunc(slices.Values(base.gpus[i].toNICs), byDistance)
		if len(now) != len(was) {
			now = now[:1]
		}
		for n, c := range now {
			if topo.Farther(c, was[n]) {
				lost = append(lost, fmt.Sprintf("%s to a NIC (%s, was %s)", g.name, c, was[n]))
				severe = severe || crossesCPU(c) && !crossesCPU(was[n])
				break
			}
		}
	}
	return lost, severe
}

// lostToGPUs is severe if a pair has lost NVLink or XGMI, or now crosses the CPU. It is not
// for a dump, whose GPUs may well talk over links that it does not show.
// linksOnly says that every loss is one of NVLink or XGMI.
func lostToGPUs(l, base layout) (lost []string, severe, linksOnly bool) {
	linksOnly = true
	for i, j := range l.pairs() {
		if j >= len(base.gpus[i].toGPUs) {
			continue
		}
		now, was := l.gpus[i].toGPUs[j], base.gpus[i].toGPUs[j]
		switch {
		case isDirect(was) && l.origin == fromDump:
			continue
		case isDirect(was) && isIndirect(now):
			severe = true
		case isDirect(was) && isDirect(now) && nvLinks(now) < nvLinks(was):
		case topo.Farther(now, was):
			linksOnly = false
			severe = severe || l.origin != fromDump && crossesCPU(now) && !crossesCPU(was)
		default:
			continue
		}
		lost = append(lost, fmt.Sprintf("%s to %s (%s, was %s)", l.gpus[i].name, l.gpus[j].name, now, was))
	}
	return lost, severe, linksOnly
}
