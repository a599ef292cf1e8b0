package judge

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// DefaultPassMark is the percentage of a baseline that a run must reach.
const DefaultPassMark = 95.0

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
		proven = proven || !isSmall(have.Size())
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
	return p.BusBW / max(base.BusBW, 1), GBs(p.BusBW) + " of " + GBs(base.BusBW) + " GB/s"
}

// percent rounds down, so that a failure never shows the pass mark.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9)) }
