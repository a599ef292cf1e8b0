package lifecycle

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// fakeDaemon gives its errors to the first calls of State, and then says that the guest is off.
type fakeDaemon struct {
	libvirtd.Daemon
	errs []error
}

func (*fakeDaemon) URI() string { return "qemu:///fake" }

func (d *fakeDaemon) State(context.Context, string) (libvirtd.State, error) {
	if len(d.errs) == 0 {
		return libvirtd.Off, nil
	}
	err := d.errs[0]
	d.errs = d.errs[1:]
	return "", err
}

func TestShutDownOutlastsOnlyACallThatTimesOut(t *testing.T) {
	hungUp := errors.New("a fake daemon has hung up")
	for name, c := range map[string]struct {
		answer error
		limit  time.Duration
		want   error
	}{
		"with time left": {context.DeadlineExceeded, time.Hour, nil},
		"with none":      {context.DeadlineExceeded, 0, errBusy},
		"another error":  {hungUp, time.Hour, hungUp},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := Guest{Name: "trainer", Target: &machine.Target{Root: t.TempDir()}, Daemon: &fakeDaemon{errs: []error{c.answer}}}
			err := g.powerOff(t.Context(), c.limit)
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
			if errors.Is(err, errBusy) && strings.Contains(err.Error(), "destroy") {
				t.Errorf("%s: a guest that may be exiting is to be destroyed: %v", name, err)
			}
		})
	}
}

func TestAGuestIsNotDownUntilItsQEMUHasExited(t *testing.T) {
	g := Guest{Name: "trainer", Target: &machine.Target{Root: t.TempDir()}}
	if err := os.CopyFS(g.Target.Root, fstest.MapFS{"run/libvirt/qemu/trainer.pid": {Data: []byte("7")}, "proc/7/stat": {}}); err != nil {
		t.Fatal(err)
	}
	g.Daemon = &fakeDaemon{}
	if err := g.powerOff(t.Context(), 0); err == nil || !strings.Contains(err.Error(), "has yet to exit") {
		t.Errorf("while QEMU runs: %v", err)
	}
	if err := errors.Join(os.RemoveAll(g.Target.Path("proc")), g.powerOff(t.Context(), 0)); err != nil {
		t.Errorf("once it has exited: %v", err)
	}
}
