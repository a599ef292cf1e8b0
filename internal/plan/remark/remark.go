// Package remark collects what the planner's steps have to say, so that a user
// learns of every problem at once.
package remark

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Kind tells apart the problems that a caller may want to plan past.
type Kind int

// The kinds. After any but Other, the plan is still complete.
const (
	Other           Kind = iota
	DeviceInUse          // the host depends on a chosen device
	NarrowAddresses      // the host's CPUs cannot reach the end of the 64-bit window
	UnknownSize          // the source lacks the host's cores or memory; the guest got the least possible
)

// Problem is a reason not to use a plan.
type Problem struct {
	Kind   Kind
	Device hostscan.Address // for DeviceInUse
	Text   string           // names the cause and the way out
}

func (p Problem) Error() string { return p.Text }

// Log holds the notes and problems of one plan.
type Log struct {
	Notes    []string
	Problems []Problem
	// Tolerates, if set, picks the problems that Err leaves out.
	Tolerates func(Problem) bool
}

// Notef records something that the user should know. A repeat is dropped.
func (l *Log) Notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(l.Notes, note) {
		l.Notes = append(l.Notes, note)
	}
}

// Problemf records a problem of the kind Other.
func (l *Log) Problemf(format string, args ...any) {
	l.Add(Problem{Text: fmt.Sprintf(format, args...)})
}

// Add records a problem.
func (l *Log) Add(p Problem) { l.Problems = append(l.Problems, p) }

// Err joins the problems that are not tolerated, one a line.
func (l *Log) Err() error {
	var errs []error
	for _, p := range l.Problems {
		if l.Tolerates == nil || !l.Tolerates(p) {
			errs = append(errs, p)
		}
	}
	return errors.Join(errs...)
}
