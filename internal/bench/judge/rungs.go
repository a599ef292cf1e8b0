package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// These shares are chosen, not measured. Most lie between a healthy machine and the half that a link
// of half the width, or an uplink that two pairs share, would leave.
const (
	copyShare      = 0.6  // of the best GPU of the same model
	copyLinkShare  = 0.5  // of the GPU's PCIe link
	payloadShare   = 0.8  // of a PCIe link is left for data, beside headers and read requests
	nominalShare   = 0.75 // of what a NIC's port and link can carry; less is a warning
	brokenShare    = 0.33 // of the same; less is a failure, where the link is known
	adjacencyShare = 0.75 // of the rate with host memory
	togetherShare  = 0.75 // of the same transfer alone
)

type rung struct {
	expectation
	noun  string // for the devices of one transfer
	judge func(*Ladder, Reading) (status finding.Status, afterRate string)
}

var rungs = map[Stage]rung{
	Copy: {
		expectation{finding.BenchCopy, "copies about as fast as the GPU's link and the other GPUs of its model allow"},
		"GPU", (*Ladder).judgeCopy,
	},
	NICHost: {
		expectation{finding.BenchNICHost, percent(nominalShare) + " of what the port and the PCIe link can carry"},
		"NIC", (*Ladder).judgeHostMemory,
	},
	NICGPU: {
		expectation{finding.BenchAdjacency, percent(adjacencyShare) + " of the rate with host memory"},
		"pair", (*Ladder).judgeGPUMemory,
	},
	Together: {
		expectation{finding.BenchTogether, percent(togetherShare) + " of the same transfer alone"},
		"pair", (*Ladder).judgeTogether,
	},
}

const softwareRate = "; the rate of a device in software is not judged"

func (l *Ladder) judgeCopy(r Reading) (finding.Status, string) {
	own := l.gpu(r.end())
	alike := list.Filter(l.of(Copy), func(other Reading) bool {
		gpu := l.gpu(other.end())
		sameModel := own.device != nil && gpu.device != nil && own.device.ID == gpu.device.ID && own.link == gpu.link
		return other == r || sameModel && other.From.Machine == r.From.Machine && (other.To.GPU > 0) == (r.To.GPU > 0)
	})
	switch best := slices.MaxFunc(alike, func(a, b Reading) int { return cmp.Compare(a.Rate, b.Rate) }); {
	case r.Rate < copyShare*best.Rate:
		return finding.Warn, fmt.Sprintf(", where %s does %s", l.gpu(best.end()).name, gbs(best.Rate))
	case r.Rate < copyLinkShare*own.link:
		return finding.Warn, ", on a link of " + gbs(own.link)
	case own.link == 0 && len(alike) == 1:
		return finding.Skip, "; not judged, since neither the PCIe link nor another GPU of the model is known"
	}
	return finding.Pass, ""
}

func (l *Ladder) judgeHostMemory(r Reading) (finding.Status, string) {
	from, to := l.rail(r.From), l.rail(r.To)
	ceiling := leastKnown(l.wire(r.Transfer), payloadShare*from.link, payloadShare*to.link)
	share := fmt.Sprintf(", %s of %s", percent(r.Rate/ceiling), gbs(ceiling))
	switch {
	case l.inSoftware(r.Transfer):
		return finding.Pass, ", and the bytes arrived" + softwareRate
	case l.wire(r.Transfer) == 0:
		return finding.Skip, "; the port's own rate is unknown"
	case r.Rate >= nominalShare*ceiling:
		return finding.Pass, ""
	case from.link == 0 || to.link == 0:
		return finding.Warn, share + "; a PCIe link, which is not known here, may allow no more"
	case r.Rate >= brokenShare*ceiling:
		return finding.Warn, share
	}
	return finding.Fail, share
}

func (l *Ladder) judgeGPUMemory(r Reading) (finding.Status, string) {
	host, copied := l.rate(r.withHostMemory()), l.rate(r.asCopy())
	// Loopback can beat the wire, and a NIC the GPU's link. Neither is asked of GPU memory.
	goal := leastKnown(host, l.wire(r.Transfer), copied)
	how := " by " + string(r.Registration)
	if goal == copied && r.Rate < adjacencyShare*host {
		how += ", where the GPU itself copies only " + gbs(copied)
	}
	return l.judgeDirect(r, r.Rate >= adjacencyShare*goal, how, ", and "+gbs(host)+" with host memory")
}

func (l *Ladder) judgeTogether(r Reading) (finding.Status, string) {
	rivals, alone := l.rivals(r.Transfer), l.rate(r.alone())
	if alone == 0 {
		return finding.Skip, "; not judged, since it failed alone"
	}
	total, comparison := sum(rivals, l.rate), ", and "+gbs(alone)+" alone"
	if len(rivals) > 1 {
		comparison += fmt.Sprintf("; the %d transfers that share its links have %s in all", len(rivals), gbs(total))
	}
	reached := total >= togetherShare*leastKnown(alone, l.wire(r.Transfer))
	return l.judgeDirect(r, reached, " with all NICs at once", comparison)
}

// judgeDirect fails a rate with GPU memory only where the NIC should reach the GPU directly.
func (l *Ladder) judgeDirect(r Reading, reached bool, how, comparison string) (finding.Status, string) {
	switch {
	case l.inSoftware(r.Transfer):
		return finding.Skip, how + softwareRate
	case reached:
		return finding.Pass, how
	case !l.isDirect(r.Transfer):
		return finding.Skip, how + "; not judged, since GPU and NIC are not known to share a switch"
	}
	return finding.Fail, how + comparison
}

func (l *Ladder) isDirect(t Transfer) bool {
	return list.All(t.ends(), func(e End) bool { return e.GPU == 0 || l.Machines[e.Machine].sharesSwitch(e.pair()) })
}
