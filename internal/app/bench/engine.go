package bench

import (
	"context"
	"errors"
	"slices"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Engine is the program that measures.
type Engine string

// The engines. The empty one is chosen by what the run needs.
const (
	Builtin   Engine = "builtin"
	NCCLTests Engine = "nccl-tests"
)

// Engines lists them.
var Engines = []Engine{Builtin, NCCLTests}

// needsNCCLTests names the option that only nccl-tests can serve, or gives "".
func (o Options) needsNCCLTests() string {
	switch {
	case o.Program != "":
		return "--nccl-tests"
	case o.Preload != "":
		return "--preload"
	case len(o.Peers) > 0:
		return "--peer"
	case !slices.Contains(messages.Collectives, messages.Collective(o.Collective)):
		return "--collective " + string(o.Collective)
	case o.Baseline != nil && slices.ContainsFunc(o.Baseline.Results, func(r Result) bool { return r.Type != defaultType }):
		return "a baseline of another type than " + defaultType
	}
	return ""
}

// setUpEngine readies the program on the machine, and returns how many GPUs it can use, or 0 if it cannot tell.
func (s *session) setUpEngine(ctx context.Context) (gpus int, err error) {
	chosen := s.Engine != "" || s.NCCLLib != ""
	var builtinErr error
	if s.Engine != NCCLTests && s.needsNCCLTests() == "" && (chosen || !slices.ContainsFunc(ownGPUs(s.machine), topo.IsAMDGPU)) {
		s.Engine = Builtin
		if gpus, builtinErr = s.setUpRunner(ctx); chosen || builtinErr == nil || ctx.Err() != nil {
			return gpus, builtinErr
		}
	}
	// A machine that has nccl-tests is measured even where the runner cannot work.
	s.Engine = NCCLTests
	if err := s.findProgram(ctx); err != nil {
		if builtinErr == nil || errors.Is(builtinErr, errNoRunner) {
			return 0, errors.Join(builtinErr, err)
		}
		return 0, builtinErr
	}
	if builtinErr != nil {
		s.say("note: using nccl-tests, since the built-in engine cannot run: %v", builtinErr)
	}
	if err := s.checkPreload(ctx); err != nil {
		return 0, err
	}
	return s.driverGPUs(ctx)
}
