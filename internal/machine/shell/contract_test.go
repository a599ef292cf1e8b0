package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a daemon, or waits for seconds")
	}
}

func mustRun(t *testing.T, r Runner, text string) string {
	t.Helper()
	result, err := r.Run(t.Context(), Script{Text: text})
	if err != nil || result.Status != 0 {
		t.Fatalf("%s: status %d, %v\n%s", text, result.Status, err, result.Stderr)
	}
	return string(result.Stdout)
}

// family is a script whose descendants try to get away, each in its own manner.
type family struct{ tag string }

func newFamily() family { return family{"family" + rand.Text()} }

const familySize = 5

func (b family) script() string {
	return strings.ReplaceAll(`echo begun; echo warned >&2
idle='sleep 600; :'
sh -c "$idle" TAG &
setsid sh -c "$idle" TAG &
(setsid sh -c "$idle" TAG &)
(env -i /bin/sh -c "$idle" TAG &)
env -i setsid sh -c "trap '' TERM; $idle" TAG &
trap 'echo asked to stop; exit' TERM
wait`, "TAG", b.tag)
}

func (b family) count(t *testing.T, r Runner) int {
	t.Helper()
	all := mustRun(t, r, "cat /proc/[0-9]*/cmdline 2>/dev/null; :")
	return strings.Count(all, "\x00"+b.tag+"\x00")
}

func (b family) await(t *testing.T, r Runner, want int) {
	t.Helper()
	for start := time.Now(); b.count(t, r) != want; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("%d of the script's processes run, want %d", b.count(t, r), want)
		}
	}
}

// testContract holds a runner to what the Runner interface promises.
func testContract(t *testing.T, r Runner) {
	t.Run("streams and status", func(t *testing.T) {
		got, err := r.Run(t.Context(), Script{Text: `cat; printf 'it'\''s\0\377'; printf oops >&2; exit 255`})
		if err != nil || string(got.Stdout) != "it's\x00\xff" || string(got.Stderr) != "oops" || got.Status != 255 {
			t.Errorf("got %q, %q, status %d, %v", got.Stdout, got.Stderr, got.Status, err)
		}
	})
	t.Run("output beyond one libvirt message", func(t *testing.T) {
		var want strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&want, "%01000d\n", i)
		}
		if got := mustRun(t, r, `i=0; while [ $i -lt 5000 ]; do printf '%01000d\n' $i; i=$((i+1)); done`); got != want.String() {
			t.Errorf("got %d bytes that differ from the %d printed", len(got), want.Len())
		}
	})
	t.Run("output at its limit", func(t *testing.T) {
		got, err := r.Run(t.Context(), Script{Text: "printf 1234; printf 5678 >&2", MaxOutput: 4})
		if err != nil || string(got.Stdout)+string(got.Stderr) != "12345678" {
			t.Errorf("got %q, %q, %v", got.Stdout, got.Stderr, err)
		}
	})
	for _, text := range []string{"yes; sleep 600", "yes >&2; sleep 600", "yes | head -c 1001", "yes | head -c 1001 >&2"} {
		t.Run("too much output from "+text, func(t *testing.T) {
			start := time.Now()
			got, err := r.Run(t.Context(), Script{Text: text, MaxOutput: 1000})
			if kept := string(got.Stdout) + string(got.Stderr); !errors.Is(err, ErrTooMuchOutput) || !strings.HasPrefix(kept, strings.Repeat("y\n", 500)) ||
				len(got.Stdout) > 1000 || len(got.Stderr) > 1000 || time.Since(start) >= defaultTimeout {
				t.Errorf("kept %d bytes after %v: %v", len(kept), time.Since(start), err)
			}
		})
	}
	t.Run("time limit", func(t *testing.T) {
		skipIfShort(t)
		got, err := r.Run(t.Context(), Script{Text: "echo begun; sleep 600", Timeout: 4 * time.Second})
		if !errors.Is(err, ErrTimeout) || string(got.Stdout) != "begun\n" {
			t.Errorf("got %q, %v", got.Stdout, err)
		}
	})
	t.Run("a conversation", func(t *testing.T) { testConversation(t, r) })
	t.Run("cancelling leaves no process", func(t *testing.T) { testCancel(t, r) })
	t.Run("ending leaves no process", func(t *testing.T) {
		b := newFamily()
		mustRun(t, r, "sh -c 'sleep 600; :' "+b.tag+" &")
		if left := b.count(t, r); left != 0 {
			t.Errorf("%d processes are left", left)
		}
	})
}

func testCancel(t *testing.T, r Runner) {
	skipIfShort(t)
	b := newFamily()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got Result
	done := make(chan error)
	go func() {
		var err error
		got, err = r.Run(ctx, Script{Text: b.script()})
		done <- err
	}()
	b.await(t, r, familySize)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || errors.Is(err, errUnconfirmed) {
		t.Errorf("got %v, want a clean cancellation", err)
	}
	if string(got.Stdout) != "begun\nasked to stop\n" || !bytes.HasPrefix(got.Stderr, []byte("warned\n")) {
		t.Errorf("kept %q and %q", got.Stdout, got.Stderr)
	}
	if left := b.count(t, r); left != 0 {
		t.Errorf("%d processes are left", left)
	}
}

// testConversation answers only what the script has printed, so output that waits in a buffer would stall it.
func testConversation(t *testing.T, r Runner) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	data := bytes.Repeat([]byte("\x00'\n\xff"), chunkSize/3)
	sum := fmt.Sprintf("%x", sha256.Sum256(data))
	input := make(chan []byte, 1)
	var seen []byte
	watch := func(output []byte) {
		seen = append(seen, output...)
		if len(output) > 0 && string(seen) == "ready\n" {
			input <- data
		} else if bytes.Contains(seen, []byte(sum)) {
			cancel()
		}
	}
	_, err := r.Run(ctx, Script{Text: fmt.Sprintf("echo ready; head -c %d | sha256sum; cat", len(data)), Input: input, Watch: watch})
	if !errors.Is(err, context.Canceled) || errors.Is(err, errUnconfirmed) {
		t.Errorf("got %v after %q, want a clean cancellation once the digest has come", err, seen)
	}
}
