package measure

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// The defaults of Options.
const (
	DefaultPassMark = 95.0
	DefaultTimeout  = 10 * time.Minute
	defaultPeerWait = 30 * time.Second
)

// Options says what to run and what to compare it with. Paths other than LogDir
// are on the machine that runs the benchmark.
type Options struct {
	Engine     Engine
	NCCLLib    string        // for the built-in engine; empty to search
	Peers      []string      // DOMAIN@URI or [USER@]HOST
	PeerWait   time.Duration // for a peer guest to boot; 0 for a short time
	Baseline   *Baseline
	PassMark   float64 // percent of the baseline
	Program    string  // the program or its folder; empty to search
	Collective nccltests.Collective
	Sizes      Sizes    // zero for the baseline's, or else the default
	Env        []string // NAME=VALUE
	Preload    string
	Mpirun     string // empty to search
	MpirunArgs []string
	Timeout    time.Duration    // for each run
	LogDir     string           // gets a new folder for the logs
	Progress   io.Writer        // may be nil
	Hardware   *ladder.Hardware // the host of a guest; nil to go by the machine's own scan
}

var (
	// A peer is a word of mpirun's hostfile, and then an argument of ssh.
	peerSyntax = regexp.MustCompile(`^(\w[\w.-]*@)?[A-Za-z0-9][\w.-]*$`)
	envSyntax  = regexp.MustCompile(`^[A-Za-z_]\w*=`)
)

// Validate reports every option that is wrong.
func (o Options) Validate() error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	for i, peer := range o.Peers {
		check(peerSyntax.MatchString(peer) || peerDomain.MatchString(peer),
			"--peer %q: give one DOMAIN@URI or [USER@]HOST; a port or an IPv6 address goes into ~/.ssh/config, under a name", peer)
		check(!slices.Contains(o.Peers[:i], peer), "--peer %q is given twice", peer)
	}
	for _, setting := range o.Env {
		check(envSyntax.MatchString(setting), "--env %q: give NAME=VALUE", setting)
		check(!strings.HasPrefix(setting, "NCCL_DEBUG_FILE="), "--env NCCL_DEBUG_FILE: the checks read NCCL's log from the output, which is kept under --log-dir")
	}
	check(o.PassMark > 1 && o.PassMark <= 100, "--pass-mark %v: give a percentage above 1 and up to 100, such as 95", o.PassMark)
	check(slices.Contains(nccltests.Collectives, o.Collective), "--collective %q: give one of %s", o.Collective, strings.Trim(fmt.Sprint(nccltests.Collectives), "[]"))
	check(o.Timeout > 0, "--bench-timeout %v: give a time such as 10m", o.Timeout)
	check(!strings.ContainsAny(o.Preload, " :"), "--preload %q: give one library, at a path without spaces or colons, where the loader would split it", o.Preload)
	check(len(o.Peers) > 0 || len(o.MpirunArgs) == 0 && o.Mpirun == "", "--mpirun and --mpirun-arg need --peer: within one guest there is no mpirun")
	check(o.Engine == "" || slices.Contains(Engines, o.Engine), "--engine %q: give builtin or nccl-tests", o.Engine)
	needs := o.needsNCCLTests()
	check(o.Engine != Builtin || needs == "", "%s needs --engine nccl-tests", needs)
	if o.Engine == NCCLTests {
		needs = "--engine nccl-tests"
	}
	check(needs == "" || o.needsBuiltin() == "", "%s is for the built-in engine, and does not go with %s; "+
		"nccl-tests takes its library from --env LD_LIBRARY_PATH=DIR, and its peers as [USER@]HOST", o.needsBuiltin(), needs)
	return exit.Input(errors.Join(problems...))
}

// setting returns the last value that the user gave to a variable.
func (o Options) setting(name string) (value string, set bool) {
	for _, s := range slices.Backward(o.Env) {
		if value, found := strings.CutPrefix(s, name+"="); found {
			return value, true
		}
	}
	return "", false
}
