package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// notes gathers findings, and those among them that put a rung in doubt.
type notes struct {
	findings   finding.List
	shortfalls []shortfall
}

type shortfall struct {
	finding.Finding
	stage     Stage
	ownRemedy bool // the finding knows better than its rung where to look
}

func (n *notes) add(findings ...finding.Finding) { n.findings = append(n.findings, findings...) }

func (n *notes) skip(id finding.ID, subject, reason string) {
	n.add(finding.Skipped(id, subject, reason)...)
}

// lowestRung names the lowest rung that falls short, in a finding and in a sentence for the conclusion.
// It only points at another finding, and so is never a failure of its own.
func (m *Measurements) lowestRung(shortfalls []shortfall, isUnjudged map[Stage]bool) (f finding.Finding, says string) {
	f = finding.Finding{
		ID: finding.BenchLowest, Status: finding.Pass, Subject: "the ladder", Expected: "no rung that falls short",
	}
	slices.SortStableFunc(shortfalls, func(a, b shortfall) int {
		return cmp.Or(a.stage.height()-b.stage.height(), b.Status.Severity()-a.Status.Severity())
	})
	var measured, unjudged, unmeasured []string
	for _, stage := range allRungs {
		switch {
		case len(shortfalls) > 0 && stage.height() >= shortfalls[0].stage.height():
		case isUnjudged[stage]:
			unjudged = append(unjudged, string(stage))
		case m.measured(stage) || m.run(stage).ok():
			measured = append(measured, string(stage))
		default:
			unmeasured = append(unmeasured, string(stage))
		}
	}
	switch {
	case len(shortfalls) > 0:
		first := shortfalls[0]
		f.Status, f.Subject, f.Remedy = finding.Warn, string(first.stage), first.Remedy
		f.Observed = fmt.Sprintf("the lowest rung that falls short, at %s (see %s)", first.Subject, first.ID)
		says = fmt.Sprintf(" The lowest rung that falls short is %s, at %s.", first.stage, first.Subject)
		if !first.ownRemedy {
			f.Remedy = finding.Advise("look first at " + first.stage.lookAt())
			says += fmt.Sprintf(" Look first at %s.", first.stage.lookAt())
		}
		failure, fails := list.Find(shortfalls, func(s shortfall) bool { return s.Status == finding.Fail })
		if fails && first.Status != finding.Fail {
			f.Observed += fmt.Sprintf("; that is a warning, and the lowest that fails is %s, at %s",
				failure.stage, failure.Subject)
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
	return f, says
}
