package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// Local is this machine. Scripts inherit the environment and the working folder.
type Local struct{}

// Name implements [Runner].
func (Local) Name() string { return "this machine" }

// Run implements [Runner].
func (Local) Run(ctx context.Context, script Script) (Result, error) {
	return runPiped(ctx, script, exec.Command("/bin/sh"))
}

// notStartedError means that the command ended without reaching the supervisor.
type notStartedError struct{ said string }

func (e notStartedError) Error() string { return "the shell did not start: " + e.said }

// runPiped runs a script through cmd, which must lead to a shell that reads its
// stdin. That stays open as a lifeline, so the script ends even if we are killed.
func runPiped(ctx context.Context, script Script, cmd *exec.Cmd) (Result, error) {
	j, ctx, cancel := newJob(ctx, script)
	defer cancel()
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	cmd.Stdout, cmd.Stderr = j.stdout, j.stderr
	// Out of the terminal's reach, it survives Ctrl-C for long enough to clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = 2 * time.Second // a ControlPersist master keeps stderr open
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return Result{}, err
	}
	if err := cmd.Start(); err != nil {
		return Result{}, permanentError{err}
	}
	go feed(ctx, j, lifeline)
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the script's status is in the streams
		close(exited)
	}()

	select {
	case <-exited:
		if !j.stderr.isOpen() {
			return Result{}, notStartedError{fmt.Sprintf("%s (%v)", excerpt(j.stderr.preamble), cmd.ProcessState)}
		}
		result, err := j.result(nil)
		if errors.Is(err, errCutOff) {
			err = fmt.Errorf("%w (%s)", err, cmd.ProcessState)
		}
		return result, err
	case <-ctx.Done():
		_ = lifeline.Close()
		return j.result(errors.Join(context.Cause(ctx), awaitStop(j, cmd, exited)))
	}
}

// feed sends the program and then the script's input. A failure shows in the streams.
func feed(ctx context.Context, j *job, stdin io.Writer) {
	_, _ = io.WriteString(stdin, j.program("supervise lifeline"))
	select {
	case <-j.stdout.opened: // any sooner, the shell could read the input as a part of its program
	case <-ctx.Done():
		return
	}
	for {
		select {
		case data := <-j.Input:
			_, _ = stdin.Write(data)
		case <-ctx.Done():
			return
		}
	}
}

func awaitStop(j *job, cmd *exec.Cmd, exited <-chan struct{}) error {
	// An ssh that is still connecting has nothing to clean up.
	for _, wait := range []time.Duration{time.Second, stopLimit} {
		select {
		case <-exited:
			return nil
		case <-time.After(wait):
		}
		if !j.stderr.isOpen() {
			break
		}
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	<-exited
	if j.stderr.isOpen() {
		return errUnconfirmed
	}
	return nil
}
