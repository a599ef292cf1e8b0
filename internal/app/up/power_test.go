package up

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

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
		m := newFakeMachine(t)
		m.daemon.stateErrs = []error{c.answer}
		err := vm{m.Machine, m.daemon, "trainer"}.shutDown(t.Context(), c.limit, io.Discard)
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if errors.Is(err, errBusy) && strings.Contains(err.Error(), "destroy") {
			t.Errorf("%s: a guest that may be exiting is to be destroyed: %v", name, err)
		}
	}
}

func TestAGuestIsNotDownUntilItsQEMUHasExited(t *testing.T) {
	m := newFakeMachine(t)
	ok(t, m.daemon.Start(t.Context(), "trainer", 0))
	qemu := m.qemuOf("trainer")
	ok(t, os.MkdirAll(qemu.dir, 0o755))
	ok(t, os.WriteFile(filepath.Join(qemu.dir, "stat"), nil, 0o644))
	if err := qemu.awaitExit(t.Context(), time.Time{}); err == nil || !strings.Contains(err.Error(), "has yet to exit") {
		t.Errorf("while QEMU runs: %v", err)
	}
	ok(t, os.RemoveAll(qemu.dir))
	ok(t, qemu.awaitExit(t.Context(), time.Time{}))
}
