package explain

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// checkDistances only warns: many servers are built with their NICs across the CPU.
func checkDistances(layouts, baseline []layout) finding.List {
	check := finding.Check{
		ID: finding.ExplainDistance, Noun: "layout", Expected: "a NIC that each GPU reaches without crossing the CPU",
	}
	var suggested finding.List
	for _, l := range layouts {
		if l.kind.hasNICs() {
			judgeDistance(&check, l, baseline)
			suggested = append(suggested, suggestFlat(l, baseline)...)
		}
	}
	found := orSkip(check.Findings(), check.ID, "none gives paths between GPUs and RDMA NICs", wantMatrix)
	return append(found, suggested...)
}

func judgeDistance(check *finding.Check, l layout, baseline []layout) {
	var far []string
	for _, g := range l.gpus {
		if c := g.nearest(); crossesCPU(c) {
			far = append(far, fmt.Sprintf("%s (%s)", g.name, c))
		}
	}
	nearest := l.nearest()
	switch {
	case len(l.gpus) == 0 || len(l.nics) == 0:
		o := finding.Skip.AsIt("shows %s and %s", count(l.gpus, "GPU"), count(l.nics, "RDMA NIC"))
		check.Record(finding.Subject{Text: l.name}, o)
	case len(nearest) == 0:
		check.Record(finding.Subject{Text: l.name}, finding.Skip.AsIt("has no whole row of path classes"))
	case len(far) == 0:
		farthest := slices.MaxFunc(nearest, byDistance)
		check.Pass(l.name, fmt.Sprintf("%s with a NIC at %s or closer", count(nearest, "GPU"), farthest))
	case l.coherent:
		check.Skip(l.name, "its GPUs reach their CPU over NVLink, as on Grace, so a NIC across the CPU is as built; "+
			"NCCL's log would tell more")
	default:
		observed := fmt.Sprintf("the nearest NIC is across the CPU for %d of %d GPUs", len(far), len(l.gpus))
		if len(far) == len(l.gpus) {
			observed = fmt.Sprintf("no GPU is closer than %s to a NIC", slices.MinFunc(nearest, byDistance))
		}
		check.Warn(l.name, "", observed+": "+some(far), finding.Advise(whyFar(l, baseline)))
	}
	if len(nearest) > 0 && len(nearest) < len(l.gpus) {
		check.Skip(l.name, "no whole row for "+termtext.Count(len(l.gpus)-len(nearest), "GPU"))
	}
}

func whyFar(l layout, baseline []layout) string {
	if l.diverted {
		return "NCCL leads a path through the CPU when GPUDirect RDMA is off, so this need not be the real layout; " +
			"fix " + string(finding.ExplainGDRNICs) + " first, or " + wantMatrix
	}
	base, ok := l.counterpart(baseline)
	if !ok {
		return "across the CPU, NCCL by default does without GPUDirect RDMA, except on Grace; " +
			"--baseline with the same output from bare metal tells whether the server is built so"
	}
	if lost, _ := lostToNICs(l, base); len(lost) == 0 {
		return "the baseline is no closer, so the server is built this way"
	}
	return regenerate
}

// isFlat asks more GPUs of a machine without NICs, since a desktop has up to three on its one root bus.
func (l layout) isFlat() bool {
	isPHB := func(c hostscan.PathClass) bool { return c == hostscan.PHB }
	if len(l.nics) > 0 {
		allPHB := func(g gpu) bool { return list.All(g.toNICs, isPHB) }
		return len(l.gpus) >= 3 && !l.diverted && list.All(l.gpus, allPHB)
	}
	// Between GPUs, NCCL says PHB for NODE too.
	return len(l.gpus) >= 4 && l.kind != ncclLog && l.everyPair(isPHB)
}

func suggestFlat(l layout, baseline []layout) finding.List {
	if !l.isFlat() {
		return nil
	}
	howToTell := "compare with the same output from bare metal, with --baseline"
	if base, ok := l.counterpart(baseline); ok {
		if base.isFlat() {
			return nil
		}
		howToTell = regenerate
	}
	peers := "every NIC"
	if len(l.nics) == 0 {
		peers = "every other GPU"
	}
	reading := "every GPU is PHB from " + peers + ", as in a flat guest, whose devices all hang from one root bus"
	return suggest(finding.SuggestFlatGuest, []string{l.name}, reading, howToTell)
}

func checkClasses(layouts, baseline []layout) finding.List {
	check := finding.Check{ID: finding.ExplainClasses, Noun: "layout", Expected: "paths as close as the baseline's"}
	for _, l := range layouts {
		if len(baseline) == 0 || l.kind == peerMatrix {
			continue
		}
		if base, ok := l.counterpart(baseline); ok {
			compareClasses(&check, l, base)
		} else {
			check.Skip(l.name, "no baseline gives the paths of exactly "+count(l.gpus, "GPU")+
				" in the same terms; a log goes only with a log")
		}
	}
	found := orSkip(check.Findings(), check.ID, "there is no pair of layouts to compare", wantMatrix)
	if found[0].NoInput {
		found[0].Remedy.Detail = " from the guest, and from bare metal with --baseline"
	}
	return found
}

func compareClasses(check *finding.Check, l, base layout) {
	toNICs, nicsSevere := lostToNICs(l, base)
	toGPUs, gpusSevere, linksOnly := lostToGPUs(l, base)
	remedy := finding.Advise(regenerate)
	if len(toNICs) == 0 && linksOnly {
		remedy = l.linkRemedy()
	}
	lost := slices.Concat(toNICs, toGPUs)
	farther := fmt.Sprintf("paths are farther than in %s: %s", base.name, some(lost))
	lacking := "nothing is lost in what it shares with " + base.name + ", but one of them lacks paths "
	noNICs := len(l.nics) == 0 && len(base.nics) == 0
	switch {
	case nicsSevere || gpusSevere:
		check.Fail(l.name, "", farther, remedy)
	case len(lost) > 0:
		check.Warn(l.name, "", farther, remedy)
	case noNICs && l.everyPair(isKnown) && base.everyPair(isKnown):
		check.Pass(l.name, "no GPU is farther from another than in "+base.name)
	case noNICs:
		check.Skip(l.name, lacking+"between GPUs")
	case len(l.nearest()) < len(l.gpus) || len(base.nearest()) < len(l.gpus):
		check.Skip(l.name, lacking+"from GPUs to NICs")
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
	if !base.hasPairs() {
		return nil, false, linksOnly
	}
	for p, now := range l.pairs() {
		was := base.path(p)
		switch {
		case isDirect(was) && l.kind == topologyDump:
			continue
		case isDirect(was) && isIndirect(now):
			severe = true
		case isDirect(was) && isDirect(now) && nvLinks(now) < nvLinks(was):
		case topo.Farther(now, was):
			linksOnly = false
			severe = severe || l.kind != topologyDump && crossesCPU(now) && !crossesCPU(was)
		default:
			continue
		}
		lost = append(lost, fmt.Sprintf("%s (%s, was %s)", l.pairName(p), now, was))
	}
	return lost, severe, linksOnly
}
