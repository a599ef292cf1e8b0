// Package shell runs scripts on this machine, over SSH, or through a guest's
// QEMU agent. Every run has a time limit and a bound on its output, and leaves
// nothing running when it is cancelled.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// Runner is a machine that runs scripts.
type Runner interface {
	// Run returns an error only where the script could not be run to its end.
	// What it had printed by then is still in the result. When ctx ends or the
	// time is up, the script is killed with everything that it started.
	Run(ctx context.Context, script Script) (Result, error)
	// Name says in a message which machine this is.
	Name() string
}

// Script is a POSIX shell script with its limits.
type Script struct {
	Text      string
	Timeout   time.Duration // 0 means defaultTimeout
	MaxOutput int           // bytes for each stream; 0 means DefaultMaxOutput

	// Input, if set, feeds the script's standard input, and must never be closed.
	// Such a script has to end when its standard input does, which is one way of stopping it.
	Input <-chan []byte
	// Watch, if set, gets the standard output as it arrives. It must not block.
	Watch func(output []byte)
}

// Result is what a script printed. From a guest it is untrusted: pass it
// through package termtext before showing it.
type Result struct {
	Stdout, Stderr []byte
	Status         int
}

// The limits of a Script that sets none.
const (
	defaultTimeout   = 2 * time.Minute
	DefaultMaxOutput = 16 << 20
)

// Errors that callers tell apart.
var (
	ErrTimeout       = errors.New("the time limit passed")
	ErrTooMuchOutput = errors.New("the output is beyond its limit")
)

const (
	retryInterval    = time.Second
	progressInterval = 15 * time.Second
)

// permanentError marks a failure that waiting does not fix.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Await waits up to limit until the machine runs a script, as a guest does once
// it has booted. It writes to progress only if it has to wait.
func Await(ctx context.Context, runner Runner, limit time.Duration, progress io.Writer) error {
	start := time.Now()
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	last := errors.New("no answer")
	var reported time.Time
	for {
		_, err := runner.Run(waiting, Script{Text: ":"})
		if _, permanent := errors.AsType[permanentError](err); permanent {
			return fmt.Errorf("cannot reach %s: %w", runner.Name(), err)
		}
		if err == nil {
			return nil
		}
		if waiting.Err() == nil {
			last = err
			if time.Since(reported) >= progressInterval {
				reported = time.Now()
				waited := time.Since(start).Round(time.Second)
				fmt.Fprintf(progress, "waiting for %s (%v of %v): %v\n", runner.Name(), waited, limit, err)
			}
		}
		if !pause(waiting, retryInterval) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("cannot reach %s: %w (%v): %w", runner.Name(), ErrTimeout, limit, last)
		}
	}
}
