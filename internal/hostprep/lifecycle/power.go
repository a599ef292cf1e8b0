package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

const (
	statePoll = time.Second
	// askAgain is how often a guest is asked to shut down. One that is still booting does not listen.
	askAgain = 30 * time.Second
)

// checkPower refuses a guest that only a person can get going again.
func (g Guest) checkPower(s *Steps, state libvirtd.State) {
	if state == libvirtd.Halted {
		s.refuse(finding.UpState, g.Name, "it is "+string(state),
			finding.Run("resume it, or stop it with virsh's destroy; see why", g.virsh("domstate", "--reason")))
	}
}

// AwaitAnswer waits until libvirt answers about the guest, which it does not while the guest is exiting.
func (g Guest) AwaitAnswer(ctx context.Context, limit time.Duration) error {
	return g.await(ctx, limit, func(libvirtd.State) bool { return true }, func() {})
}

func (g Guest) shutDown(limit time.Duration) change.List {
	return change.List{{Text: "ask the guest to shut down, and wait for that", Make: func(ctx context.Context) error {
		return g.powerOff(ctx, limit)
	}}}
}

// errBusy is how await ends where libvirt did not answer, as while it waits for a large guest's QEMU to exit.
var errBusy = errors.New("libvirt is still busy with it")

// await calls meanwhile, and polls, until the guest's state is one that reached accepts.
func (g Guest) await(
	ctx context.Context, limit time.Duration, reached func(libvirtd.State) bool, meanwhile func(),
) error {
	expired := time.After(limit)
	for {
		state, err := g.Daemon.State(ctx, g.Name)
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
				return fmt.Errorf("the state of %s is not known after %v, since %w", g.Name, limit, errBusy)
			}
			return fmt.Errorf("%s is still %s after %v", g.Name, state, limit)
		case <-time.After(statePoll):
		}
	}
}

// powerOff asks the guest to shut down, and waits until its QEMU has exited. It never pulls the plug.
func (g Guest) powerOff(ctx context.Context, limit time.Duration) error {
	deadline, qemu := time.Now().Add(limit), g.qemu()
	var asked time.Time
	var refusal error
	err := g.await(ctx, limit, func(s libvirtd.State) bool { return s == libvirtd.Off }, func() {
		if time.Since(asked) >= askAgain {
			g.Log.Printf("asking %s to shut down", g.Name)
			refusal, asked = g.Daemon.AskToShutDown(ctx, g.Name), time.Now()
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
	return errors.Join(err, refusal,
		fmt.Errorf("shut it down from inside, or pull its plug, and run this again: %s", g.virsh("destroy")))
}

// process is a QEMU on this machine, by its folder in /proc.
type process struct{ dir string }

// HasQEMU reports whether the system daemon runs the guest, without asking it. Only root can tell.
func (g Guest) HasQEMU() bool { return g.qemu() != nil }

// qemu returns the system daemon's QEMU for the guest, or nil if there is none.
func (g Guest) qemu() *process {
	pid, err := os.ReadFile(g.pidFile())
	if err != nil {
		return nil
	}
	return &process{g.Target.Path("/proc/" + strings.TrimSpace(string(pid)))}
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
