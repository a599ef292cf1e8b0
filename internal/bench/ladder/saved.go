package ladder

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// copyAllowance lowers the pass mark for copies, which vary more than RDMA writes. It is chosen, not measured.
const copyAllowance = 0.8

// Saved is the rungs as a baseline holds them.
type Saved struct {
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

// Save returns the rates that were measured.
func (l *Ladder) Save() Saved {
	var s Saved
	for _, r := range l.readings {
		if r.Rate > 0 {
			s.Figures = append(s.Figures, r.Figure)
		}
	}
	if len(s.Figures) == 0 {
		return Saved{}
	}
	for _, m := range l.Machines {
		s.Machines = append(s.Machines, m.shape())
	}
	return s
}

// Validate checks what was read from a file.
func (s Saved) Validate() error {
	const absurd = 1e6 // GB/s
	isStray := func(e End) bool {
		return e.Machine < 0 || e.Machine >= len(s.Machines) ||
			e.GPU < 0 || e.GPU > s.Machines[e.Machine].GPUs || e.NIC < 0 || e.NIC > s.Machines[e.Machine].NICs
	}
	seen := map[Key]bool{}
	for i, f := range s.Figures {
		problem := ""
		switch {
		case !slices.Contains(Stages, f.Stage):
			problem = fmt.Sprintf("has the unknown stage %q", f.Stage)
		case slices.ContainsFunc(f.ends(), isStray):
			problem = "names a machine, GPU or NIC that the ladder does not list"
		case f.Rate <= 0 || f.Rate > absurd:
			problem = "needs a rate above zero, in GB/s"
		case seen[f.Key]:
			problem = "repeats an earlier one"
		}
		if problem != "" {
			return fmt.Errorf("the ladder's figure %d %s; save it again with 'vmtopo bench -o'", i+1, problem)
		}
		seen[f.Key] = true
	}
	return nil
}

// fits reports whether the positions in k mean the same in a baseline.
func (l *Ladder) fits(s *Saved, k Key) bool {
	return s != nil && !slices.ContainsFunc(k.ends(), func(e End) bool {
		if e.Machine >= len(s.Machines) {
			return true
		}
		then, now := s.Machines[e.Machine], l.Machines[e.Machine].shape()
		return e.GPU > 0 && then.GPUs != now.GPUs || e.NIC > 0 && then.NICs != now.NICs
	})
}

// savedRate is 0 where a baseline has nothing to compare k with.
func (l *Ladder) savedRate(s *Saved, k Key) float64 {
	if !l.fits(s, k) {
		return 0
	}
	i := slices.IndexFunc(s.Figures, func(f Figure) bool { return f.Key == k })
	if i < 0 {
		return 0
	}
	return s.Figures[i].Rate
}

// mark is the share of the baseline that a stage must reach.
func (j *judge) mark(stage Stage) float64 {
	if stage == Copy {
		return copyAllowance * j.passMark / 100
	}
	return j.passMark / 100
}

// againstBaseline returns the two rates to compare. What loopback did beyond the wire's rate is not asked for again.
func (j *judge) againstBaseline(k Key) (got, base float64, known bool) {
	rivals := j.rivals(k)
	base = sum(rivals, func(k Key) float64 {
		saved := j.savedRate(j.baseline, k)
		if k.Stage == Copy || !k.loopsBack() || saved == 0 {
			return saved
		}
		return least(saved, j.wire(k))
	})
	return sum(rivals, j.rate), base, j.savedRate(j.baseline, k) > 0
}

// compareShapes warns of devices that the baseline had and a machine lacks, since no figure of theirs can fall short.
func (j *judge) compareShapes() {
	if j.baseline == nil {
		return
	}
	for i, then := range j.baseline.Machines[:min(len(j.baseline.Machines), len(j.Machines))] {
		now, stage := j.Machines[i].shape(), NICHost
		if now.GPUs >= then.GPUs && now.NICs >= then.NICs {
			continue
		}
		if now.GPUs < then.GPUs {
			stage = Copy
		}
		j.fallsShort(Key{Stage: stage, To: End{Machine: i}}, finding.Finding{
			ID: finding.BenchBaseline, Status: finding.Warn, Subject: j.Machines[i].name, Expected: "the baseline's GPUs and NICs",
			Observed: fmt.Sprintf("it has %s, and the baseline had %s", now, then),
			Remedy:   finding.Advise("look for the missing devices with lspci and ibv_devinfo, or use a baseline of a like machine"),
		})
	}
}

func (j *judge) compare(stage Stage) {
	if j.baseline == nil {
		return
	}
	expected := fmt.Sprintf("at least %s of the baseline", percent(j.mark(stage)))
	var shares []float64
	skipped := map[string]int{}
	const inSoftware, unlike, lacking = "the rate of a device in software is not compared",
		"the baseline has other numbers of machines, GPUs or NICs", "the baseline has no such figure"
	for _, r := range j.of(stage) {
		got, base, known := j.againstBaseline(r.Key)
		switch {
		case r.Rate == 0 || r.Alone:
		case j.inSoftware(r.Key):
			skipped[inSoftware]++
		case len(j.baseline.Figures) > 0 && !j.fits(j.baseline, r.Key):
			skipped[unlike]++
		case !known:
			skipped[lacking]++
		case got < j.mark(stage)*base-1e-9:
			j.fallsShort(r.Key, finding.Finding{
				ID: finding.BenchBaseline, Status: finding.Fail, Expected: expected,
				Observed: fmt.Sprintf("%s of the baseline in %s: %s of %s GB/s", percent(got/base), stage, GBs(got), GBs(base)),
			})
		default:
			shares = append(shares, got/base)
		}
	}
	subject := func(n int) string { return fmt.Sprintf("%s of %s", termtext.Count(n, "figure"), stage) }
	for _, reason := range []string{inSoftware, unlike, lacking} {
		if skipped[reason] > 0 {
			j.skip(finding.BenchBaseline, subject(skipped[reason]), reason)
		}
	}
	if len(shares) > 0 {
		j.Unjudged[stage] = j.Unjudged[stage] && len(skipped) > 0
		j.note(finding.Finding{ID: finding.BenchBaseline, Status: finding.Pass, Subject: subject(len(shares)), Expected: expected, Observed: span(shares, percent) + " of the baseline"})
	}
}
