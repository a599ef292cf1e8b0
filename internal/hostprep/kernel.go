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
	// Run runs a program, such as modprobe or mount.
	Run(program string, args ...string) error
	// Replace replaces or makes an ordinary file at once. With nil it removes the file.
	Replace(name string, data []byte) error
	// Idle fails with ErrStuck while the kernel is still at work on a call that any run gave up on.
	// Until then even reading that device's driver_override would block.
	Idle() error
}

var (
	// ErrTimedOut means that a call passed its time limit, and was ended.
	ErrTimedOut = errors.New("it did not finish in time")
	// ErrStuck means that a call passed its time limit and cannot be ended. It may yet take effect.
	ErrStuck = errors.New("it is stuck in the kernel, where nothing can interrupt it")
)

// Live is the running kernel.
//
// A child process makes each call that changes something. A thread that is stuck in the kernel
// would keep this process from exiting, with its lock and its output held open.
type Live struct {
	Root     string        // holds sys/ and proc/
	StateDir string        // holds the lock that each child keeps for as long as it lives
	Limit    time.Duration // for one call
	Grace    time.Duration // for a child to end, once killed
	// ScanFunc, if set, stands in for the scan of this machine.
	ScanFunc func() (*hostscan.Host, error)
}

// Tree implements Kernel.
func (l Live) Tree() kernelfs.FS { return kernelfs.FS{Root: os.DirFS(l.Root)} }

// Scan implements Kernel.
func (l Live) Scan() (*hostscan.Host, error) {
	if l.ScanFunc != nil {
		return l.ScanFunc()
	}
	return machine.ReadHost(context.Background(), "", "", nil)
}

// Write implements Kernel.
func (l Live) Write(name string, data []byte, offset int64) error {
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

// Run implements Kernel.
func (l Live) Run(program string, args ...string) error {
	return l.call(exec.Command(program, args...), "running "+program+" "+strings.Join(args, " "))
}

// Replace implements Kernel. A file's folder comes and goes with it, unless that holds other files.
func (l Live) Replace(name string, data []byte) error {
	path := filepath.Join(l.Root, name)
	if data == nil {
		defer func() { _ = syscall.Rmdir(filepath.Dir(path)) }()
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o644)
}

// Idle implements Kernel.
func (l Live) Idle() error {
	lock, err := l.lockCalls()
	if err != nil {
		return err
	}
	return lock.Close()
}

func (l Live) lockCalls() (*filelock.Lock, error) {
	path := filepath.Join(l.StateDir, "kernel.lock")
	lock, err := filelock.Take(context.Background(), path, l.Grace, func(string) {})
	if held, isHeld := errors.AsType[filelock.HeldError](err); isHeld {
		return nil, fmt.Errorf("an earlier run left behind %s: %w\n"+
			"it ends when whatever uses the device lets go; if nothing does, reboot", held.Holder, ErrStuck)
	}
	return lock, err
}

// call runs a child within the time limit. what says what it does, as in "writing 1 to /sys/x".
func (l Live) call(child *exec.Cmd, what string) error {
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
