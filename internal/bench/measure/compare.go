package measure

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// reference is a baseline's results by the stage that each is compared with.
type reference map[Stage]Result

// match assigns b's results to stages, given the rank counts within the guest
// and across all of them (0 without peers). It refuses what is not comparable.
func (b *Baseline) match(within, across int) (reference, error) {
	ref := reference{}
	if b == nil {
		return ref, nil
	}
	for _, r := range b.Results {
		stage, ranks := r.Stage, across
		switch {
		case stage == "" && across > 0 && r.hasRanks(across):
			stage = stageAcross
		case stage == "":
			stage, ranks = stageWithin, within
		case stage == stageWithin || stage == stageNICPath:
			ranks = within
		}
		_, taken := ref[stage]
		switch {
		case r.hasRanks(ranks) && taken:
			return nil, exit.Inputf("--baseline %s has several runs of %s; keep only the one to compare with", b.name, r.shape())
		case r.hasRanks(ranks):
			ref[stage] = r
		case ranks > 0 && b.Kind == baselineKind: // a log may hold other jobs too
			return nil, b.notComparable(r, within, across)
		}
	}
	if len(ref) == 0 {
		return nil, b.notComparable(b.Results[0], within, across)
	}
	return ref, nil
}

func (b *Baseline) notComparable(r Result, within, across int) error {
	here := fmt.Sprintf("%d, and no --peer", within)
	if across > 0 {
		here = fmt.Sprintf("%d within one guest and %d across all", within, across)
	}
	return exit.Inputf("--baseline %s: not comparable: it measured %s, and this run has %s; use as many machines and GPUs as it did", b.name, r.shape(), here)
}

// workload returns the sizes and data type for a stage: the user's sizes, or else those of its baseline.
func (ref reference) workload(stage Stage, given Sizes) (Sizes, string) {
	sizes, dataType := defaultSizes, defaultType
	if base, ok := ref[stage]; ok {
		sizes, dataType = sizesOf(base.Points), base.Type
	}
	if given != (Sizes{}) {
		sizes = given
	}
	return sizes, dataType
}

func (ref reference) checkSizes(given Sizes) error {
	for _, stage := range []Stage{stageWithin, stageAcross} {
		base, ok := ref[stage]
		sizes, _ := ref.workload(stage, given)
		if ok && !slices.ContainsFunc(sizes.list(), func(size hostscan.Size) bool { _, has := base.at(size); return has }) {
			return exit.Inputf("not comparable: the baseline, from %v to %v, has none of the sizes in --sizes; leave that out to use the baseline's",
				base.Points[0].size(), base.Points[len(base.Points)-1].size())
		}
	}
	return nil
}

// compare judges got by base, at those of sizes that base has.
// proven says that it passed, and that a large size was among them.
func compare(subject string, got, base Result, sizes []hostscan.Size, passMark float64) (f finding.Finding, proven bool) {
	f = finding.Finding{ID: finding.BenchBaseline, Status: finding.Pass, Subject: subject, Expected: fmt.Sprintf("at least %v%% of the baseline at every size", passMark)}
	var shares []float64
	var total float64
	var short, missing []string
	for _, size := range sizes {
		want, known := base.at(size)
		have, ran := got.at(size)
		if !known {
			continue
		}
		if !ran {
			missing = append(missing, size.String())
			continue
		}
		share, figures := have.against(want)
		shares = append(shares, share)
		total += share
		proven = proven || !isSmall(have.size())
		if share*100 < passMark-1e-9 {
			short = append(short, fmt.Sprintf("%s at %v (%s)", figures, size, percent(share)))
		}
	}
	if len(shares) == 0 {
		f.Status, f.Observed = finding.Skip, "not comparable: the run and the baseline have no size in common"
		return f, false
	}
	f.Observed = percent(total/float64(len(shares))) + " of the baseline"
	if len(short) > 0 {
		f.Status, f.Remedy = finding.Fail, finding.Advise("fix the other findings first; then compare the two machines' logs, NCCL versions and settings")
		f.Observed += ": " + strings.Join(short, ", ")
		return f, false
	}
	f.Observed += ", and " + percent(slices.Min(shares)) + " at the worst size"
	if len(missing) > 0 {
		f.Status, f.Remedy = finding.Warn, finding.Advise("nccl-tests leaves out sizes that do not fit into GPU memory; choose others with --sizes")
		f.Observed += "; not run: " + strings.Join(missing, ", ")
	}
	return f, proven && len(missing) == 0
}

// against goes by time where bandwidth is printed with too few digits to compare.
func (p Point) against(base Point) (share float64, figures string) {
	if base.BusBW < 1 && p.Microseconds > 0 {
		return base.Microseconds / p.Microseconds, fmt.Sprintf("%.1f for %.1f us", p.Microseconds, base.Microseconds)
	}
	return p.BusBW / max(base.BusBW, 1), ladder.GBs(p.BusBW) + " of " + ladder.GBs(base.BusBW) + " GB/s"
}

// percent rounds down, so that a failure never shows the pass mark.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9)) }
