package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// measurement is what came of a job.
type measurement struct {
	Result
	job     job
	log     nccllog.Log
	ok      bool // it ran to its end, and no value was wrong
	checked bool
}

var (
	errorLine = regexp.MustCompile(`(?im)^.*(?:failure|error|invalid|not found|unable to).*$`)
	// Open MPI puts a complaint between two rules, and its first sentence says what is wrong.
	mpiComplaint = regexp.MustCompile(`(?ms)^-{20,}\n(.*?)(?:\.\s|\n\n|\n-{20,})`)
	cannotLoad   = regexp.MustCompile(`(?m)^.*(?:error while loading shared libraries|cannot be preloaded).*$`)
)

// attempt is one start of an engine.
type attempt struct {
	script, output string
	status         int
	err            error  // why the script did not run to its end
	stated         string // the program's own account of a failure
	wrongOn        string // ", seen on host2", where the machines with wrong values are known
	nccl           string // the version, where it is known without the log
	run            nccltests.Run
}

// startNCCLTests runs j with nccl-tests.
func (s *session) startNCCLTests(ctx context.Context, j job) attempt {
	script := s.script(j)
	result, err := s.runner.Run(ctx, shell.Script{Text: script, Timeout: s.Timeout, MaxOutput: shell.DefaultMaxOutput * max(1, s.ranks(j)/16)})
	a := attempt{script: script, output: string(result.Stdout) + "\n" + string(result.Stderr), status: result.Status, err: err}
	if runs := nccltests.Parse(termtext.Text(a.output)); len(runs) > 0 {
		a.run = runs[len(runs)-1]
	}
	return a
}

// keep saves an attempt's output and script, and returns the path of the output.
func (s *session) keep(name string, a attempt) (string, error) {
	path := filepath.Join(s.out.LogDir, name)
	err := errors.Join(os.WriteFile(path+".log", []byte(termtext.Text(a.output)), 0o600), os.WriteFile(path+".sh", []byte(termtext.Text(a.script)), 0o600))
	if err != nil {
		return "", fmt.Errorf("cannot keep the log: %w", err)
	}
	return path + ".log", nil
}

// measure runs j, keeps its log, and records a run that failed or gave wrong
// values. An error means that the benchmark cannot go on.
func (s *session) measure(ctx context.Context, j job) (measurement, error) {
	start := s.startNCCLTests
	if s.Engine == Builtin {
		start = s.startBuiltin
	}
	s.jobs[j.subject] = j
	done := s.announce(fmt.Sprintf("%s: %s", s.Collective, j.subject))
	a := start(ctx, j)
	done()
	path, err := s.keep(string(j.stage), a)
	if err != nil {
		return measurement{}, err
	}
	output, run := termtext.Text(a.output), a.run
	m, timedOut := measurement{job: j, log: nccllog.Parse(output)}, errors.Is(a.err, shell.ErrTimeout)
	m.log.Version = cmp.Or(m.log.Version, a.nccl)
	if a.err != nil && !timedOut {
		return m, fmt.Errorf("%s: %w; the output so far is in %s", j.subject, a.err, path)
	}
	if line := cannotLoad.FindString(output); line != "" {
		return m, fmt.Errorf("%s\n  Give the folder of a missing library with --env LD_LIBRARY_PATH=DIR. The log is %s", clip(line), path)
	}
	if err := s.checkShape(j, run); err != nil {
		return m, fmt.Errorf("%w; the log is %s", err, path)
	}
	m.Result = Result{Stage: j.stage, Collective: s.Collective, Type: j.dataType, Ranks: s.ranks(j), NICs: j.rails.names(), NCCL: m.log.Version, Points: pointsOf(run.Rows, j.dataType)}
	switch {
	case run.Wrong():
		s.values.Fail(j.subject, "", WrongValues(run)+a.wrongOn, finding.Advise("do not use these GPUs for work until the cause is found; the log is "+path))
	case timedOut:
		s.add(finding.BenchRun, finding.Fail, j.subject, "a run to the end", fmt.Sprintf("stopped after %v", s.Timeout), "a hang often means a port without a route, or wrong ACS or ATS settings; if it was only slow, raise --bench-timeout; the log is "+path)
	case a.status != 0:
		s.add(finding.BenchRun, finding.Fail, j.subject, "a run to the end", fmt.Sprintf("exit status %d: %s", a.status, cause(m.log, output, a.stated)), "read "+path)
	case len(m.Points) == 0 || len(run.Unread) > 0 || !run.Finished:
		s.add(finding.BenchRun, finding.Fail, j.subject, "a run to the end", "the table of results is missing, cut short or garbled", "read "+path)
	default:
		m.ok, m.checked = true, run.Checked()
		s.record(m)
	}
	return m, nil
}

func (s *session) record(m measurement) {
	s.out.Results = append(s.out.Results, m.Result)
	if m.checked {
		s.values.Pass(m.job.subject, "no wrong values")
	} else {
		s.values.Skip(m.job.subject, "the program did not check its results")
	}
}

// checkShape makes sure that the program ran the job that it was given.
func (s *session) checkShape(j job, run nccltests.Run) error {
	if run.Collective != "" && run.Collective != s.Collective {
		return fmt.Errorf("%s measures %s, not %s: see --collective", clip(s.program), clip(string(run.Collective)), s.Collective)
	}
	least, most := run.Ranks, run.Ranks
	if run.Ranks == 0 && len(run.Rows) > 0 {
		least, most, _ = run.RanksAs(s.Collective)
	}
	switch want := s.ranks(j); {
	case least == 0 || least <= want && want <= most:
		return nil
	case j.across && most == 1:
		return fmt.Errorf("%s ran as separate jobs of 1 rank, not as one of %d: it was built without MPI, or with another MPI than mpirun's. Build it with 'make MPI=1'", clip(s.program), want)
	case len(run.Rows) == 0: // it died while listing them
		return nil
	default:
		return fmt.Errorf("%s ran with %s, not %d", clip(s.program), termtext.Count(least, "rank"), want)
	}
}

// WrongValues describes a run that is [nccltests.Run.Wrong].
func WrongValues(run nccltests.Run) string {
	if i := slices.IndexFunc(run.Rows, nccltests.Row.Wrong); i >= 0 {
		return fmt.Sprintf("wrong values, first at %v", Point{Bytes: run.Rows[i].Bytes}.size())
	}
	return "wrong values in " + termtext.Count(run.OutOfBounds, "result")
}

// cause picks the line that best says why a run failed, unless the program stated that. Later ones only pass the error on.
func cause(log nccllog.Log, output, stated string) string {
	_, own := nccllog.Split(output)
	own = otherSubnetWarning.ReplaceAllString(own, "")
	line := errorLine.FindString(own)
	if m := mpiComplaint.FindStringSubmatch(own); m != nil && (line == "" || strings.Index(own, m[0]) < strings.Index(own, line)) {
		line = strings.Join(strings.Fields(m[1]), " ")
	}
	line = cmp.Or(stated, line, lastLine([]byte(own)))
	if len(log.Warnings) > 0 {
		return clip(line) + " (NCCL: " + clip(log.Warnings[0]) + ")"
	}
	return clip(line)
}

// makeLogDir gives each benchmark a new folder, so that no log replaces another.
func (s *session) makeLogDir() error {
	err := os.MkdirAll(s.LogDir, 0o755)
	if err == nil {
		s.out.LogDir, err = os.MkdirTemp(s.LogDir, time.Now().Format("20060102-150405-"))
	}
	if err != nil {
		return fmt.Errorf("cannot make a folder for the logs: %w; choose another with --log-dir", err)
	}
	s.say("the logs go to %s", s.out.LogDir)
	return nil
}
