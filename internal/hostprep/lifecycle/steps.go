package lifecycle

import (
	"context"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
)

// Status says how far a step has come.
type Status string

// The statuses.
const (
	Unchanged  Status = "unchanged" // it had nothing to do
	Planned    Status = "planned"
	Done       Status = "done"
	Failed     Status = "failed"
	NotReached Status = "not-reached"
)

// Step is one part of the way.
type Step struct {
	Name    string   `json:"name"`
	Status  Status   `json:"status"`
	Details []string `json:"details,omitempty"`

	// take makes the step's changes, and says how far it got.
	take func(context.Context) (taken Step, err error)
	// then, if set, is called after the step, whatever it had to do.
	then func()
	// onlyLooks is set for a step whose work changes nothing.
	onlyLooks bool
	// changed is set once the step has made a change, even if it then failed.
	changed bool
}

// stepOf returns the step that makes changes. about comes before their texts.
func stepOf(name string, changes change.List, about ...string) Step {
	s := Step{Name: name, Status: Unchanged, Details: slices.Concat(about, changes.Texts())}
	if len(changes) == 0 {
		return s
	}
	s.Status = Planned
	s.take = func(ctx context.Context) (Step, error) {
		made, err := changes.Run(ctx)
		return Step{Details: slices.Concat(about, made.Texts()), changed: len(made) > 0}, err
	}
	return s
}

// prepareStep shows a preview of prepare's. That makes its list again under its own lock, since
// the steps before it, and runs for other guests, change the host. take does so.
func prepareStep(preview hostprep.Plan, take func(context.Context) (hostprep.Plan, error)) Step {
	s := Step{Name: "prepare", Status: Unchanged, Details: list.Map(preview.Entries, hostprep.Entry.String)}
	if preview.Incomplete {
		s.Details = append(s.Details, "make the changes that only root on the host itself can list")
	}
	if len(s.Details) > 0 {
		s.Status = Planned
	}
	s.take = func(ctx context.Context) (Step, error) {
		made, err := take(ctx)
		return Step{Details: list.Map(made.Entries, hostprep.Entry.String), changed: len(made.Entries) > 0}, err
	}
	return s
}

// Steps is what up or down would do, or did.
type Steps struct {
	Steps []Step `json:"steps"`
	// Findings are the warnings and failures that no step fixes. With a failure, no step may be taken.
	Findings finding.List `json:"findings,omitempty"`
	Notes    []string     `json:"notes,omitempty"`
	Files    string       `json:"files,omitempty"` // the guest's folder
}

func (s *Steps) refuse(id finding.ID, subject, observed string, remedy finding.Remedy) {
	s.Findings = append(s.Findings, id.Refusal(subject, observed, remedy))
}

// Has reports whether some step has a status.
func (s *Steps) Has(status Status) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Status == status })
}

// Changes reports whether the host, libvirt or the guest is changed by a step that is planned, or was by one taken.
func (s *Steps) Changes() bool {
	return !s.Findings.Failed() && slices.ContainsFunc(s.Steps, func(step Step) bool {
		return !step.onlyLooks && (step.Status == Planned || step.changed)
	})
}

// Take takes each step in turn until one fails, and calls begins before each that has something to do.
func (s *Steps) Take(ctx context.Context, begins func(step string)) error {
	var err error
	for i := range s.Steps {
		step := &s.Steps[i]
		if err != nil {
			step.Status, step.Details = NotReached, nil
			continue
		}
		if step.Status == Planned {
			begins(step.Name)
		}
		err = step.run(ctx)
	}
	return err
}

func (s *Step) run(ctx context.Context) error {
	if s.then != nil {
		defer s.then()
	}
	if s.take == nil {
		return nil
	}
	taken, err := Step{}, context.Cause(ctx)
	if err == nil {
		taken, err = s.take(ctx)
	}
	s.Details, s.changed = taken.Details, taken.changed
	switch {
	case err != nil:
		s.Status = Failed
	case taken.changed:
		s.Status = Done
	default:
		s.Status = Unchanged
	}
	return err
}
