// Package atomicfile replaces a file, or a set of files together, so that a reader
// sees either the old content or the new, however the writer ends.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// File is one file of a set that WriteAll writes.
type File struct {
	Name string // below the set's folder
	Data []byte
	// Mode is for a new file. An existing one keeps its own, unless Mode is for
	// the owner alone: then it loses what it grants to anybody else.
	Mode fs.FileMode
}

const notOwner fs.FileMode = 0o077

// Write replaces the file at path, with a mode as in [File]. It writes through a
// symbolic link, and straight into a device or a pipe: renaming over /dev/null
// as root would damage the machine.
func Write(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, mode)
	}
	defer holdSignals()()
	target := resolve(path)
	return cannotWrite(path, writeLike(target, target, data, mode))
}

// Restrict does to a file that is already open what Write would do to its mode.
func Restrict(f *os.File, mode fs.FileMode) error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || inherit(info, mode) == info.Mode().Perm() {
		return err
	}
	return f.Chmod(inherit(info, mode))
}

func inherit(old fs.FileInfo, mode fs.FileMode) fs.FileMode {
	if mode&notOwner == 0 {
		return old.Mode().Perm() &^ notOwner
	}
	return old.Mode().Perm()
}

// writeLike writes the file at path as the successor of the one at old, which need not exist.
func writeLike(old, path string, data []byte, mode fs.FileMode) error {
	permissions := renameio.WithPermissions(mode)
	if info, err := os.Stat(old); err == nil {
		if !info.Mode().IsRegular() {
			return errors.New("it exists and is not a regular file")
		}
		permissions = renameio.WithStaticPermissions(inherit(info, mode))
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), permissions)
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

// resolve follows the symbolic links in path, whose last element need not exist.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	dir, name := filepath.Split(path)
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		return filepath.Join(target, name)
	}
	return path
}

// cannotWrite leaves out the paths in a cause: they are of temporary files, which the user never named.
func cannotWrite(path string, cause error) error {
	if cause == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](cause); ok {
		cause = errno
	}
	return fmt.Errorf("cannot write %s: %w", path, cause)
}

// holdSignals puts off the signals that end a program until release is called,
// so that they leave no temporary files.
func holdSignals() (release func()) {
	held := make(chan os.Signal, 1)
	signal.Notify(held, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	return func() {
		signal.Stop(held)
		if len(held) > 0 {
			_ = syscall.Kill(os.Getpid(), (<-held).(syscall.Signal)) // a process may always signal itself
		}
	}
}
