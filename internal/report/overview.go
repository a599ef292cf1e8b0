package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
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
	o := overview{Causes: r.causes()}
	// Once there is a cause to follow up, asking for other kinds of file only distracts.
	o.Hints = hints(slices.DeleteFunc(r.Findings.With(finding.Skip), func(f finding.Finding) bool {
		return f.NoInput && len(o.Causes) > 0
	}))
	o.Outcome = fmt.Sprintf("%s %s in %s.", r.Command, outcome(o.Causes, len(r.Findings.With(finding.Pass)) > 0), cmp.Or(r.Title, r.Subject))
	o.Results = results(slices.Concat(r.Findings.With(finding.Pass), r.Findings.With(finding.Skip)))
	// A check has passed only if it did so for every subject.
	all, skipped := r.Findings.IDs(), r.Findings.With(finding.Skip).IDs()
	notPassed := slices.Concat(r.Findings.With(finding.Fail), r.Findings.With(finding.Warn), r.Findings.With(finding.Skip)).IDs()
	o.Rest = termtext.Count(len(all)-len(notPassed), "check") + " passed"
	if len(skipped) > 0 {
		o.Rest += fmt.Sprintf("; %d could not look (%s)", len(skipped), someOf(skipped))
	}
	o.Rest += "."
	switch {
	case r.Stopped:
		o.Caveat = "An error stopped it before all checks were made, so there may be more to find."
	case 2*len(skipped) > len(all):
		o.Caveat = fmt.Sprintf("There may be more to find: %d of %s could not look%s.",
			len(skipped), termtext.Count(len(all), "check"), commonReason(r.Findings.With(finding.Skip)))
	}
	return o
}

// results picks from passes and skips as the table of findings says, and counts those that it leaves out.
func results(findings finding.List) finding.List {
	findings = slices.DeleteFunc(findings, func(f finding.Finding) bool { return f.ID.Entry().Results == 0 || f.NoInput })
	var shown finding.List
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

// hints gives the remedies of skips, less each that only begins another.
func hints(skips finding.List) []string {
	var kept []string
	for _, f := range skips {
		text := f.Remedy.String()
		saysAsMuch := func(hint string) bool { return strings.HasPrefix(hint, text) }
		if text != "" && !slices.ContainsFunc(kept, saysAsMuch) {
			kept = slices.DeleteFunc(kept, func(hint string) bool { return strings.HasPrefix(text, hint) })
			kept = append(kept, text)
		}
	}
	return kept
}

func outcome(causes []cause.Cause, somePassed bool) string {
	warnings := len(slices.DeleteFunc(slices.Clone(causes), func(c cause.Cause) bool { return c.Status == finding.Fail }))
	faults := len(causes) - warnings
	switch {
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

func someOf(ids []finding.ID) string {
	const most = 5
	var names []string
	for _, id := range ids {
		names = append(names, string(id))
	}
	return termtext.Some(names, most)
}

// commonReason gives the reason that most skips share, or "" if each has its own.
func commonReason(skips finding.List) string {
	count, commonest := map[string]int{}, ""
	for _, f := range skips {
		count[f.Observed]++
		if count[f.Observed] > count[commonest] {
			commonest = f.Observed
		}
	}
	if count[commonest] < 2 {
		return ""
	}
	return ". The commonest reason: " + commonest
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
