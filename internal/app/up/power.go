package up

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

const (
	statePoll = time.Second
	// askAgain is how often a guest is asked to shut down. One that is still booting does not listen.
	askAgain = 30 * time.Second
)

// guest is a domain that a daemon may have.
type vm struct {
	machine Machine
	client  libvirtd.Daemon
	name    string
}

// virsh gives a command about the guest that can be pasted.
func (g vm) virsh(command string) string {
	return fmt.Sprintf("virsh --connect %s %s --domain %s", shellword.Quote(g.client.URI()), command, shellword.Quote(g.name))
}

// state tells o of a guest that only a person can get going again.
func (g vm) state(ctx context.Context, o *Outcome) (libvirtd.State, error) {
	state, err := g.client.State(ctx, g.name)
	if state == libvirtd.Halted {
		o.refuse("%s is %s; resume it, or stop it with virsh's destroy. See why: %s", g.name, state, g.virsh("domstate --reason"))
	}
	return state, err
}

// errBusy is how await ends where libvirt did not answer, as while it waits for a large guest's QEMU to exit.
var errBusy = errors.New("libvirt is still busy with it")

// await calls meanwhile, and polls, until the guest's state is one that reached accepts.
func (g vm) await(ctx context.Context, limit time.Duration, reached func(libvirtd.State) bool, meanwhile func()) error {
	expired := time.After(limit)
	for {
		state, err := g.client.State(ctx, g.name)
		busy := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil
		if !busy && (err != nil || reached(state)) {
			return err
		}
		if !busy {
			meanwhile()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-expired:
			if busy {
				return fmt.Errorf("the state of %s is not known after %v, since %w", g.name, limit, errBusy)
			}
			return fmt.Errorf("%s is still %s after %v", g.name, state, limit)
		case <-time.After(statePoll):
		}
	}
}

// shutDown asks the guest to shut down, and waits until its QEMU has exited. It never pulls the plug.
func (g vm) shutDown(ctx context.Context, limit time.Duration, progress io.Writer) error {
	deadline, qemu := time.Now().Add(limit), g.machine.qemuOf(g.name)
	var asked time.Time
	var refusal error
	err := g.await(ctx, limit, func(s libvirtd.State) bool { return s == libvirtd.Off }, func() {
		if time.Since(asked) >= askAgain {
			fmt.Fprintf(progress, "asking %s to shut down\n", g.name)
			refusal, asked = g.client.AskToShutDown(ctx, g.name), time.Now()
		}
	})
	switch {
	case err == nil:
		return qemu.awaitExit(ctx, deadline)
	case ctx.Err() != nil:
		return err
	case errors.Is(err, errBusy):
		return fmt.Errorf("%w; a large guest takes minutes to exit, so run this again", err)
	}
	return errors.Join(err, refusal, fmt.Errorf("shut it down from inside, or pull its plug, and run this again: %s", g.virsh("destroy")))
}

// process is a QEMU on this machine, by its folder in /proc.
type process struct{ dir string }

// qemuOf returns the system daemon's QEMU for a guest, or nil if there is none.
func (m Machine) qemuOf(name string) *process {
	pid, err := os.ReadFile(m.pidFile(name))
	if err != nil {
		return nil
	}
	return &process{filepath.Join(m.Root, "proc", strings.TrimSpace(string(pid)))}
}

// awaitExit outlasts libvirt, which may call a guest shut off while the kernel still unmaps its memory from its devices.
func (p *process) awaitExit(ctx context.Context, deadline time.Time) error {
	for p != nil {
		if _, err := os.Stat(p.dir + "/stat"); errors.Is(err, fs.ErrNotExist) {
			break
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the guest is off, but its QEMU (%s) has yet to exit; run this again once it has", p.dir)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(statePoll):
		}
	}
	return nil
}
