package report

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/cause"
)

// Problems gives the warnings and failures among findings as text, without a report's first and last lines.
func Problems(findings finding.List, verbose bool) string {
	r := Report{Findings: findings.With(finding.Fail, finding.Warn)}.cleaned()
	if verbose {
		return r.lines(false)
	}
	var b strings.Builder
	for _, c := range r.causes() {
		b.WriteString(causeText(c, false))
	}
	return b.String()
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
	var b strings.Builder
	for _, line := range lines {
		if line != "" {
			b.WriteString(line + "\n")
		}
	}
	return b.String()
}
