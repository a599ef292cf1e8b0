package hostprep

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
)

// Plan is what a run would do, or has done.
type Plan struct {
	// Changes are in the order in which they are made. Only Apply and Revert can make them, under their lock.
	Changes change.List
	// Entries describe the Changes, one for one.
	Entries []Entry
	// Refusals are the reasons why nothing can be changed.
	Refusals finding.List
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
		texts = append(texts, text+joint+personsPart(group[0].Remedy))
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

// draft is a plan whose steps are not yet bound to a run.
type draft struct {
	Plan
	steps []step
}

type step struct {
	verb          verb
	setting, text string
	take          func(*run) error
}

// verb is a step's word in a Change's text, in a preview, and once it is taken.
type verb struct {
	imperative    string
	planned, done Action
}

var (
	toChange = verb{"change", WouldChange, Changed}
	toUndo   = verb{"undo", WouldUndo, Undid}
	toKeep   = verb{"keep", Kept, Kept}
)

func (d *draft) refuse(id finding.ID, subject, observed string, remedy finding.Remedy) {
	d.Refusals = append(d.Refusals, id.Refusal(subject, observed, remedy))
}

func (d *draft) notef(format string, args ...any) {
	d.Notes = list.Distinct(append(d.Notes, termtext.Line(fmt.Sprintf(format, args...))))
}

// bind returns the plan with the changes that r makes. r is nil for a preview.
func (d draft) bind(r *run) Plan {
	for _, s := range d.steps {
		entry := Entry{s.verb.planned, s.setting, termtext.Line(s.text)}
		text := s.verb.imperative + " " + entry.Text
		take := func(context.Context) error {
			if r == nil {
				return errors.New("the changes of a preview cannot be made")
			}
			stop := r.log.During(func(elapsed time.Duration) string { return fmt.Sprintf("%s (%s)", text, elapsed) })
			defer stop()
			return s.take(r)
		}
		d.Entries, d.Changes = append(d.Entries, entry), append(d.Changes, change.Change{Text: text, Make: take})
	}
	return d.Plan
}
