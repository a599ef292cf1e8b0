// Package exit gives each error its exit status.
package exit

import (
	"errors"
	"fmt"
)

// Status is a process exit status.
type Status int

// The exit statuses of every command.
const (
	OK          Status = 0
	CheckFailed Status = 1
	BadInput    Status = 2
	CannotRun   Status = 3
)

type statusError struct {
	error
	status Status
}

func (e statusError) Unwrap() error { return e.error }

// Input marks err as caused by what the user typed or supplied. Nil stays nil.
func Input(err error) error {
	if err == nil {
		return nil
	}
	return statusError{err, BadInput}
}

// Inputf formats an error caused by what the user typed or supplied.
func Inputf(format string, args ...any) error {
	return Input(fmt.Errorf(format, args...))
}

// Failedf formats the error of a check that ran and did not pass.
func Failedf(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), CheckFailed}
}

// StatusOf returns the exit status for err. An unmarked error is CannotRun.
func StatusOf(err error) Status {
	if err == nil {
		return OK
	}
	if marked, ok := errors.AsType[statusError](err); ok {
		return marked.status
	}
	return CannotRun
}
