package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/lifecycle"
)

// Steps is what up or down did, or without --apply would do.
type Steps struct {
	Header
	Domain  string `json:"domain"`
	Applied bool   `json:"applied"`
	Changed bool   `json:"changed"`
	// Obstacles says what Findings fail for, with the way out.
	Obstacles []string `json:"obstacles"`
	lifecycle.Steps
	Report json.RawMessage `json:"report,omitempty"` // validate's

	validation *Report
}

// NewSteps returns the outcome of a command's steps for a domain.
func NewSteps(command, domain string, applied bool, steps lifecycle.Steps) *Steps {
	steps.Notes = list.Distinct(list.Map(steps.Notes, termtext.Line))
	obstacles := list.Map(hostprep.Describe(steps.Findings.With(finding.Fail)), termtext.Text)
	return &Steps{
		Header: HeaderFor(command), Domain: domain, Applied: applied, Changed: steps.Changes(),
		Obstacles: append([]string{}, obstacles...), Steps: steps,
	}
}

// SetValidation adds validate's report, unless that is nil.
func (s *Steps) SetValidation(r *Report) (err error) {
	if r != nil {
		s.validation = r
		s.Report, err = r.Render("json", false)
	}
	return err
}

// Text gives the outcome for people: how things stand, what needs a person, the steps, and validate's report.
func (s *Steps) Text(verbose, colour bool) ([]byte, error) {
	var b strings.Builder
	b.WriteString(termtext.Line(s.headline()) + "\n\n")
	if problems := Problems(s.Findings, verbose); problems != "" {
		b.WriteString(problems + "\n")
	}
	s.writeTable(&b, verbose)
	if s.validation == nil {
		return []byte(b.String()), nil
	}
	validation := *s.validation
	validation.Verbose = verbose
	text, err := validation.Render("text", colour)
	return append([]byte(b.String()+"\n"), text...), err
}

func (s *Steps) headline() string {
	goal := s.Domain + " is up and validated"
	if s.Command == "down" {
		goal = s.Domain + " is down"
	}
	failed, stopped := list.Find(s.Steps.Steps, func(step lifecycle.Step) bool { return step.Status == lifecycle.Failed })
	switch {
	case len(s.Obstacles) > 0:
		return fmt.Sprintf("%s needs you first, and has changed nothing for %s. "+
			"See to all that failed, and run it again.", s.Command, s.Domain)
	case stopped:
		return fmt.Sprintf("%s stopped at the step %q for %s. Run again, it goes on from there.",
			s.Command, failed.Name, s.Domain)
	case s.Has(lifecycle.Planned):
		return fmt.Sprintf("%s would take these steps for %s. It has changed nothing; --apply takes them.",
			s.Command, s.Domain)
	case !s.Changed:
		return goal + ". Nothing had to change."
	}
	return goal + "."
}

func (s *Steps) writeTable(b *strings.Builder, verbose bool) {
	const mostDetails = 6
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, step := range s.Steps.Steps {
		details := step.Details
		if more := len(details) - mostDetails; more > 1 && !verbose {
			details = append(details[:mostDetails:mostDetails], fmt.Sprintf("and %d more, which --verbose lists", more))
		}
		if len(details) == 0 {
			details = []string{"-"}
		}
		lead := fmt.Sprintf("%s\t%s", step.Name, step.Status)
		for _, detail := range details {
			fmt.Fprintf(table, "%s\t%s\n", lead, termtext.Line(detail))
			lead = "\t"
		}
	}
	_ = table.Flush() // into memory
}
