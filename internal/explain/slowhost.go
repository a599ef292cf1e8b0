package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// outlierShare of the best row for the same size is more than repeated measurements vary.
const outlierShare = 0.8

// contrast is a result, and another that it should equal.
type contrast struct {
	got, want from[recording]
	// averaged says that got is no result of its own, but is hidden in the mean of a table.
	averaged bool
	// have and best are their bus bandwidths at size, the largest that both measured.
	size       hostscan.Size
	have, best float64
}

// contrastOf returns false unless got is an outlier beside want.
func contrastOf(got, want from[recording]) (contrast, bool) {
	c := contrast{got: got, want: want}
	c.size, c.have, c.best = got.value.LargestShared(want.value.Recording)
	return c, c.have < outlierShare*c.best && got.value.Comparable(want.value.Recording)
}

func byShare(a, b contrast) int { return cmp.Compare(a.have/a.best, b.have/b.best) }

// contrastHosts holds each host's first run against that of the best host, then the second runs, and so on.
// The median would not do, since most hosts may be slow.
func contrastHosts(byHost [][]from[recording]) []contrast {
	var all []contrast
	for _, results := range byHost {
		for n, r := range results {
			var behind []contrast
			for _, others := range byHost {
				if n >= len(others) {
					continue
				}
				if c, slower := contrastOf(r, others[n]); slower {
					behind = append(behind, c)
				}
			}
			if len(behind) > 0 {
				all = append(all, slices.MinFunc(behind, byShare))
			}
		}
	}
	slices.SortStableFunc(all, byShare)
	return all
}

func atLargestSize(r from[recording]) float64 {
	points := r.value.Points()
	return points[len(points)-1].BusBW
}

// contrastRows finds the slow rows in a table that has several for one size, as
// when the output of several hosts was merged without their names.
func contrastRows(name string, run nccltests.Run) []contrast {
	type measured struct {
		bytes    uint64
		kind, op string
		root     int
	}
	index := map[measured]int{}
	slow, fast := run, run
	slow.Rows, fast.Rows = nil, nil
	for _, row := range run.Rows {
		key := measured{row.Bytes, row.Type, row.Op, row.Root}
		switch i, seen := index[key]; {
		case !seen:
			index[key] = len(slow.Rows)
			slow.Rows, fast.Rows = append(slow.Rows, row), append(fast.Rows, row)
		case row.BusBW() < slow.Rows[i].BusBW():
			slow.Rows[i] = row
		case row.BusBW() > fast.Rows[i].BusBW():
			fast.Rows[i] = row
		}
	}
	slowest, okSlow := judge.Record(slow)
	fastest, okFast := judge.Record(fast)
	if !okSlow || !okFast {
		return nil
	}
	c, slower := contrastOf(
		from[recording]{"the slowest of the repeated rows in " + name, recording{slowest}}, from[recording]{"the fastest", recording{fastest}})
	if !slower {
		return nil
	}
	c.averaged = true
	return []contrast{c}
}

// slowHosts reports the hosts and rows that neither a mean nor the lack of a baseline may hide.
func slowHosts(got evidence, baseline []from[recording]) finding.List {
	var list finding.List
	for _, c := range slices.Concat(contrastHosts(got.resultsByHost), got.contrasts) {
		alone := []from[recording]{c.got}
		_, hasBaseline := baselineFor(alone, 0, baseline)
		switch {
		case hasBaseline && c.averaged:
			list = append(list, bandwidth(alone, baseline)...)
		case !hasBaseline:
			list = append(list, finding.Finding{
				ID: finding.ExplainBandwidth, Status: finding.Warn, Subject: c.got.name,
				Observed: fmt.Sprintf("it reached %.1f GB/s at %v, %.0f%% of the %.1f GB/s of %s",
					c.have, c.size, 100*c.have/c.best, c.best, c.want.name),
				Expected: "the same bandwidth on every host",
				Remedy:   finding.Advise("unless the runs had different settings, compare the slow host's NCCL log and 'nvidia-smi topo -m' with a fast host's"),
			})
		}
	}
	return list
}
