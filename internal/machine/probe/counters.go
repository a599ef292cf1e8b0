package probe

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmtopo/vmtopo/internal/check/health"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// Counters reads a machine's error counters. A reading that failed holds the reason, which is reported as a skip.
func Counters(ctx context.Context, runner shell.Runner, scope health.Scope) health.Reading {
	result, err := runner.Run(ctx, shell.Script{Text: health.Script(scope)})
	timedOut := errors.Is(err, shell.ErrTimeout)
	reading, usable := health.Parse(string(result.Stdout), timedOut)
	switch {
	case usable && (err == nil || timedOut):
		return reading
	case err == nil:
		err = fmt.Errorf("the script ended early, with status %d: %s", result.Status, result.Stderr)
	}
	return health.Failed(err)
}
