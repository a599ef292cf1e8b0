// Package measure runs vmtopo-runner or nccl-tests in stages, within one machine and across
// several, and judges the results against a baseline and against the wire.
// Start at Run.
package measure

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/probe"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/report"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Outcome is what the benchmark found.
type Outcome struct {
	Findings   finding.List
	Verdict    Verdict
	Conclusion string
	Results    []Result
	Charts     []report.Chart // of the rungs below NCCL
	LogDir     string         // empty if nothing was started

	broken   bool // a transfer of the lower rungs failed
	ref      reference
	ladder   ladder.Ladder
	settings ladder.Settings
}

type session struct {
	Options
	runner  shell.Runner
	machine *hostscan.Host

	program, mpirun string     // of nccl-tests
	network         mpiNetwork // of nccl-tests
	members         []*member  // of the built-in engine
	gpus            int
	rails           rails
	ref             reference

	out        Outcome
	values     finding.Check
	proof      proof
	jobs       map[string]job         // NCCL's runs, by the subject of their findings
	unfinished []ladder.Shortfall     // jobs of the lower rungs that gave no results
	pointer    string                 // the conclusion's sentence on the lowest rung that falls short
	step       atomic.Pointer[string] // how far the present run has come
}

// Run benchmarks the machine that runner reaches, of which machine is a scan.
// A run that fails is a finding; an error means that the benchmark could not be
// carried out, and the outcome then holds what was found until then.
func Run(ctx context.Context, runner shell.Runner, machine *hostscan.Host, opts Options) (Outcome, error) {
	s := newSession(runner, machine, opts)
	err := s.run(ctx)
	return s.outcome(err), err
}

func newSession(runner shell.Runner, machine *hostscan.Host, opts Options) *session {
	opts.Progress = &turnTaker{to: cmp.Or(opts.Progress, io.Discard)}
	return &session{
		Options: opts,
		runner:  runner,
		machine: machine,
		jobs:    map[string]job{},
		values:  finding.Check{ID: finding.BenchValues, Noun: "run", Expected: "no wrong values"},
	}
}

// outcome ends the session. err is what cut its stages short, or nil.
func (s *session) outcome(err error) Outcome {
	for _, cause := range causesOf(err) {
		reason, remedy, _ := strings.Cut(cause.Error(), "\n")
		s.add(finding.BenchRun, finding.Skip, "the benchmark", "", "not completed: "+termtext.Line(reason), termtext.Line(remedy))
	}
	s.out.Verdict, s.out.Conclusion = verdictOf(s.evidence(err))
	s.out.Conclusion += s.pointer
	s.out.Findings, s.out.ref = s.findings(), s.ref
	return s.out
}

func (s *session) evidence(err error) evidence {
	_, hasBaseline := s.ref[stageAcross]
	return evidence{
		proof:          s.proof,
		gpus:           s.gpus,
		peers:          len(s.Peers),
		hasBaseline:    hasBaseline,
		passMark:       s.PassMark,
		fillingSize:    s.fillingSize(),
		lowerRungsOnly: len(s.jobs) == 0 && slices.ContainsFunc(ladder.Stages, s.out.ladder.Measured),
		anyRunEnded:    len(s.out.Results) > 0 || s.values.Findings().Failed(),
		finished:       err == nil,
		failed:         s.findings().Failed(),
	}
}

// causesOf takes joined errors apart, so that each keeps a remedy of its own that can be pasted.
func causesOf(err error) []error {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined {
		return joined.Unwrap()
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

// RunHere checks this machine's software, and then benchmarks it as Run does.
func RunHere(ctx context.Context, opts Options) (Outcome, report.Report, error) {
	machine, err := hostscan.Scan()
	if err != nil {
		// A container may hide the PCI bus and still have GPUs.
		opts.say("note: cannot scan this machine, so its NICs are unknown: %v", err)
		machine = &hostscan.Host{}
	}
	runner := shell.Local{}
	software, err := probe.Software(ctx, runner, machine, slices.Concat(ownGPUs(machine), nearestNICs(machine)))
	if err != nil {
		return Outcome{}, report.Report{}, err
	}
	o, err := Run(ctx, runner, machine, opts)
	o = o.After(software.Findings())
	return o, report.Report{
		Subject: runner.Name(), Verdict: string(o.Verdict), Conclusion: o.Conclusion, Findings: o.Findings,
		Exhibits: report.Exhibits{Host: machine, Charts: o.Charts, Plots: o.Plots()},
	}, err
}

func (s *session) run(ctx context.Context) error {
	if err := s.Validate(); err != nil {
		return err
	}
	defer s.dismiss(ctx)
	offered, err := s.setUpEngine(ctx)
	if err != nil {
		return err
	}
	return s.runStages(ctx, offered)
}

// runStages needs an engine that is set up, and takes how many GPUs that offers, or 0 if it cannot tell.
func (s *session) runStages(ctx context.Context, offeredGPUs int) (err error) {
	s.inheritSettings()
	s.setUpLadder()
	s.checkFilter()
	noNCCL := s.whyNotNCCL()
	switch {
	case noNCCL == nil:
		err = s.setUpNCCL(ctx, offeredGPUs)
	case s.out.ladder.Empty():
		err = noNCCL
	default:
		s.say("note: only the rungs below NCCL can run: %v", noNCCL)
	}
	if err != nil {
		return err
	}
	if err := s.makeLogDir(); err != nil {
		return err
	}
	reportHealth := s.watchHealth(ctx)
	defer reportHealth()
	defer s.judgeLadder()
	if err := cmp.Or(s.climb(ctx), noNCCL); err != nil {
		return err
	}
	return s.runNCCL(ctx)
}

// setUpNCCL finds what would stop NCCL's stages, before anything long has run.
func (s *session) setUpNCCL(ctx context.Context, offeredGPUs int) error {
	if err := s.countGPUs(offeredGPUs); err != nil {
		return err
	}
	if err := s.matchBaseline(); err != nil {
		return err
	}
	// Each rank's part of a message is rounded down to 16 bytes, and an all-reduce to one float.
	least := hostscan.Size(16 * s.ranks(job{across: true}))
	if s.Collective == nccltests.AllReduce {
		least = 4
	}
	if s.Engine == Builtin && s.Sizes != (Sizes{}) && slices.Max(s.Sizes.list()) < least {
		return exit.Inputf("--sizes: %s needs messages of at least %d bytes here; give a size such as 1G", s.Collective, uint64(least))
	}
	return s.chooseBootstrap(ctx)
}

// inheritSettings gives the built-in engine's peers NCCL's settings from this process, as mpirun would.
// The first machine has them anyway, and ranks whose settings differ can hang.
func (s *session) inheritSettings() {
	if _, isHere := s.runner.(shell.Local); !isHere || len(s.members) < 2 {
		return
	}
	inherited := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return !strings.HasPrefix(setting, "NCCL_") || strings.HasPrefix(setting, "NCCL_DEBUG") || strings.HasPrefix(setting, "NCCL_IB_HCA=")
	})
	s.Env = append(inherited, s.Env...)
}

func (s *session) runNCCL(ctx context.Context) error {
	down, peerErr := s.chooseRails(), s.checkMPIEarly(ctx)
	if goOn, err := s.oneGuest(ctx); err != nil || !goOn {
		return err
	}
	if s.Engine == NCCLTests { // otherwise the ladder names them, on every machine
		s.out.Findings = append(s.out.Findings, down...)
	}
	if len(s.Peers) == 0 || peerErr != nil {
		return peerErr
	}
	return s.acrossGuests(ctx)
}

// countGPUs sets how many GPUs to run on, given how many the engine offers, or 0 if it cannot tell.
func (s *session) countGPUs(offered int) error {
	onBus := len(ownGPUs(s.machine))
	s.gpus = onBus
	if offered > 0 {
		s.gpus = offered
	}
	for _, name := range []string{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"} {
		if list, set := s.setting(name); set {
			s.gpus = min(s.gpus, len(strings.FieldsFunc(list, func(r rune) bool { return r == ',' })))
		}
	}
	switch {
	case s.gpus == 0:
		return fmt.Errorf("%s has no GPU to run on; one that is bound to vfio-pci can be measured only from its guest", s.runner.Name())
	case s.gpus < onBus:
		s.add(finding.BenchGPUs, finding.Warn, s.runner.Name(), "a run on all the GPUs", fmt.Sprintf("only %d of the %d GPUs on the PCI bus can be used", s.gpus, onBus),
			"unless a container or --env hides the others, see what the driver says in dmesg")
	}
	return nil
}

func (s *session) matchBaseline() (err error) {
	across := 0
	if len(s.Peers) > 0 {
		across = s.ranks(job{across: true})
	}
	s.ref, err = s.Baseline.match(s.gpus, across)
	if err != nil {
		return err
	}
	return s.ref.checkSizes(s.Sizes)
}

// chooseRails returns findings for the NICs that it had to leave out. Across machines, it is a
// failure if a GPU loses all its nearest NICs: that lowers the ceiling, so a slow run could pass.
func (s *session) chooseRails() finding.List {
	nics := nearestNICs(s.machine)
	if hca, set := s.setting("NCCL_IB_HCA"); set {
		nics = namedNICs(s.machine, hca)
	}
	isUp := func(d hostscan.Device) bool { _, problem := railOf(d); return problem == "" }
	needed := map[hostscan.Address]bool{}
	for _, gpu := range ownGPUs(s.machine) {
		nearest := topo.Nearest(s.machine, gpu.Address, nics)
		for _, nic := range nearest {
			needed[nic.Address] = needed[nic.Address] || !slices.ContainsFunc(nearest, isUp)
		}
	}
	check := finding.Check{ID: finding.BenchNICs, Expected: "an active RDMA port on each GPU's nearest NIC"}
	for _, nic := range nics {
		r, problem := railOf(nic)
		if problem == "" {
			s.rails = append(s.rails, r)
			continue
		}
		status := finding.Warn
		if needed[nic.Address] && len(s.Peers) > 0 {
			status = finding.Fail
		}
		check.Add(status, topo.NamesOf(s.machine).Full(nic.Address), "", "left out: "+problem, finding.Advise("bring the port up, or choose the NICs with --env NCCL_IB_HCA=..."))
	}
	return check.Findings()
}

func (s *session) findings() finding.List {
	return slices.Concat(s.out.Findings, s.values.Findings())
}

func (s *session) add(id finding.ID, status finding.Status, subject, expected, observed, remedy string) {
	s.out.Findings = append(s.out.Findings, finding.Finding{ID: id, Status: status, Subject: subject, Expected: expected, Observed: observed, Remedy: finding.Advise(remedy)})
}

func (s *session) skip(id finding.ID, subject, reason string) {
	s.add(id, finding.Skip, subject, "", reason, "")
}

// After puts the findings of earlier checks ahead of the benchmark's. A machine
// that failed one of them is not confirmed, however fast it ran.
func (o Outcome) After(earlier finding.List) Outcome {
	o.Findings = slices.Concat(earlier, o.Findings)
	if o.Verdict == Confirmed && earlier.Failed() {
		o.Verdict, o.Conclusion = OneGuest, "The run across machines was fast enough, but nothing is confirmed while a check fails."
	}
	return o
}
