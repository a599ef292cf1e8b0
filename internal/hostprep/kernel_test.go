package hostprep_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/hostprep"
)

func liveIn(t *testing.T, limit, grace time.Duration) hostprep.Live {
	return hostprep.Live{Root: t.TempDir(), StateDir: t.TempDir(), Limit: limit, Grace: grace}
}

// fifo makes a named pipe that the test holds open, so that opening it never blocks.
func fifo(t *testing.T, path string) *os.File {
	t.Helper()
	ok(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	ok(t, err)
	t.Cleanup(func() { _ = pipe.Close() })
	return pipe
}

func TestAWriteLandsAtItsOffsetOrNamesItsError(t *testing.T) {
	live := liveIn(t, time.Minute, time.Minute)
	path := filepath.Join(live.Root, "config")
	ok(t, os.WriteFile(path, []byte("abcdef"), 0o600))
	ok(t, live.Write("config", []byte{0x5d, 0}, 2))
	if got, _ := os.ReadFile(path); string(got) != "ab\x5d\x00ef" {
		t.Errorf("the file holds %q", got)
	}
	t.Setenv("LC_ALL", "C")
	ok(t, os.Symlink("/dev/full", filepath.Join(live.Root, "full")))
	says(t, live.Write("full", []byte("1\n"), 0), `writing "1" to `+live.Root, "No space left")
}

func TestABlockedWriteEndsAtTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a time limit")
	}
	live := liveIn(t, 100*time.Millisecond, time.Minute)
	fifo(t, filepath.Join(live.Root, "unbind"))
	if err := live.Write("unbind", make([]byte, 2<<20), 0); !errors.Is(err, hostprep.ErrTimedOut) {
		t.Fatalf("writing more than a pipe holds: %.200v", err)
	}
	ok(t, live.Idle())
}

// A fake dd stands in for one that is stuck in the kernel: its subshell outlives the kill.
func TestAStuckWriteIsLeftBehindAndNamedToTheNextRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a time limit")
	}
	live := liveIn(t, 2*time.Second, 100*time.Millisecond)
	release := fifo(t, filepath.Join(live.Root, "release"))
	ok(t, os.WriteFile(filepath.Join(live.Root, "dd"), []byte("#!/bin/sh\n(read -r line <\"${0%/*}/release\")\nexit\n"), 0o755))
	ok(t, os.WriteFile(filepath.Join(live.Root, "unbind"), nil, 0o600))
	t.Setenv("PATH", live.Root)

	says(t, live.Write("unbind", []byte(smallGPU+"\n"), 0), "gave up after 2s", smallGPU, "stuck in the kernel")
	says(t, live.Idle(), "an earlier run left behind process", smallGPU, "reboot")
	_, err := release.WriteString("go\n")
	ok(t, err)
	live.Grace = time.Minute
	ok(t, live.Idle())
}
