package report

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

func label(status finding.Status, colour bool) string {
	word := strings.ToUpper(string(status))
	if !colour {
		return word
	}
	codes := map[finding.Status]string{finding.Pass: "32", finding.Warn: "33", finding.Fail: "1;31", finding.Skip: "2"}
	return "\x1b[" + codes[status] + "m" + word + "\x1b[0m"
}

// run is neighbouring findings of one check, status and remedy, which a report states once.
type run struct {
	ID       finding.ID
	Status   finding.Status
	Remedy   string
	Findings finding.List
}

// runsOf leaves out the remedy of a pass, and what was expected of a pass or a skip.
func runsOf(findings finding.List) (runs []run) {
	for _, f := range findings {
		remedy := f.Remedy.String()
		if f.Status == finding.Pass {
			remedy = ""
		}
		if !f.IsProblem() {
			f.Expected = ""
		}
		last := len(runs) - 1
		if last >= 0 && runs[last].ID == f.ID && runs[last].Status == f.Status && runs[last].Remedy == remedy {
			runs[last].Findings = append(runs[last].Findings, f)
		} else {
			runs = append(runs, run{f.ID, f.Status, remedy, finding.List{f}})
		}
	}
	return runs
}

// lines gives each finding a line. What several in a row expect is stated once.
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
	for _, run := range runsOf(r.Findings) {
		for i, f := range run.Findings {
			fmt.Fprintf(&b, "%s  %-*s  %s: %s\n", label(f.Status, colour), width, f.ID, f.Subject, f.Observed)
			if i == len(run.Findings)-1 || run.Findings[i+1].Expected != f.Expected {
				detail("expected", f.Expected)
			}
		}
		detail("remedy", run.Remedy)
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
	return strings.TrimSpace("Verdict: " + strings.ReplaceAll(r.Verdict, "-", " ") + ". " + r.wholeConclusion())
}
