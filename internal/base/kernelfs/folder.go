package kernelfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
)

// Folder is a tree on disk that is not trusted. Unlike os.DirFS, it follows no
// link out of itself, and neither waits for a pipe nor reads a device.
type Folder struct {
	root    *os.Root
	top     *os.File // nil where the kernel cannot confine a lookup, and root does so step by step
	refusal atomic.Pointer[error]
}

var _ fs.ReadLinkFS = (*Folder)(nil)

var (
	errOutside = errors.New("a link leads out of the folder")
	errLoop    = errors.New("its symbolic links form a loop")
	errSpecial = errors.New("it is a pipe, a socket or a device, and sysfs has none")
)

const readFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// OpenFolder opens the tree at dir. The caller closes it.
func OpenFolder(dir string) (*Folder, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{root: root, top: confiningTop(root)}, nil
}

func (f *Folder) confined() bool { return f.top != nil }

// Close releases the tree.
func (f *Folder) Close() {
	if f.top != nil {
		_ = f.top.Close()
	}
	_ = f.root.Close()
}

// Err returns the first thing met that no copy of sysfs holds. Readers take a
// file that they cannot open for a missing one, which would hide the cause.
func (f *Folder) Err() error {
	if err := f.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Open implements [fs.FS].
func (f *Folder) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, f.failed("open", name, fs.ErrInvalid)
	}
	open := f.openStepwise
	if f.confined() {
		open = f.openConfined
	}
	file, err := open(name)
	if err != nil {
		return nil, f.failed("open", name, err)
	}
	return file, nil
}

func (f *Folder) openStepwise(name string) (fs.File, error) {
	file, err := f.root.OpenFile(name, readFlags, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		err = errSpecial
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// ReadLink implements [fs.ReadLinkFS].
func (f *Folder) ReadLink(name string) (string, error) {
	read := f.root.Readlink
	if f.confined() {
		read = f.readLinkConfined
	}
	target, err := read(name)
	if err != nil {
		return "", f.failed("readlink", name, err)
	}
	return target, nil
}

// Stat implements [fs.StatFS].
func (f *Folder) Stat(name string) (fs.FileInfo, error) {
	info, err := f.root.Stat(name)
	if err != nil {
		return nil, f.failed("stat", name, err)
	}
	return info, nil
}

// Lstat implements [fs.ReadLinkFS].
func (f *Folder) Lstat(name string) (fs.FileInfo, error) { return f.root.Lstat(name) }

func (f *Folder) failed(op, name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		// os.Root does not export its error for an escape, the only one here that is not the kernel's.
		if _, fromKernel := errors.AsType[syscall.Errno](inner.Err); fromKernel {
			err = inner.Err
		} else {
			err = syscall.EXDEV
		}
	}
	var cause error
	switch {
	case errors.Is(err, syscall.EXDEV):
		cause = errOutside
	case errors.Is(err, syscall.ELOOP):
		cause = errLoop
	case errors.Is(err, errSpecial), errors.Is(err, syscall.ENXIO):
		cause = errSpecial
	}
	if cause != nil {
		f.refusal.CompareAndSwap(nil, new(fmt.Errorf("%.300s: %w; copy sys/ and proc/ again, with relative links", name, cause)))
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
