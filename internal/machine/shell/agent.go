package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// agentEnvironment makes up for what a service lacks. Open MPI does not start without HOME.
const agentEnvironment = `export HOME="${HOME:-/root}" ` +
	`PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"`

type agentRunner struct {
	qga
	checked atomic.Bool
}

// NewAgent returns a domain's guest, reached through its QEMU guest agent.
// Scripts run as the agent's user, which is root.
func NewAgent(client AgentClient, domain string) Runner {
	return &agentRunner{qga: qga{client, domain}}
}

func (a *agentRunner) Name() string { return "guest " + a.domain }

func (a *agentRunner) Run(ctx context.Context, script Script) (Result, error) {
	j, ctx, cancel := newJob(ctx, script)
	defer cancel()
	if !a.checked.Load() {
		if err := a.checkCommands(ctx); err != nil {
			return Result{}, err
		}
		a.checked.Store(true)
	}
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	// An abandoned command would lose a process id or a piece of output, so
	// commands outlive ctx, by as long as stopping may take.
	extended, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() {
		if pause(extended, stopLimit) {
			giveUp(errors.New("the guest agent is too slow"))
		}
	})()

	// The agent holds a process's output until the exit, and libvirt cannot carry
	// more than 3 MiB of it, so it goes through files.
	run := &agentRun{qga: a.qga, job: j, dir: "/run/vmtopo-" + j.id}
	run.files = [2]guestFile{{path: run.dir + "/1", into: j.stdout}, {path: run.dir + "/2", into: j.stderr}}
	// Twice the room, so that an overlong stream shows as such after its frame is taken off.
	entry := fmt.Sprintf("%s\nsupervise_into %s %d", agentEnvironment, run.dir, j.MaxOutput+2*frameRoom)
	pid, err := a.spawn(extended, []byte(j.program(entry)))
	if err != nil {
		return Result{}, err
	}
	run.pid = pid
	return run.finish(extended, run.follow(ctx, extended))
}

type agentRun struct {
	qga
	*job
	dir   string
	files [2]guestFile
	pid   int
	last  processStatus
}

// follow polls until the supervisor exits or ctx ends. It copies output on the
// way, so that a guest that crashes does not take all of it along.
func (r *agentRun) follow(ctx, extended context.Context) (err error) {
	for interval := firstPoll; ; interval = nextPoll(interval) {
		var input <-chan []byte
		if r.stdout.isOpen() { // and so the pipe exists
			input = r.Input
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case data := <-input:
			if err := r.feed(extended, data); err != nil {
				return err
			}
			interval = firstPoll
		case <-time.After(interval):
		}
		r.last, err = r.status(extended, r.pid)
		if err != nil || r.last.Exited {
			return err
		}
		// The files may not exist yet.
		if (interval == lastPoll || r.Input != nil) && r.openFiles(extended) == nil {
			if err := r.drainFiles(extended); err != nil {
				return err
			}
		}
	}
}

// inputChunkSize keeps a command, in base64, within a socket's default buffer of 208 KiB. When libvirt
// can write only part of a command, it starts again from the beginning, and the agent never answers.
const inputChunkSize = 96 << 10

// feed writes to the script's standard input. The writer opens the pipe for reading too,
// for a moment, so that it fails rather than waits if the script has ended.
func (r *agentRun) feed(ctx context.Context, data []byte) error {
	writer := fmt.Sprintf("%s\nexec cat 3<>%s/0 >%[2]s/0 3<&-", agentEnvironment, r.dir)
	for chunk := range slices.Chunk(data, inputChunkSize) {
		if err := r.run(ctx, chunk, "-c", writer); err != nil {
			return err
		}
	}
	return nil
}

func (r *agentRun) finish(ctx context.Context, stopped error) (Result, error) {
	if !r.last.Exited {
		if errors.Is(stopped, libvirtd.ErrNotRunning) {
			return r.result(stopped)
		}
		if err := r.stop(ctx); err != nil {
			return r.result(fmt.Errorf("%w; %w, until its limit of %v: %w", stopped, errUnconfirmed, r.Timeout, err))
		}
	}
	defer r.cleanUp(ctx)
	if err := r.openFiles(ctx); err != nil {
		if stopped != nil {
			return Result{}, stopped
		}
		return Result{}, permanentError{fmt.Errorf("the guest agent cannot keep a script's output in /run "+
			"(SELinux may confine it): %s; use --ssh", excerpt(fmt.Appendf(r.last.Stderr, " %v", err)))}
	}
	return r.result(errors.Join(stopped, r.drainFiles(ctx)))
}

func (r *agentRun) stop(ctx context.Context) (err error) {
	// Once the supervisor has exited, its id may be another process's.
	r.last, err = r.status(ctx, r.pid)
	if err != nil || r.last.Exited {
		return err
	}
	if err := r.run(ctx, fmt.Appendf(nil, "kill -TERM %d\n", r.pid)); err != nil {
		return err
	}
	return r.follow(ctx, ctx)
}

func (r *agentRun) openFiles(ctx context.Context) error {
	for i, f := range r.files {
		if f.handle != nil {
			continue
		}
		handle, err := ask[int64](ctx, r.qga, "guest-file-open", qgaArguments{Path: f.path})
		if err != nil {
			return err
		}
		r.files[i].handle = &handle
	}
	return nil
}

// cleanUp ignores failure: the files are bounded, and a reboot removes them.
func (r *agentRun) cleanUp(ctx context.Context) {
	for _, f := range r.files {
		if f.handle != nil {
			_, _ = ask[struct{}](ctx, r.qga, "guest-file-close", qgaArguments{Handle: f.handle})
		}
	}
	_ = r.run(ctx, fmt.Appendf(nil, "%s\nexec rm -rf %s\n", agentEnvironment, r.dir))
}

type guestFile struct {
	path   string
	into   *stream
	handle *int64
}

// chunkSize keeps a reply far below libvirt's 4 MiB for a string, and brief in a slow guest.
const chunkSize = 512 << 10

// drainFiles copies what has been added since the last call.
func (r *agentRun) drainFiles(ctx context.Context) error {
	for _, f := range r.files {
		// A stream drops what precedes its opening line, so its own limit would not end the loop.
		for copied := 0; copied <= f.into.limit+frameRoom && !f.into.full; {
			chunk, err := ask[struct {
				Data []byte `json:"buf-b64"`
			}](ctx, r.qga, "guest-file-read", qgaArguments{Handle: f.handle, Count: chunkSize})
			if err != nil {
				return err
			}
			n, _ := f.into.Write(chunk.Data)
			copied += n
			if n < chunkSize {
				break
			}
		}
	}
	return nil
}
