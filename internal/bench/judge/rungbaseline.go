package judge

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// copyAllowance lowers the pass mark for copies, which vary more than RDMA writes. It is chosen, not measured.
const copyAllowance = 0.8

// SavedRungs are the rungs below NCCL as a baseline holds them.
type SavedRungs struct {
	Machines []Shape  `json:"machines"`
	Figures  []Figure `json:"figures"`
}

// Shape is how many positions a machine has. A position means the same only on a machine of the same shape.
type Shape struct {
	GPUs int `json:"gpus"`
	NICs int `json:"nics"`
}

func (s Shape) String() string {
	return termtext.Count(s.GPUs, "GPU") + " and " + termtext.Count(s.NICs, "NIC")
}

func (m Machine) shape() Shape { return Shape{len(m.gpus), len(m.rails)} }

func (l *Ladder) save() (s SavedRungs) {
	for _, r := range l.Readings {
		if r.Rate > 0 {
			s.Figures = append(s.Figures, r.Figure)
		}
	}
	if len(s.Figures) > 0 {
		s.Machines = list.Map(l.Machines, Machine.shape)
	}
	return s
}

func (s SavedRungs) validate() error {
	const absurd = 1e6 // GB/s
	isStray := func(e End) bool {
		return e.Machine < 0 || e.Machine >= len(s.Machines) ||
			e.GPU < 0 || e.GPU > s.Machines[e.Machine].GPUs || e.NIC < 0 || e.NIC > s.Machines[e.Machine].NICs
	}
	seen := map[Transfer]bool{}
	for i, f := range s.Figures {
		var problem string
		switch {
		case !slices.Contains(LowerRungs, f.Stage):
			problem = fmt.Sprintf("has the unknown stage %q", f.Stage)
		case slices.ContainsFunc(f.ends(), isStray):
			problem = "names a machine, GPU or NIC that the ladder does not list"
		case f.Rate <= 0 || f.Rate > absurd:
			problem = "needs a rate above zero, in GB/s"
		case seen[f.Transfer]:
			problem = "repeats an earlier one"
		default:
			seen[f.Transfer] = true
			continue
		}
		return fmt.Errorf("the ladder's figure %d %s; %s", i+1, problem, saveAgain)
	}
	return nil
}

// fits reports whether the positions in t mean the same in the baseline.
func (j *rungJudge) fits(t Transfer) bool {
	return j.Baseline != nil && list.All(t.ends(), func(e End) bool {
		if e.Machine >= len(j.Baseline.Ladder.Machines) {
			return false
		}
		then, now := j.Baseline.Ladder.Machines[e.Machine], j.Machines[e.Machine].shape()
		return (e.GPU == 0 || then.GPUs == now.GPUs) && (e.NIC == 0 || then.NICs == now.NICs)
	})
}

// savedRate is 0 where the baseline has nothing to compare t with.
func (j *rungJudge) savedRate(t Transfer) float64 {
	if !j.fits(t) {
		return 0
	}
	saved, _ := list.Find(j.Baseline.Ladder.Figures, func(f Figure) bool { return f.Transfer == t })
	return saved.Rate
}

// mark is the percentage of the baseline that a stage must reach.
func (j *rungJudge) mark(stage Stage) float64 {
	if stage == Copy {
		return copyAllowance * j.PassMark
	}
	return j.PassMark
}

// againstBaseline returns the two rates to compare. What loopback did beyond the wire's rate is not asked for again.
func (j *rungJudge) againstBaseline(t Transfer) (got, base float64, known bool) {
	rivals := j.rivals(t)
	base = sum(rivals, func(t Transfer) float64 {
		saved := j.savedRate(t)
		if t.Stage == Copy || !t.loopsBack() || saved == 0 {
			return saved
		}
		return leastKnown(saved, j.wire(t))
	})
	return sum(rivals, j.rate), base, j.savedRate(t) > 0
}

// compareShapes warns of devices that the baseline had and a machine lacks, since no figure of theirs can fall short.
func (j *rungJudge) compareShapes() {
	if j.Baseline == nil {
		return
	}
	saved := j.Baseline.Ladder.Machines
	for i, then := range saved[:min(len(saved), len(j.Machines))] {
		now, stage := j.Machines[i].shape(), NICHost
		if now.GPUs >= then.GPUs && now.NICs >= then.NICs {
			continue
		}
		if now.GPUs < then.GPUs {
			stage = Copy
		}
		j.fallsShort(Transfer{Stage: stage, To: End{Machine: i}}, finding.Finding{
			ID: finding.BenchBaseline, Status: finding.Warn, Subject: j.Machines[i].Name,
			Expected: "the baseline's GPUs and NICs",
			Observed: fmt.Sprintf("it has %s, and the baseline had %s", now, then),
			Remedy: finding.Advise(
				"look for the missing devices with lspci and ibv_devinfo, or use a baseline of a like machine"),
		})
	}
}

func (j *rungJudge) compare(stage Stage) {
	if j.Baseline == nil {
		return
	}
	const (
		inSoftware = "the rate of a device in software is not compared"
		unlike     = "the baseline has other numbers of machines, GPUs or NICs"
		lacking    = "the baseline has no such figure"
	)
	expected := fmt.Sprintf("at least %s of the baseline", percent(j.mark(stage)/100))
	var shares []float64
	skipped := map[string]int{}
	for _, r := range j.of(stage) {
		got, base, known := j.againstBaseline(r.Transfer)
		switch {
		case r.Rate == 0 || r.Alone:
		case j.inSoftware(r.Transfer):
			skipped[inSoftware]++
		case len(j.Baseline.Ladder.Figures) > 0 && !j.fits(r.Transfer):
			skipped[unlike]++
		case !known:
			skipped[lacking]++
		case reaches(got, base, j.mark(stage)):
			shares = append(shares, got/base)
		default:
			j.fallsShort(r.Transfer, finding.Finding{
				ID: finding.BenchBaseline, Status: finding.Fail, Expected: expected,
				Observed: fmt.Sprintf("%s of the baseline in %s: %s of %s GB/s",
					percent(got/base), stage, gbs(got), gbs(base)),
			})
		}
	}
	subject := func(n int) string { return fmt.Sprintf("%s of %s", termtext.Count(n, "figure"), stage) }
	for _, reason := range []string{inSoftware, unlike, lacking} {
		if skipped[reason] > 0 {
			j.skip(finding.BenchBaseline, subject(skipped[reason]), reason)
		}
	}
	if len(shares) > 0 {
		j.unjudged[stage] = j.unjudged[stage] && len(skipped) > 0
		j.add(finding.Finding{
			ID: finding.BenchBaseline, Status: finding.Pass, Subject: subject(len(shares)),
			Expected: expected, Observed: span(shares, percent) + " of the baseline",
		})
	}
}
