package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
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
