package explain

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// distances only warns: many servers are built with their NICs across the CPU.
func distances(layouts, baseline []layout) finding.List {
	check := finding.Check{ID: finding.ExplainDistance, Noun: "layout", Expected: "a NIC that each GPU reaches without crossing the CPU"}
	var suggested finding.List
	for _, l := range layouts {
		if !l.origin.hasNICs() {
			continue
		}
		nearest, far := l.nearest()
		switch {
		case len(l.gpus) == 0 || len(l.nics) == 0:
			check.Skip(l.name, fmt.Sprintf("it shows %s and %s", termtext.Count(len(l.gpus), "GPU"), termtext.Count(len(l.nics), "RDMA NIC")))
		case len(nearest) == 0:
			check.Skip(l.name, "it has no whole row of path classes")
		case len(far) > 0 && l.coherent:
			check.Skip(l.name, "its GPUs reach their CPU over NVLink, as on Grace, so a NIC across the CPU is as built; NCCL's log would tell more")
		case len(far) == 0:
			check.Pass(l.name, fmt.Sprintf("%s with a NIC at %s or closer", termtext.Count(len(nearest), "GPU"), slices.MaxFunc(nearest, byDistance)))
		case len(far) == len(l.gpus):
			check.Warn(l.name, "", fmt.Sprintf("no GPU is closer than %s to a NIC: %s", slices.MinFunc(nearest, byDistance), some(far)), finding.Advise(whyFar(l, baseline)))
		default:
			check.Warn(l.name, "", fmt.Sprintf("the nearest NIC is across the CPU for %d of %d GPUs: %s", len(far), len(l.gpus), some(far)), finding.Advise(whyFar(l, baseline)))
		}
		if len(nearest) > 0 && len(nearest) < len(l.gpus) {
			check.Skip(l.name, "no whole row for "+termtext.Count(len(l.gpus)-len(nearest), "GPU"))
		}
		if l.isFlat() {
			suggested = append(suggested, suggestFlat(l, baseline)...)
		}
	}
	return append(orSkip(check.Findings(), finding.ExplainDistance, "none gives paths between GPUs and RDMA NICs", wantMatrix), suggested...)
}

// nearest returns the known classes of the GPUs' nearest NICs, and the GPUs for which that is across the CPU.
func (l layout) nearest() (classes []hostscan.PathClass, far []string) {
	for _, g := range l.gpus {
		c := g.nearest()
		if c != "" {
			classes = append(classes, c)
		}
		if crossesCPU(c) {
			far = append(far, fmt.Sprintf("%s (%s)", g.name, c))
		}
	}
	return classes, far
}

// isFlat asks more GPUs of a machine without NICs, since a desktop has up to three on its one root bus.
func (l layout) isFlat() bool {
	if len(l.nics) > 0 {
		return len(l.gpus) >= 3 && !l.diverted && !slices.ContainsFunc(l.gpus, func(g gpu) bool {
			return slices.ContainsFunc(g.toNICs, func(c hostscan.PathClass) bool { return c != hostscan.PHB })
		})
	}
	if l.origin == fromLog {
		return false // NCCL says PHB for NODE too
	}
	for i, j := range l.pairs() {
		if l.gpus[i].toGPUs[j] != hostscan.PHB {
			return false
		}
	}
	return len(l.gpus) >= 4 && l.gpus[0].toGPUs != nil
}

func suggestFlat(l layout, baseline []layout) finding.List {
	howToTell := "compare with the same output from bare metal, with --baseline"
	if base, ok := counterpart(l, baseline); ok {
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
	return finding.List{suggest(finding.SuggestFlatGuest, l.name, reading, howToTell)}
}

func whyFar(l layout, baseline []layout) string {
	if l.diverted {
		return "NCCL leads a path through the CPU when GPUDirect RDMA is off, so this need not be the real layout; fix " + string(finding.ExplainGDRNICs) + " first, or " + wantMatrix
	}
	base, ok := counterpart(l, baseline)
	if !ok {
		return "across the CPU, NCCL by default does without GPUDirect RDMA, except on Grace; --baseline with the same output from bare metal tells whether the server is built so"
	}
	if lost, _ := lostToNICs(l, base); len(lost) == 0 {
		return "the baseline is no closer, so the server is built this way"
	}
	return regenerate
}
