package shell

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // for the supervisor
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

//go:embed supervise.sh
var supervisor string

const (
	// grace is the time between SIGTERM and SIGKILL. mpirun takes a few seconds to end its ranks.
	grace = 5 * time.Second
	// stopLimit bounds the wait for a machine to confirm that a script has been stopped.
	stopLimit = time.Minute
	// maxScript is what Linux allows in one argument.
	maxScript = 128<<10 - 1
	// frameRoom holds the lines that the supervisor adds to a stream.
	frameRoom = 128
)

var (
	errCutOff      = errors.New("the script was cut off")
	errUnconfirmed = errors.New("the script may still be running")
)

// job is one run under supervise.sh, whichever way it travels.
type job struct {
	Script
	id             string
	stdout, stderr *stream
}

// newJob also returns a context that ends when the script must be stopped.
func newJob(ctx context.Context, s Script) (*job, context.Context, context.CancelFunc) {
	s.Timeout, s.MaxOutput = cmp.Or(s.Timeout, defaultTimeout), cmp.Or(s.MaxOutput, DefaultMaxOutput)
	j := &job{Script: s, id: rand.Text()}
	ctx, abort := context.WithCancelCause(ctx)
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, j.timeoutError())
	if len(s.Text) > maxScript {
		abort(fmt.Errorf("a script of %d bytes is beyond the limit of %d", len(s.Text), maxScript))
	}
	overflow := func() { abort(j.overflowError()) }
	newStream := func(limit int) *stream {
		return &stream{opening: []byte(j.id + "\n"), opened: make(chan struct{}), limit: limit, overflow: overflow}
	}
	j.stdout, j.stderr = newStream(s.MaxOutput), newStream(s.MaxOutput+frameRoom)
	j.stdout.watch = s.Watch
	return j, ctx, func() { cancel(); abort(nil) }
}

func (j *job) timeoutError() error { return fmt.Errorf("%w (%v)", ErrTimeout, j.Timeout) }

func (j *job) overflowError() error {
	return fmt.Errorf("%w of %d bytes", ErrTooMuchOutput, j.MaxOutput)
}

// program returns the input for a shell. The braces make the shell read all of
// it first, so that half a program never runs.
func (j *job) program(entry string) string {
	return fmt.Sprintf("{\nid=%s limit=%d grace=%d has_input=%t script=%s\n%s\n%s\nexit\n}\n",
		j.id, j.Timeout/time.Second+1, grace/time.Second, j.Input != nil, shellword.Quote(j.Text), supervisor, entry)
}

// result is called when the streams have ended. stopped is why the script was
// told to stop, if it was.
func (j *job) result(stopped error) (Result, error) {
	stderr, trailer, _ := bytes.Cut(j.stderr.body, []byte("\n"+j.id+" "))
	outcome, _, _ := bytes.Cut(trailer, []byte("\n"))
	result := Result{Stdout: j.stdout.body, Stderr: stderr[:min(len(stderr), j.MaxOutput)]}
	status, err := strconv.ParseUint(string(outcome), 10, 8)
	switch {
	case string(outcome) == "unkillable":
		return result, errors.Join(stopped, errors.New("a process of the script outlived SIGKILL; "+
			"it may be stuck in a driver, so see dmesg there"))
	case j.stdout.full || len(stderr) > j.MaxOutput:
		return result, j.overflowError()
	case stopped != nil:
		return result, stopped
	case string(outcome) == "timeout":
		return result, j.timeoutError()
	case err != nil:
		return result, errCutOff
	}
	result.Status = int(status)
	return result, nil
}

const maxExcerpt = 1 << 10

// stream collects one of a script's streams. What precedes the opening line
// comes from ssh or a login shell, and is kept apart.
type stream struct {
	opening  []byte
	limit    int
	overflow func()
	watch    func([]byte) // may be nil

	opened   chan struct{} // closed once the opening line has come
	preamble []byte        // only its end
	body     []byte
	full     bool
}

// Write never fails: the far side must be able to finish writing in order to stop.
func (s *stream) Write(p []byte) (int, error) {
	rest := p
	if !s.isOpen() {
		before, after, found := bytes.Cut(append(s.preamble, p...), s.opening)
		s.preamble, rest = before[max(0, len(before)-maxExcerpt):], after
		if found {
			close(s.opened)
		}
	}
	if room := s.limit - len(s.body); len(rest) > room {
		rest, s.full = rest[:room], true
		s.overflow()
	}
	s.body = append(s.body, rest...)
	if s.watch != nil {
		s.watch(rest)
	}
	return len(p), nil
}

func (s *stream) isOpen() bool {
	select {
	case <-s.opened:
		return true
	default:
		return false
	}
}

func excerpt(text []byte) string {
	return termtext.Line(string(text[max(0, len(text)-maxExcerpt):]))
}
