package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/report"
)

// recording is a run that can be plotted.
type recording struct{ judge.Recording }

// Series gives the results under a name.
func (r recording) Series(name string) report.Series {
	s := report.Series{Name: name}
	for _, p := range r.Points() {
		s.Points = append(s.Points, report.Point{Size: p.Size(), BusBW: p.BusBW})
	}
	return s
}

func values(runs []from[nccltests.Run]) finding.List {
	check := finding.Check{ID: finding.ExplainValues, Noun: "run", Expected: "no wrong value"}
	for _, r := range runs {
		switch run := r.value; {
		case run.Wrong():
			check.Fail(r.name, "", judge.WrongValues(run), finding.Advise("its bandwidth means nothing; try NCCL_P2P_DISABLE=1 and NCCL_NET_GDR_LEVEL=LOC in turn, to find the path that corrupts data"))
		case !run.Checked():
			check.Skip(r.name, "no values were verified; nccl-tests does so with -c 1")
		case !run.Finished:
			check.Skip(r.name, "the footer, which has the verdict, is missing")
		default:
			check.Pass(r.name, "no wrong value")
		}
	}
	return check.Findings()
}

func bandwidth(results, baseline []from[recording]) finding.List {
	var list finding.List
	var alone []from[recording]
	for i, r := range results {
		if r.value.OneRank() {
			list = append(list, skip(finding.ExplainBandwidth, r.name, "one GPU has no bus bandwidth", "add a run on two GPUs or more")...)
			continue
		}
		base, ok := baselineFor(results, i, baseline)
		if !ok {
			alone = append(alone, r)
			continue
		}
		subject := r.name
		if len(baseline) > 1 {
			subject += " against " + base.name
		}
		list = append(list, r.value.Against(finding.ExplainBandwidth, subject, base.value.Recording))
	}
	// A short report shows only the first.
	slices.SortStableFunc(alone, func(a, b from[recording]) int { return cmp.Compare(atLargestSize(a), atLargestSize(b)) })
	for _, r := range alone {
		list = append(list, uncompared(r, baseline)...)
	}
	return orSkip(list, finding.ExplainBandwidth, "none has usable benchmark results", "add the output of all_reduce_perf, and that from bare metal with --baseline")
}

// baselineFor pairs repeated runs of one kind in their order; the last baseline serves for the rest.
func baselineFor(results []from[recording], i int, baseline []from[recording]) (base from[recording], found bool) {
	earlier := 0
	for _, r := range results[:i] {
		if r.value.Comparable(results[i].value.Recording) {
			earlier++
		}
	}
	for _, b := range baseline {
		if earlier >= 0 && results[i].value.Comparable(b.value.Recording) {
			base, found = b, true
			earlier--
		}
	}
	return base, found
}

func uncompared(r from[recording], baseline []from[recording]) finding.List {
	points := r.value.Points()
	largest := points[len(points)-1]
	reason := fmt.Sprintf("%v reached %.1f GB/s at %v; ", r.value, largest.BusBW, largest.Size())
	if len(baseline) == 0 {
		reason += "no baseline has usable results"
	} else {
		reason += fmt.Sprintf("not comparable: %s measured %v", baseline[0].name, baseline[0].value)
	}
	return skip(finding.ExplainBandwidth, r.name, reason, "add a run from bare metal with --baseline, of the same collective and data type on as many machines and GPUs")
}
