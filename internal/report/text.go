package report

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/cause"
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
	return r.lines(colour) + "\n" + paragraph([]string{r.Subject + ": " + r.tally(), r.closing()})
}

// closing gives the verdict and the conclusion, as far as there are any.
func (r Report) closing() string {
	if r.Verdict == "" {
		return r.wholeConclusion()
	}
	return strings.TrimSpace("Verdict: " + strings.ReplaceAll(r.Verdict, "-", " ") + ". " + r.wholeConclusion())
}

// Problems gives the warnings and failures among findings as text, without a report's first and last lines.
func Problems(findings finding.List, verbose bool) string {
	r := Report{Findings: findings.With(finding.Fail, finding.Warn)}.cleaned()
	if verbose {
		return r.lines(false)
	}
	return strings.Join(list.Map(r.causes(), func(c cause.Cause) string { return causeText(c, false) }), "")
}

// brief is the text without --verbose: the verdict, the causes, and a few lines on the rest.
func (r Report) brief(colour bool) string {
	o := r.overview()
	opening, ending := []string{o.Outcome, o.Caveat}, []string{o.Rest + " --verbose lists every finding."}
	switch {
	case r.Verdict != "":
		opening = append(opening, r.closing())
	// Without a verdict, a conclusion is only a note on the findings.
	case r.ConclusionCommand != "":
		ending = append(ending, r.Conclusion+":", "  "+r.ConclusionCommand)
	default:
		ending = append(ending, r.Conclusion)
	}
	paragraphs := []string{paragraph(opening)}
	for _, c := range o.Causes {
		paragraphs = append(paragraphs, causeText(c, colour))
	}
	var results []string
	for _, f := range o.Results {
		results = append(results, fmt.Sprintf("%s  %s: %s", label(f.Status, colour), f.Subject, f.Observed))
	}
	if len(results) > 0 {
		paragraphs = append(paragraphs, paragraph(results))
	}
	if len(o.Hints) > 0 {
		paragraphs = append(paragraphs, "To learn more:\n  - "+strings.Join(o.Hints, "\n  - ")+"\n")
	}
	return strings.Join(append(paragraphs, paragraph(ending)), "\n")
}

func causeText(c cause.Cause, colour bool) string {
	const indent = "      "
	lines := []string{fmt.Sprintf("%s  %s [%s]", label(c.Status, colour), c.Summary, c.IDs[0])}
	if c.DeviceRanges != "" {
		lines = append(lines, indent+"Devices: "+c.DeviceRanges)
	}
	for _, line := range c.Evidence {
		lines = append(lines, indent+"- "+line)
	}
	lead := "Next: "
	for _, advice := range c.Advice {
		lines = append(lines, indent+lead+advice)
		lead = strings.Repeat(" ", len(lead))
	}
	if c.Command != "" {
		lines[len(lines)-1] += ":"
		lines = append(lines, indent+"  "+c.Command)
	}
	return paragraph(lines)
}

// paragraph ends each line, and leaves out the empty ones.
func paragraph(lines []string) string {
	return strings.Join(list.Without(lines, []string{""}), "\n") + "\n"
}
