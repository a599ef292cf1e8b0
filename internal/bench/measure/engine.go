package measure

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
	case o.Mpirun != "":
		return "--mpirun"
	case len(o.MpirunArgs) > 0:
		return "--mpirun-arg"
	case !slices.Contains(messages.Collectives, messages.Collective(o.Collective)):
		return "--collective " + string(o.Collective)
	case o.Baseline != nil && slices.ContainsFunc(o.Baseline.Results, func(r Result) bool { return r.Type != defaultType }):
		return "a baseline of another type than " + defaultType
	}
	return ""
}

// needsBuiltin names the option that only the built-in engine can serve, or gives "".
func (o Options) needsBuiltin() string {
	switch {
	case o.NCCLLib != "":
		return "--nccl-lib"
	case slices.ContainsFunc(o.Peers, peerDomain.MatchString):
		return "--peer DOMAIN@URI"
	}
	return ""
}

// setUpEngine chooses the engine and readies it. It returns how many GPUs that can use, or 0 if it cannot tell.
func (s *session) setUpEngine(ctx context.Context) (gpus int, err error) {
	chosen := s.Engine == Builtin || s.needsBuiltin() != ""
	if !chosen && (s.Engine == NCCLTests || s.needsNCCLTests() != "" || slices.ContainsFunc(ownGPUs(s.machine), topo.IsAMDGPU)) {
		s.Engine = NCCLTests
		if err := s.findProgram(ctx); err != nil {
			return 0, err
		}
		return s.setUpNCCLTests(ctx)
	}
	s.Engine = Builtin
	err = s.enlist(ctx)
	obstacle := err
	if err == nil {
		obstacle = s.whyNotNCCL()
	}
	if obstacle == nil || chosen || ctx.Err() != nil {
		return len(s.members[0].inventory.GPUs), err
	}
	// A machine that has nccl-tests is measured even where the runner cannot work.
	if notFound := s.findProgram(ctx); notFound != nil {
		if errors.Is(err, errNoRunner) {
			err = errors.Join(err, notFound)
		}
		return len(s.members[0].inventory.GPUs), err
	}
	s.say("note: using nccl-tests, since the built-in engine cannot run: %v", obstacle)
	s.dismiss(ctx)
	s.Engine = NCCLTests
	return s.setUpNCCLTests(ctx)
}

func (s *session) setUpNCCLTests(ctx context.Context) (gpus int, err error) {
	if err := s.checkPreload(ctx); err != nil {
		return 0, err
	}
	return s.driverGPUs(ctx)
}
