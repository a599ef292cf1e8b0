package prepare

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// lockFile is a held lock. The kernel drops it when the last process that has it open ends.
type lockFile struct{ *os.File }

// heldError means that a lock did not come free in time.
type heldError struct{ holder string }

func (e heldError) Error() string { return "the lock is still held by " + e.holder }

// takeLock waits up to limit for the lock at path. It calls waiting once, if it has to wait.
func takeLock(ctx context.Context, path string, limit time.Duration, waiting func(holder string)) (*lockFile, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	holder := func() string {
		signature, _ := os.ReadFile(path) // it only improves a message
		return cmp.Or(string(signature), "an unknown process")
	}
	expired := time.After(limit)
	for told := false; ; told = true {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return &lockFile{f}, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, f.Close())
		}
		if !told {
			waiting(holder())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), f.Close())
		case <-expired:
			return nil, errors.Join(heldError{holder()}, f.Close())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// sign tells those who wait who has the lock. Failing to is no reason to stop.
func (l *lockFile) sign(holder string) {
	_ = l.Truncate(0)
	_, _ = l.WriteAt([]byte(holder), 0)
}
