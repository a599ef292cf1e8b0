package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
	"github.com/vmtopo/vmtopo/internal/hostprep/lifecycle"
)

// Outcome begins the JSON of each command that changes something.
type Outcome struct {
	Header
	Domain  string `json:"domain"`
	Applied bool   `json:"applied"` // false for a preview
	Changed bool   `json:"changed"`
}

// OutcomeOf returns that of a run which has changed nothing yet.
func OutcomeOf(command, domain string, applied bool) Outcome {
	return Outcome{Header: HeaderFor(command), Domain: domain, Applied: applied}
}

// Steps is what up or down did, or without --apply would do.
type Steps struct {
	Outcome
	Obstacles []string `json:"obstacles"`
	lifecycle.Steps
	Report json.RawMessage `json:"report,omitempty"` // validate's

	Validation *Report `json:"-"` // the same, or nil
}

// NewSteps returns the outcome of a command's steps for a domain.
func NewSteps(command, domain string, applied bool, steps lifecycle.Steps) *Steps {
	steps.Notes = list.Distinct(list.Map(steps.Notes, termtext.Line))
	obstacles := list.Map(hostprep.Describe(steps.Findings.With(finding.Fail)), termtext.Text)
	s := &Steps{Outcome: OutcomeOf(command, domain, applied), Obstacles: append([]string{}, obstacles...), Steps: steps}
	s.Changed = steps.Changes()
	return s
}

// Text gives the outcome for people: how things stand, what needs a person, the steps, and validate's report.
func (s *Steps) Text(verbose, colour bool) ([]byte, error) {
	var b strings.Builder
	b.WriteString(termtext.Line(s.headline()) + "\n\n")
	if problems := Problems(s.Findings, verbose); problems != "" {
		b.WriteString(problems + "\n")
	}
	s.writeTable(&b, verbose)
	if s.Validation == nil {
		return []byte(b.String()), nil
	}
	validation := *s.Validation
	validation.Verbose = verbose
	text, err := validation.Render("text", colour)
	return append([]byte(b.String()+"\n"), text...), err
}

func (s *Steps) headline() string {
	goal := s.Domain + " is up and validated"
	if s.Command == "down" {
		goal = s.Domain + " is down"
	}
	switch failed := s.First(lifecycle.Failed); {
	case len(s.Obstacles) > 0:
		return fmt.Sprintf("%s needs you first, and has changed nothing for %s. "+
			"See to all that failed, and run it again.", s.Command, s.Domain)
	case failed != "":
		return fmt.Sprintf("%s stopped at the step %q for %s. Run again, it goes on from there.",
			s.Command, failed, s.Domain)
	case s.First(lifecycle.Planned) != "":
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

// Preparation is what prepare did, or in a preview would do.
type Preparation struct {
	Outcome
	Incomplete bool             `json:"incomplete,omitempty"`
	Changes    []hostprep.Entry `json:"changes"`
	Notes      []string         `json:"notes,omitempty"`
	Refusals   []string         `json:"refusals,omitempty"`
	// Findings are the checks of what only the operator can fix.
	Findings finding.List `json:"findings,omitempty"`

	Conclusion      string `json:"-"`
	InstallCommands string `json:"-"`
}

// NewPreparation describes a plan, which was either applied or only previewed.
func NewPreparation(domain string, plan hostprep.Plan, applied bool) *Preparation {
	alters := slices.ContainsFunc(plan.Entries, func(e hostprep.Entry) bool { return e.Action != hostprep.Kept })
	outcome := OutcomeOf("prepare", domain, applied)
	outcome.Changed = alters && (applied || len(plan.Refusals) == 0) // a refused --apply would change nothing
	return &Preparation{
		Outcome:    outcome,
		Incomplete: plan.Incomplete,
		Changes:    append([]hostprep.Entry{}, plan.Entries...),
		Notes:      plan.Notes,
		Refusals:   hostprep.Describe(plan.Refusals),
	}
}

// Text gives a line to each change, and one to the conclusion.
func (p *Preparation) Text() []byte {
	var text []byte
	for _, entry := range p.Changes {
		text = fmt.Appendln(text, entry)
	}
	if p.Conclusion != "" {
		text = fmt.Appendf(text, "%s: %s\n", termtext.Line(p.Domain), p.Conclusion)
	}
	return text
}

// LeftToDo tells the operator what prepare does not do itself. It is for stderr.
func (p *Preparation) LeftToDo(verbose bool) (text string) {
	if problems := Problems(p.Findings, verbose); problems != "" {
		text = "prepare leaves these to you:\n" + problems
	}
	if p.InstallCommands != "" {
		text += "To ready the host at every boot, run as root:\n\n" + p.InstallCommands
	}
	return text
}

// Definition is what define did, or in a dry run would do.
type Definition struct {
	Outcome
	Started bool `json:"started"`
	define.Result
}

// Text gives the diff, and what became of the definition.
func (d *Definition) Text() string {
	var diff, outcome string
	if d.Diff != "" {
		diff = fmt.Sprintf("What the new definition of %s does:\n%s\n%s", d.Domain, d.Summary, d.Diff)
	}
	switch {
	case d.Definition == define.Unchanged:
		outcome = "unchanged"
	case d.Definition == define.Created && d.Applied:
		outcome = "defined"
	case d.Definition == define.Created:
		outcome = "would be defined (dry run)"
	case d.Applied:
		outcome = "redefined; the old definition is in " + d.Backup
	default:
		outcome = "would be redefined (dry run)"
	}
	return termtext.Text(fmt.Sprintf("%s%s: %s\n", diff, d.Domain, outcome))
}
