package measure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// rungs is the whole ladder, lowest first. The stages that follow across only take its run apart.
var rungs = slices.Concat(ladder.Stages, []ladder.Stage{ladder.Stage(stageWithin), ladder.Stage(stageNICPath), ladder.Stage(stageAcross)})

func height(stage ladder.Stage) int {
	if i := slices.Index(rungs, stage); i >= 0 {
		return i
	}
	return len(rungs)
}

func lookAt(stage ladder.Stage) string {
	if Stage(stage) == stageWithin {
		return "NVLink and peer-to-peer between the GPUs"
	}
	return cmp.Or(stage.LookAt(), "NCCL's plan: the topology file and the choice of NICs")
}

// ncclShortfalls gives each failure of NCCL's runs its stage.
func (s *session) ncclShortfalls() (shortfalls []ladder.Shortfall) {
	for _, f := range s.findings().With(finding.Fail) {
		j, isOfOneRun := s.jobs[f.Subject]
		switch {
		case f.ID == finding.BenchRail || f.ID == finding.BenchScaling:
			j.stage = stageRing
		case !isOfOneRun && f.ID != finding.BenchGDR:
			continue
		case !j.across && j.stage != stageWithin: // it may be run one NIC at a time
			j.stage = stageNICPath
		}
		shortfalls = append(shortfalls, ladder.Shortfall{Finding: f, Stage: ladder.Stage(j.stage), OwnRemedy: f.ID == finding.BenchRun || f.ID == finding.BenchValues})
	}
	return shortfalls
}

// lowestRung names the lowest rung that falls short, given the shortfalls below NCCL.
// It only points at another finding, and so is never a failure of its own.
func (s *session) lowestRung(below []ladder.Shortfall, isUnjudged map[ladder.Stage]bool) finding.Finding {
	f := finding.Finding{ID: finding.BenchLowest, Status: finding.Pass, Subject: "the ladder", Expected: "no rung that falls short"}
	var measured, unjudged, unmeasured []string
	shortfalls := slices.Concat(below, s.ncclShortfalls())
	slices.SortStableFunc(shortfalls, func(a, b ladder.Shortfall) int {
		return cmp.Or(height(a.Stage)-height(b.Stage), b.Status.Severity()-a.Status.Severity())
	})
	for _, stage := range rungs {
		switch {
		case len(shortfalls) > 0 && height(stage) >= height(shortfalls[0].Stage):
		case isUnjudged[stage]:
			unjudged = append(unjudged, string(stage))
		case s.out.ladder.Measured(stage) || slices.ContainsFunc(s.out.Results, func(r Result) bool { return r.Stage == Stage(stage) }):
			measured = append(measured, string(stage))
		default:
			unmeasured = append(unmeasured, string(stage))
		}
	}
	switch {
	case len(shortfalls) > 0:
		first := shortfalls[0]
		f.Status, f.Subject = finding.Warn, string(first.Stage)
		f.Observed = fmt.Sprintf("the lowest rung that falls short, at %s (see %s)", first.Subject, first.ID)
		f.Remedy = first.Remedy
		s.pointer = fmt.Sprintf(" The lowest rung that falls short is %s, at %s.", first.Stage, first.Subject)
		if !first.OwnRemedy {
			f.Remedy = finding.Advise(fmt.Sprintf("look at %s; this is a pointer, not a proof", lookAt(first.Stage)))
			s.pointer += fmt.Sprintf(" As a pointer and not a proof: look at %s.", lookAt(first.Stage))
		}
		if i := slices.IndexFunc(shortfalls, func(each ladder.Shortfall) bool { return each.Status == finding.Fail }); i > 0 {
			f.Observed += fmt.Sprintf("; that is a warning, and the lowest that fails is %s, at %s", shortfalls[i].Stage, shortfalls[i].Subject)
		}
	case len(measured) == 0:
		f.Status, f.Observed = finding.Skip, "no rung was judged"
	default:
		f.Observed = "nothing was found short in " + strings.Join(measured, ", ")
	}
	if len(unjudged) > 0 {
		f.Observed += "; measured, with nothing to judge by: " + strings.Join(unjudged, ", ")
	}
	if len(unmeasured) > 0 {
		f.Observed += "; not measured: " + strings.Join(unmeasured, ", ")
	}
	return f
}
