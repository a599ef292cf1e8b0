package report

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

var colours = map[finding.Status]string{finding.Pass: "32", finding.Warn: "33", finding.Fail: "1;31", finding.Skip: "2"}

func label(status finding.Status, colour bool) string {
	word := strings.ToUpper(string(status))
	if colour {
		return "\x1b[" + colours[status] + "m" + word + "\x1b[0m"
	}
	return word
}

// lines gives a pass or a skip one line. A run of problems with one expectation
// and one remedy states those once.
func (r Report) lines(colour bool) string {
	var b strings.Builder
	width := 0
	for _, f := range r.Findings {
		width = max(width, len(f.ID))
	}
	detail := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%*s%s: %s\n", width+8, "", name, value)
		}
	}
	for i, f := range r.Findings {
		fmt.Fprintf(&b, "%s  %-*s  %s: %s\n", label(f.Status, colour), width, f.ID, f.Subject, f.Observed)
		var next finding.Finding
		if i+1 < len(r.Findings) && r.Findings[i+1].ID == f.ID && r.Findings[i+1].Status == f.Status {
			next = r.Findings[i+1]
		}
		problem := f.Status == finding.Warn || f.Status == finding.Fail
		if problem && (next.Expected != f.Expected || next.Remedy.String() != f.Remedy.String()) {
			detail("expected", f.Expected)
		}
		if f.Status != finding.Pass && next.Remedy.String() != f.Remedy.String() {
			detail("remedy", f.Remedy.String())
		}
	}
	return b.String()
}

// listing is the text with --verbose.
func (r Report) listing(colour bool) string {
	summary := fmt.Sprintf("%s: %s\n%s", r.Subject, r.tally(), r.closing())
	return r.lines(colour) + "\n" + strings.TrimSuffix(summary, "\n") + "\n"
}

// closing gives the verdict and the conclusion, as far as there are any.
func (r Report) closing() string {
	if r.Verdict == "" {
		return r.wholeConclusion()
	}
	return strings.TrimSpace(fmt.Sprintf("Verdict: %s. %s", strings.ReplaceAll(r.Verdict, "-", " "), r.wholeConclusion()))
}
