package messages

import (
	"cmp"
	"slices"
	"strings"
)

// Problem is why something could not be done, and the way out if one is known.
type Problem struct {
	Reason  string `json:"reason"`
	Advice  string `json:"advice,omitempty"`
	Command string `json:"command,omitempty"` // carries the advice out
}

func (p Problem) Error() string {
	text := p.Reason
	if p.Advice != "" {
		text += "; " + p.Advice
	}
	if p.Command != "" {
		text += ":\n  " + p.Command
	}
	return text
}

// advised is an error with its way out. That is no part of its text, so callers can wrap it as any other.
type advised struct {
	error
	advice, command string
}

func (a advised) Unwrap() error { return a.error }

// Advise attaches advice to err, which only [ProblemOf] shows.
func Advise(err error, advice string) error { return advised{err, advice, ""} }

// AdviseCommand is [Advise] with a command that carries the advice out.
func AdviseCommand(err error, advice, command string) error { return advised{err, advice, command} }

// ProblemOf returns err with all the advice that was attached within it. Nil stays nil.
func ProblemOf(err error) *Problem {
	if err == nil {
		return nil
	}
	p := &Problem{Reason: err.Error()}
	var advice []string
	for _, a := range adviceWithin(err) {
		advice = append(advice, a.advice)
		p.Command = cmp.Or(p.Command, a.command)
	}
	p.Advice = strings.Join(slices.Compact(advice), "; ")
	return p
}

// adviceWithin puts that of a cause before that of the error which wraps it.
func adviceWithin(err error) (all []advised) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first
	case advised:
		return append(adviceWithin(err.error), err)
	case interface{ Unwrap() error }:
		return adviceWithin(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			all = append(all, adviceWithin(cause)...)
		}
	}
	return all
}
