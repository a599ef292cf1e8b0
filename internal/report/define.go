package report

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
)

// Definition is what define did, or in a dry run would do.
type Definition struct {
	Header
	Domain  string `json:"domain"`
	Applied bool   `json:"applied"` // false for a dry run
	Changed bool   `json:"changed"`
	Started bool   `json:"started"`
	define.Result
}

// NewDefinition returns that of a run which has changed nothing yet.
func NewDefinition(domain string, applied bool) *Definition {
	unchanged := define.Result{Definition: define.Unchanged}
	return &Definition{Header: HeaderFor("define"), Domain: domain, Applied: applied, Result: unchanged}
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
