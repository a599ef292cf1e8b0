// Package atomicfile replaces files so that a reader sees either the old content
// or the new, however the writer ends.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	return replace("", []File{{path, data, mode}})
}

// WriteAll replaces files in dir, and makes their folders. It writes them all before it replaces
// the first, so that a full disk leaves the old set. Then it replaces them in their order.
func WriteAll(dir string, files []File) error {
	for _, file := range files {
		folder := filepath.Dir(filepath.Join(dir, file.Name))
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return cannotWrite(folder, err)
		}
	}
	return replace(dir, files)
}

func replace(dir string, files []File) error {
	var written []*renameio.PendingFile
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		pending, err := openBeside(path, file.Mode)
		if err != nil {
			return cannotWrite(path, err)
		}
		defer func() { _ = pending.Cleanup() }()
		if _, err := pending.Write(file.Data); err != nil {
			return cannotWrite(path, err)
		}
		written = append(written, pending)
	}
	for i, pending := range written {
		if err := pending.CloseAtomicallyReplace(); err != nil {
			return cannotWrite(filepath.Join(dir, files[i].Name), err)
		}
	}
	return nil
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

func openBeside(path string, mode fs.FileMode) (*renameio.PendingFile, error) {
	permissions := renameio.WithPermissions(mode)
	if info, err := os.Stat(path); err == nil {
		if !info.Mode().IsRegular() {
			return nil, errors.New("it exists and is not a regular file")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
		permissions = renameio.WithStaticPermissions(inherit(info, mode))
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), permissions)
}

// cannotWrite leaves out the paths in a cause: they are of temporary files, which the user never named.
func cannotWrite(path string, cause error) error {
	if errno, ok := errors.AsType[syscall.Errno](cause); ok {
		cause = errno
	}
	return fmt.Errorf("cannot write %s: %w", path, cause)
}
