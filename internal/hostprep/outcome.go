package hostprep

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Outcome is what a run did, or in a preview would do.
type Outcome struct {
	report.Header
	Domain  string `json:"domain"`
	Applied bool   `json:"applied"` // false for a preview and for --verify
	Changed bool   `json:"changed"`
	// Incomplete is set in a preview from a source that does not show every setting.
	Incomplete bool `json:"incomplete,omitempty"`
	// Changes are in the order in which they were made.
	Changes []Entry  `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
	// Refusals are the reasons why nothing can be changed.
	Refusals []string `json:"refusals,omitempty"`
	// Findings are the checks of what only the operator can fix.
	Findings finding.List `json:"findings,omitempty"`
}

// Entry is one setting that was changed or given back.
type Entry struct {
	Action  Action `json:"action"`
	Setting string `json:"setting"` // hugepages, mount, apparmor, acs or driver
	Text    string `json:"text"`
}

// Action is what became of a change.
type Action string

// The actions, as they begin a line.
const (
	WouldChange Action = "would change"
	Changed     Action = "changed"
	WouldUndo   Action = "would undo"
	Undid       Action = "undid"
	// Kept is a change that another domain counts on, and takes over.
	Kept Action = "kept"
)

// Lines gives each change as a line of text.
func (o *Outcome) Lines() []string {
	var lines []string
	for _, e := range o.Changes {
		lines = append(lines, string(e.Action)+" "+e.Text)
	}
	return lines
}

func (o Options) result(format string, args ...any) {
	fmt.Fprintln(o.Results, termtext.Line(fmt.Sprintf(format, args...)))
}

func (o Options) note(text string) {
	text = termtext.Line(text)
	fmt.Fprintln(o.Notes, "note: "+text)
	if o.Outcome != nil {
		o.Outcome.Notes = append(o.Outcome.Notes, text)
	}
}

// report tells of a change. text describes it.
func (o Options) report(action Action, c change, text string) {
	o.result("%s %s", action, text)
	if o.Outcome != nil {
		o.Outcome.Changes = append(o.Outcome.Changes, Entry{action, c.setting().kind(), termtext.Line(text)})
		o.Outcome.Changed = o.Outcome.Changed || action != Kept
	}
}
