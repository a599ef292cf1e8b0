package hostprep

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/filelock"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/machine"
)

// Kernel is every way in which this package touches a host.
type Kernel interface {
	// Tree is the host's root folder, for reading.
	Tree() kernelfs.FS
	Scan() (*hostscan.Host, error)
	// Write writes to an existing file of the tree, at an offset. It and Run have a time limit.
	Write(name string, data []byte, offset int64) error
	Run(program string, args ...string) error
	// Replace replaces or makes an ordinary file at once. With nil it removes the file.
	Replace(name string, data []byte) error
	// Idle fails with ErrStuck while the kernel is still at work on a call that any run gave up on.
	// Until then even reading that device's driver_override would block.
	Idle() error
}

var (
	// ErrTimedOut is that of a call that was ended at its limit.
	ErrTimedOut = errors.New("it did not finish in time")
	// ErrStuck is that of one that cannot be ended. It may yet take effect.
	ErrStuck = errors.New("it is stuck in the kernel, where nothing can interrupt it")
)

// live is the running kernel.
//
// A child process makes each call that changes something. A thread that is stuck in the kernel
// would keep this process from exiting, with its lock and its output held open.
type live struct {
	Root     string                         // holds sys/ and proc/
	StateDir string                         // holds the lock that each child keeps for as long as it lives
	Limit    time.Duration                  // for one call
	Grace    time.Duration                  // for a child to end, once killed
	ScanFunc func() (*hostscan.Host, error) // if set, it stands in for the scan of this machine
}

func (l live) Tree() kernelfs.FS { return kernelfs.FS{Root: os.DirFS(l.Root)} }

func (l live) Scan() (*hostscan.Host, error) {
	if l.ScanFunc != nil {
		return l.ScanFunc()
	}
	return machine.ReadHost(context.Background(), "", "", nil)
}

func (l live) Write(name string, data []byte, offset int64) error {
	path := filepath.Join(l.Root, name)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	if offset > 0 {
		if _, err := f.Seek(offset, io.SeekStart); err != nil {
			return err
		}
	}
	// dd hands on what it reads in one write, as sysfs needs.
	dd := exec.Command("dd", "bs=4096", "status=none")
	dd.Stdin, dd.Stdout = bytes.NewReader(data), f
	return l.call(dd, fmt.Sprintf("writing %q to %s", bytes.TrimSuffix(data, []byte("\n")), path))
}

func (l live) Run(program string, args ...string) error {
	return l.call(exec.Command(program, args...), "running "+program+" "+strings.Join(args, " "))
}

// Replace lets a file's folder come and go with it, unless that holds other files.
func (l live) Replace(name string, data []byte) error {
	path := filepath.Join(l.Root, name)
	if data == nil {
		defer func() { _ = syscall.Rmdir(filepath.Dir(path)) }()
		return os.Remove(path)
	}
	return atomicfile.WriteAll(l.Root, []atomicfile.File{{Name: name, Data: data, Mode: 0o644}})
}

func (l live) Idle() error {
	lock, err := l.lockCalls()
	if err != nil {
		return err
	}
	return lock.Close()
}

func (l live) lockCalls() (*filelock.Lock, error) {
	path := filepath.Join(l.StateDir, "kernel.lock")
	lock, err := filelock.Take(context.Background(), path, l.Grace, func(string) {})
	if held, isHeld := errors.AsType[filelock.HeldError](err); isHeld {
		return nil, fmt.Errorf("an earlier run left behind %s: %w\n"+
			"it ends when whatever uses the device lets go; if nothing does, reboot", held.Holder, ErrStuck)
	}
	return lock, err
}

// call runs a child within the time limit. what says what it does, as in "writing 1 to /sys/x".
func (l live) call(child *exec.Cmd, what string) error {
	lock, err := l.lockCalls()
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	var complaint strings.Builder
	child.Stderr, child.ExtraFiles = &complaint, []*os.File{lock.File}
	if err := child.Start(); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	lock.Sign(fmt.Sprintf("process %d, %s", child.Process.Pid, what))
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	select {
	case err := <-ended:
		if err != nil {
			return fmt.Errorf("%s: %s", what, cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
		}
		return nil
	case <-time.After(l.Limit):
	}
	_ = child.Process.Kill()
	select {
	case err := <-ended:
		if err == nil {
			return nil // it finished just before the kill
		}
		return fmt.Errorf("%s: %w (%s)", what, ErrTimedOut, l.Limit)
	case <-time.After(l.Grace):
		return fmt.Errorf("gave up after %s on process %d, %s: %w", l.Limit, child.Process.Pid, what, ErrStuck)
	}
}
