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
	f := finding.Finding{
		ID: finding.BenchRing, Status: finding.Skip, Subject: Ring.Title(),
		Expected: fmt.Sprintf("%s of the ceiling at %v and above", percent(ceilingShare), from),
	}
	large := pointsFrom(ring.Points, largeSize)
	switch {
	case ceiling == 0:
		f.Observed = "a port's rate is unknown, and so is the ceiling"
		return f
	case len(large) == 0:
		f.Observed = fmt.Sprintf("no size was %v or more", largeSize)
		return f
	}
	judged := pointsFrom(large, from)
	tooSmall := len(judged) == 0
	if tooSmall {
		judged = large[len(large)-1:]
	}
	worst, best := slices.MinFunc(judged, byBusBW), slices.MaxFunc(judged, byBusBW)
	f.Observed = fmt.Sprintf("%s to %s of the %.0f GB/s that %s can carry; the least is %s GB/s at %v",
		percent(worst.BusBW/ceiling), percent(best.BusBW/ceiling), ceiling,
		termtext.Count(len(rs), "NIC"), gbs(worst.BusBW), worst.Size())
	f.Status = finding.Warn
	switch {
	case best.BusBW > 1.02*ceiling:
		f.Remedy = finding.Advise("Ring cannot beat the wire, so the traffic took another way, " +
			"such as NVLink between the machines; use --baseline")
	case worst.BusBW >= ceilingShare*ceiling:
		f.Status = finding.Pass
	case tooSmall:
		f.Remedy = finding.Advise(fmt.Sprintf(
			"%d ranks need larger messages to fill the wire: give --sizes %dM, or use --baseline",
			ring.Ranks, from/hostscan.MiB))
	case best.BusBW >= ceilingShare*ceiling:
		f.Remedy = finding.Advise("only some sizes fill the wire: use --baseline, or start --sizes higher")
	default:
		f.Status = finding.Fail
		f.Remedy = finding.Advise(
			"see the findings for each NIC; if bare metal is no faster, as without NVLink, use --baseline")
	}
	return f
}

// judgeRails takes the bus bandwidth over each of rs alone.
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
