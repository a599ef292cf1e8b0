package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/progress"
)

// hold takes a new lock, in a folder that does not exist yet.
func hold(t *testing.T) (path string, unlock func()) {
	path = filepath.Join(t.TempDir(), "locks", "one")
	var notes strings.Builder
	unlock, err := TakeForProcess(t.Context(), path, 0, progress.To(&notes), "nothing")
	if err != nil || notes.Len() > 0 {
		t.Fatalf("a free lock gives %v, and the notes %q", err, &notes)
	}
	t.Cleanup(unlock)
	return path, unlock
}

func TestAWaiterIsToldOnceAndThenGetsTheLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, unlock := hold(t)
		time.AfterFunc(time.Second, unlock)
		var notes strings.Builder
		second, err := TakeForProcess(t.Context(), path, time.Minute, progress.To(&notes), "the first")
		if err != nil {
			t.Fatal(err)
		}
		second()
		if want := fmt.Sprintf("waiting up to 1m0s for the first: process %d\n", os.Getpid()); notes.String() != want {
			t.Errorf("got %q, want %q", &notes, want)
		}
	})
}

func TestTheWaitEndsAtItsLimitOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, _ := hold(t)
		_, err := Take(t.Context(), path, time.Second, func(string) {})
		if !errors.Is(err, HeldError{fmt.Sprint("process ", os.Getpid())}) {
			t.Errorf("at the limit: got %v", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		if _, err := Take(ctx, path, time.Hour, func(string) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: got %v", err)
		}
	})
}
