package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// AgentClient carries commands to a guest agent. [libvirtd.Client] is one.
type AgentClient interface {
	AgentCommand(ctx context.Context, domain, command string, limit time.Duration) (string, error)
}

const commandLimit = time.Minute

// qga speaks the QEMU guest agent's protocol.
type qga struct {
	client AgentClient
	domain string
}

type qgaArguments struct {
	Path    string   `json:"path,omitempty"`
	Args    []string `json:"arg,omitempty"`
	Input   []byte   `json:"input-data,omitempty"`
	Capture bool     `json:"capture-output,omitempty"`
	PID     int      `json:"pid,omitempty"`
	Handle  *int64   `json:"handle,omitempty"`
	Count   int      `json:"count,omitempty"`
}

func askOnce[T any](ctx context.Context, q qga, command string, arguments qgaArguments) (T, error) {
	var reply struct{ Return T }
	request, err := json.Marshal(struct {
		Execute   string       `json:"execute"`
		Arguments qgaArguments `json:"arguments,omitzero"`
	}{command, arguments})
	if err != nil {
		return reply.Return, err
	}
	text, err := q.client.AgentCommand(ctx, q.domain, string(request), commandLimit)
	if err != nil {
		return reply.Return, explainAgent(err, q.domain)
	}
	if err := json.Unmarshal([]byte(text), &reply); err != nil {
		return reply.Return, fmt.Errorf("the guest agent's reply to %s is malformed: %s",
			command, excerpt([]byte(err.Error())))
	}
	return reply.Return, nil
}

// ask retries while the guest is busy. libvirt greets the agent before each command and
// gives up after five seconds; the command has then not been sent, and is safe to repeat.
func ask[T any](ctx context.Context, q qga, command string, arguments qgaArguments) (T, error) {
	for start := time.Now(); ; {
		reply, err := askOnce[T](ctx, q, command, arguments)
		if !errors.Is(err, libvirtd.ErrAgentSilent) || time.Since(start) >= commandLimit || !pause(ctx, retryInterval) {
			return reply, err
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func explainAgent(err error, domain string) error {
	switch {
	case errors.Is(err, libvirtd.ErrNotRunning):
		return permanentError{fmt.Errorf("%w; start it with 'virsh start %s'", err, domain)}
	case errors.Is(err, libvirtd.ErrNoAgentChannel):
		return permanentError{fmt.Errorf("%w; add the channel org.qemu.guest_agent.0, or use --ssh", err)}
	case errors.Is(err, libvirtd.ErrAgentForbidden):
		return permanentError{fmt.Errorf("%w; run as root, or use --ssh", err)}
	case errors.Is(err, libvirtd.ErrAgentSilent):
		return fmt.Errorf("%w; if the guest is up, install qemu-guest-agent in it, or use --ssh", err)
	case libvirtd.Answered(err): // libvirt quotes the guest
		return errors.New(excerpt([]byte(err.Error())))
	}
	return err
}

// checkCommands fails if the agent blocks what a run needs, as it does by default in RHEL and its derivatives.
func (q qga) checkCommands(ctx context.Context) error {
	type command struct {
		Name    string
		Enabled bool
	}
	info, err := askOnce[struct {
		Commands []command `json:"supported_commands"`
	}](ctx, q, "guest-info", qgaArguments{})
	if err != nil {
		return err
	}
	needed := []string{"guest-exec", "guest-exec-status", "guest-file-open", "guest-file-read", "guest-file-close"}
	isBlocked := func(name string) bool { return !slices.Contains(info.Commands, command{name, true}) }
	blocked := list.Filter(needed, isBlocked)
	if len(blocked) > 0 {
		return permanentError{fmt.Errorf("the guest agent blocks %s; use --ssh, or allow that in the agent's settings "+
			"(/etc/sysconfig/qemu-ga or /etc/qemu/qemu-ga.conf)", strings.Join(blocked, ", "))}
	}
	return nil
}

// spawn starts a shell, and returns its process id. Without arguments, stdin is its program.
func (q qga) spawn(ctx context.Context, stdin []byte, args ...string) (int, error) {
	arguments := qgaArguments{Path: "/bin/sh", Args: args, Input: stdin, Capture: true}
	process, err := ask[struct{ PID int }](ctx, q, "guest-exec", arguments)
	if err == nil && process.PID <= 1 {
		err = fmt.Errorf("the guest agent claims to have started process %d", process.PID)
	}
	return process.PID, err
}

type processStatus struct {
	Exited bool
	Stderr []byte `json:"err-data"`
}

// status reports an exit only once: the agent then forgets the process.
func (q qga) status(ctx context.Context, pid int) (processStatus, error) {
	return ask[processStatus](ctx, q, "guest-exec-status", qgaArguments{PID: pid})
}

func (q qga) run(ctx context.Context, stdin []byte, args ...string) error {
	pid, err := q.spawn(ctx, stdin, args...)
	if err != nil {
		return err
	}
	for interval := firstPoll; pause(ctx, interval); interval = nextPoll(interval) {
		if status, err := q.status(ctx, pid); err != nil || status.Exited {
			return err
		}
	}
	return context.Cause(ctx)
}

const (
	firstPoll = 10 * time.Millisecond
	lastPoll  = time.Second
)

func nextPoll(interval time.Duration) time.Duration { return min(2*interval, lastPoll) }
