package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
)

// Preparation is what prepare did, or in a preview would do.
type Preparation struct {
	Header
	Domain  string `json:"domain"`
	Applied bool   `json:"applied"` // false for a preview and for --verify
	Changed bool   `json:"changed"`
	// Incomplete is set in a preview from a source that does not show every setting.
	Incomplete bool `json:"incomplete,omitempty"`
	// Changes are in the order in which they were made.
	Changes []hostprep.Entry `json:"changes"`
	Notes   []string         `json:"notes,omitempty"`
	// Refusals are the reasons why nothing can be changed.
	Refusals []string `json:"refusals,omitempty"`
	// Findings are the checks of what only the operator can fix.
	Findings finding.List `json:"findings,omitempty"`

	// Conclusion, if there is one, ends the text.
	Conclusion PrepareConclusion `json:"-"`
	// InstallCommands put in place the units and the hook that --out-dir wrote.
	InstallCommands string `json:"-"`
}

// PrepareConclusion is what prepare says of the domain after any changes.
type PrepareConclusion string

// The conclusions.
const (
	NothingToChange PrepareConclusion = "nothing to change"
	MoreToChange    PrepareConclusion = "there may be more to change than this source shows"
	NothingToRevert PrepareConclusion = "nothing to revert"
	Reverted        PrepareConclusion = "reverted"
	MayStart        PrepareConclusion = "may start"
)

// NewPreparation describes a plan, which was either applied or only previewed.
func NewPreparation(domain string, plan hostprep.Plan, applied bool) *Preparation {
	alters := slices.ContainsFunc(plan.Entries, func(e hostprep.Entry) bool { return e.Action != hostprep.Kept })
	return &Preparation{
		Header:     HeaderFor("prepare"),
		Domain:     domain,
		Applied:    applied,
		Changed:    alters && (applied || len(plan.Refusals) == 0), // a refused --apply would change nothing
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
func (p *Preparation) LeftToDo(verbose bool) string {
	var text strings.Builder
	if problems := Problems(p.Findings, verbose); problems != "" {
		text.WriteString("prepare leaves these to you:\n" + problems)
	}
	if p.InstallCommands != "" {
		text.WriteString("To ready the host at every boot, run as root:\n\n" + p.InstallCommands)
	}
	return text.String()
}
