package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/cause"
)

// overview is what the text and the page open with.
type overview struct {
	Outcome string // "audit found 2 faults and 1 warning in trainer."
	Caveat  string // set if most checks could not look, or some were never reached
	Causes  []cause.Cause
	Results finding.List // passes and skips that are worth a line
	Hints   []string     // how to make the skipped checks
	Rest    string       // the other passes and skips
}

func (r Report) causes() []cause.Cause { return cause.Of(r.Findings, r.Exhibits.guestIsFlat()) }

func (r Report) overview() overview {
	skips := r.Findings.With(finding.Skip)
	o := overview{Causes: r.causes(), Results: results(r.Findings.With(finding.Pass, finding.Skip))}
	somePassed := len(r.Findings.With(finding.Pass)) > 0
	o.Outcome = fmt.Sprintf("%s %s in %s.", r.Command, outcome(o.Causes, somePassed), cmp.Or(r.Title, r.Subject))
	// Once there is a cause to follow up, asking for other kinds of file only distracts.
	o.Hints = hints(list.Filter(skips, func(f finding.Finding) bool { return !f.NoInput || len(o.Causes) == 0 }))
	// A check has passed only if it did so for every subject.
	all, skipped := len(r.Findings.IDs()), list.Map(skips.IDs(), func(id finding.ID) string { return string(id) })
	notPassed := len(r.Findings.With(finding.Fail, finding.Warn, finding.Skip).IDs())
	o.Rest = termtext.Count(all-notPassed, "check") + " passed"
	if len(skipped) > 0 {
		o.Rest += fmt.Sprintf("; %d could not look (%s)", len(skipped), termtext.Some(skipped, 5))
	}
	o.Rest += "."
	switch {
	case r.Stopped != nil:
		o.Caveat = "An error stopped it before all checks were made, so there may be more to find."
	case 2*len(skipped) > all:
		o.Caveat = fmt.Sprintf("There may be more to find: %d of %s could not look%s.",
			len(skipped), termtext.Count(all, "check"), commonReason(skips))
	}
	return o
}

// results picks from passes and skips as the table of findings says, and counts those that it leaves out.
func results(findings finding.List) (shown finding.List) {
	findings = list.Filter(findings, func(f finding.Finding) bool { return f.ID.Entry().Results > 0 && !f.NoInput })
	for _, id := range findings.IDs() {
		ofCheck := findings.Of(id)
		n := min(len(ofCheck), id.Entry().Results)
		if n < len(ofCheck) {
			ofCheck[n-1].Observed += fmt.Sprintf(" [and %d more]", len(ofCheck)-n)
		}
		shown = append(shown, ofCheck[:n]...)
	}
	return shown
}

// hints gives the remedies of skips, less the advice that another gives with a detail.
func hints(skips finding.List) (texts []string) {
	detailed := map[string]bool{}
	for _, f := range skips {
		detailed[f.Remedy.Advice] = detailed[f.Remedy.Advice] || f.Remedy.Detail != ""
	}
	for _, f := range skips {
		if r := f.Remedy; !r.IsZero() && (r.Detail != "" || !detailed[r.Advice]) {
			texts = append(texts, r.String())
		}
	}
	return list.Distinct(texts)
}

func outcome(causes []cause.Cause, somePassed bool) string {
	faults := len(list.Filter(causes, func(c cause.Cause) bool { return c.Status == finding.Fail }))
	switch warnings := len(causes) - faults; {
	case faults > 0 && warnings > 0:
		return "found " + termtext.Count(faults, "fault") + " and " + termtext.Count(warnings, "warning")
	case faults > 0:
		return "found " + termtext.Count(faults, "fault")
	case warnings > 0:
		return "found no fault, but " + termtext.Count(warnings, "warning") + ","
	case somePassed:
		return "found no fault"
	}
	return "could check nothing"
}

// commonReason gives the reason that most of some skips share, or "" if each has its own.
func commonReason(skips finding.List) string {
	byReason := list.GroupBy(skips, func(f finding.Finding) string { return f.Observed })
	commonest := slices.MaxFunc(byReason, func(a, b finding.List) int { return len(a) - len(b) })
	if len(commonest) < 2 {
		return ""
	}
	return ". The commonest reason: " + commonest[0].Observed
}

// guestIsFlat reports whether the guest's GPUs and NICs all reach each other through one root bus and no switch.
func (e Exhibits) guestIsFlat() bool {
	if e.Host == nil || e.Guest == nil {
		return false
	}
	var addresses []hostscan.Address
	for _, passed := range e.Passed {
		d := e.Host.Device(passed.Host)
		if d != nil && (d.Kind() == hostscan.KindGPU || d.Kind() == hostscan.KindNIC) {
			addresses = append(addresses, passed.Guest)
		}
	}
	for i, a := range addresses {
		for _, b := range addresses[:i] {
			// The functions of one card are at PIX in any tree.
			if a.Bus != b.Bus && e.Guest.Path(a, b) != hostscan.PHB {
				return false
			}
		}
		if e.Guest.Device(a) == nil || len(e.Guest.Switches(a)) > 0 {
			return false
		}
	}
	return len(addresses) > 1
}
