// Package atomicfile replaces files so that a reader, or a crash, sees either
// the old content or the new.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// File is one file of a set that WriteAll writes.
type File struct {
	Name string
	Data []byte
	Mode fs.FileMode // for a new file; an existing one keeps its own
}

// Write replaces the file at path. It writes through a symbolic link, and
// straight into a device or a pipe: renaming over /dev/null as root would
// damage the machine.
func Write(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, data, mode)
	}
	return replace(filepath.Dir(path), []File{{filepath.Base(path), data, mode}})
}

// WriteAll writes files into dir, which it creates if need be. No file is
// replaced until all have been written out.
func WriteAll(dir string, files []File) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return replace(dir, files)
}

func replace(dir string, files []File) (err error) {
	var staged []*renameio.PendingFile
	defer func() {
		for _, pending := range staged {
			err = errors.Join(err, pending.Cleanup())
		}
	}()
	for _, f := range files {
		path := filepath.Join(dir, f.Name)
		pending, err := create(path, f.Mode)
		if err == nil {
			staged = append(staged, pending)
			_, err = pending.Write(f.Data)
		}
		if err != nil {
			// The path in the cause is the temporary file's, which the user never named.
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	for _, pending := range staged {
		if err := pending.CloseAtomicallyReplace(); err != nil {
			return err
		}
	}
	return nil
}

func create(path string, mode fs.FileMode) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it exists and is not a regular file")
	}
	return renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(mode), renameio.WithExistingPermissions())
}
