package messages

import (
	"cmp"
	"errors"
)

// Problem is why something could not be done, and the way out if one is known.
type Problem struct {
	Reason  string
	Advice  string
	Command string // carries the advice out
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
func Advise(err error, advice string) error { return AdviseCommand(err, advice, "") }

// AdviseCommand is [Advise] with a command that carries the advice out.
func AdviseCommand(err error, advice, command string) error {
	if cause, found := errors.AsType[advised](err); found {
		advice, command = cause.advice+"; "+advice, cmp.Or(cause.command, command)
	}
	return advised{err, advice, command}
}

// ProblemOf returns err with its advice. Nil stays nil.
func ProblemOf(err error) *Problem {
	if err == nil {
		return nil
	}
	a, _ := errors.AsType[advised](err)
	return &Problem{err.Error(), a.advice, a.command}
}
