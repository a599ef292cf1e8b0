package hostprep

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// Plan is what a run would do, or has done.
type Plan struct {
	// Entries are the changes, in their order. Only Apply and Revert can make them, under their lock.
	Entries  []Entry
	Refusals finding.List // why nothing can be changed
	Notes    []string
	// Incomplete is set in a preview where the scan does not show some setting that may have to change.
	Incomplete bool
	// Prepared is set by Revert and its preview if the domain has a record, even one without changes.
	Prepared bool
}

// Entry is one setting that is changed or given back.
type Entry struct {
	Action  Action `json:"action"`
	Setting string `json:"setting"` // hugepages, mount, apparmor, acs or driver
	Text    string `json:"text"`

	take func(*run) error
}

func (e Entry) String() string { return string(e.Action) + " " + e.Text }

// Action is what becomes of a change.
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

var onceTaken = map[Action]Action{WouldChange: Changed, WouldUndo: Undid, Kept: Kept}

// Err is the error of a plan that has refusals, and else nil.
func (p Plan) Err() error {
	if len(p.Refusals) == 0 {
		return nil
	}
	return exit.Failedf("%s\nnothing was changed", strings.Join(Describe(p.Refusals), "\n"))
}

// Describe gives a text for each remedy, with all the findings that it answers. Each is said once,
// since libvirt passes on only the first kilobyte of what a hook says.
func Describe(findings finding.List) []string {
	var texts []string
	for _, group := range list.GroupBy(findings, func(f finding.Finding) string { return f.Remedy.String() }) {
		var lines []string
		for _, alike := range list.GroupBy(group, func(f finding.Finding) string { return f.Observed }) {
			subjects := list.Map(alike, func(f finding.Finding) string { return f.Subject })
			lines = append(lines, strings.Join(list.Distinct(subjects), ", ")+": "+alike[0].Observed)
		}
		text, joint := strings.Join(lines, "\n"), "; "
		if strings.Contains(text, "\n") {
			joint = "\n"
		}
		texts = append(texts, strings.TrimSuffix(text+joint+personsPart(group[0].Remedy), joint))
	}
	return texts
}

// personsPart is what a remedy asks of a person who is running prepare already.
func personsPart(r finding.Remedy) string {
	if lead := r.Lead.String(); r.By == finding.Prepare && lead != "" {
		return lead
	}
	return r.String()
}

func (p *Plan) refuse(id finding.ID, subject, observed string, remedy finding.Remedy) {
	p.Refusals = append(p.Refusals, id.Refusal(subject, observed, remedy))
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = list.Distinct(append(p.Notes, termtext.Line(fmt.Sprintf(format, args...))))
}

func entryOf(action Action, c recorded, take func(*run) error) Entry {
	return Entry{action, c.setting().name, termtext.Line(c.String()), take}
}
