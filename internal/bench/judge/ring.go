package judge

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	// ceilingShare of Ring's ceiling proves a machine that has no baseline.
	ceilingShare = 0.85
	// A NIC is slow below railShare of what the best one does, each for its own rate.
	railShare = 0.85
)

// judgeCeiling goes by the sizes that can fill the wire. It passes only if each reaches the mark, and
// fails if none does. Where the run had no such size, its largest can still pass, but cannot fail.
func judgeCeiling(ring Result, rs rails) finding.Finding {
	ceiling, from := rs.ceiling(), rs.fillingSize(ring.Ranks)
	want := expectation{finding.BenchRing, fmt.Sprintf("%s of the ceiling from %v up", percent(ceilingShare), from)}
	large := pointsFrom(ring.Points, largeSize)
	switch {
	case ceiling == 0:
		return want.gives(finding.Skip, Ring.Title(), "a port's rate is unknown, and so is the ceiling", "")
	case len(large) == 0:
		return want.gives(finding.Skip, Ring.Title(), fmt.Sprintf("no size was %v or more", largeSize), "")
	}
	judged := pointsFrom(large, from)
	tooSmall := len(judged) == 0
	if tooSmall {
		judged = large[len(large)-1:]
	}
	worst, best := slices.MinFunc(judged, byBusBW), slices.MaxFunc(judged, byBusBW)
	observed := fmt.Sprintf("%s to %s of the %.0f GB/s that %s can carry; the least is %s GB/s at %v",
		percent(worst.BusBW/ceiling), percent(best.BusBW/ceiling), ceiling,
		termtext.Count(len(rs), "NIC"), gbs(worst.BusBW), worst.Size())
	status, advice := finding.Warn, ""
	switch {
	case best.BusBW > 1.02*ceiling:
		advice = "Ring cannot beat the wire, so the traffic took another way, such as NVLink; use --baseline"
	case worst.BusBW >= ceilingShare*ceiling:
		status = finding.Pass
	case tooSmall:
		advice = fmt.Sprintf("only larger messages fill the wire: give --sizes %dM, or --baseline", from/hostscan.MiB)
	case best.BusBW >= ceilingShare*ceiling:
		advice = "only some sizes fill the wire: use --baseline, or start --sizes higher"
	default:
		status = finding.Fail
		advice = "see the findings for each NIC; if bare metal is no faster, as without NVLink, use --baseline"
	}
	return want.gives(status, Ring.Title(), observed, advice)
}

func judgeRails(rs rails, busBW []float64) finding.List {
	check := finding.Check{
		ID: finding.BenchRail, Noun: "NIC",
		Expected: percent(railShare) + " of what the best NIC does alone, for its rate",
	}
	shares := slices.Clone(busBW)
	if rs.ceiling() > 0 {
		for i := range shares {
			shares[i] /= rs[i : i+1].ceiling()
		}
	}
	for i, r := range rs {
		best, observed := slices.Index(shares, slices.Max(shares)), gbs(busBW[i])+" GB/s alone"
		switch {
		case len(rs) == 1:
			check.Skip(r.String(), "no other NIC ran alone, to compare it with")
		case shares[i] < railShare*shares[best]:
			check.Fail(r.String(), "", fmt.Sprintf("%s, where %s does %s", observed, rs[best].name, gbs(busBW[best])),
				finding.Advise("on the host, check the NIC's ATS, ACS on the ports above it, and its PCIe link; "+
					"then its cable and switch port"))
		default:
			check.Pass(r.String(), observed)
		}
	}
	return check.Findings()
}
