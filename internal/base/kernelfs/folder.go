package kernelfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
)

// Folder is a tree on disk that is not trusted. Unlike os.DirFS, it follows no
// link out of itself. Unlike [os.Root.FS], it neither waits for a pipe nor reads a device.
type Folder struct {
	top     *os.Root
	refusal *atomic.Pointer[error]

	// entered is the subfolder that [FS.Enter] holds open, or nil. Its path, with a final slash, is prefix.
	entered *os.Root
	prefix  string
}

var (
	errOutside = errors.New("a link leads out of the folder")
	errLoop    = errors.New("its symbolic links form a loop")
	errSpecial = errors.New("it is a pipe, a socket or a device, and sysfs has none")
)

// OpenFolder opens the tree at dir. The caller closes it.
func OpenFolder(dir string) (*Folder, error) {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Folder{top: top, refusal: new(atomic.Pointer[error])}, nil
}

// Path returns the name that the tree was opened by.
func (f *Folder) Path() string { return f.top.Name() }

// Close releases the tree.
func (f *Folder) Close() { _ = f.top.Close() }

// Err returns the first escaping link, loop or special file that was met. Readers
// treat a file that they cannot open as missing, which would hide the cause.
func (f *Folder) Err() error {
	if err := f.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// Open implements [fs.FS].
func (f *Folder) Open(name string) (fs.File, error) { return lookUp(f, name, openPlain) }

// ReadLink implements [fs.ReadLinkFS].
func (f *Folder) ReadLink(name string) (string, error) { return lookUp(f, name, (*os.Root).Readlink) }

// Stat implements [fs.StatFS].
func (f *Folder) Stat(name string) (fs.FileInfo, error) { return lookUp(f, name, (*os.Root).Stat) }

// Lstat implements [fs.ReadLinkFS].
func (f *Folder) Lstat(name string) (fs.FileInfo, error) { return lookUp(f, name, (*os.Root).Lstat) }

func openPlain(root *os.Root, name string) (fs.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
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

// lookUp makes one of os.Root's calls, from the entered subfolder where it can.
func lookUp[T any](f *Folder, name string, call func(*os.Root, string) (T, error)) (T, error) {
	rest, below := strings.CutPrefix(name, f.prefix)
	if f.entered != nil && below {
		result, err := call(f.entered, rest)
		if refusalOf(err) == nil {
			return result, err
		}
		// A link may leave the subfolder and still stay in the tree.
	}
	result, err := call(f.top, name)
	if cause := refusalOf(err); cause != nil {
		refusal := fmt.Errorf("%.300s: %w; copy sys/ and proc/ again, with relative links", name, cause)
		f.refusal.CompareAndSwap(nil, &refusal)
	}
	return result, err
}

func refusalOf(err error) error {
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errSpecial), errno == syscall.ENXIO:
		return errSpecial
	case errno == syscall.ELOOP:
		return errLoop
	case !fromKernel: // os.Root does not export its error for an escape
		return errOutside
	}
	return nil
}

// Optional returns the same tree for files that a reader can do without. [Folder.Err] does not report them.
func (f FS) Optional() FS {
	if folder, onDisk := f.Root.(*Folder); onDisk {
		return FS{&Folder{top: folder.top, refusal: new(atomic.Pointer[error])}}
	}
	return f
}

// Enter returns the same tree, in which the files below dir are quicker to read:
// os.Root takes two system calls for each element of a path. The tree and leave
// serve even with an error.
func (f FS) Enter(dir string) (tree FS, leave func(), err error) {
	folder, onDisk := f.Root.(*Folder)
	if !onDisk {
		_, err := fs.ReadDir(f.Root, dir)
		return f, func() {}, err
	}
	// Without the final dot, OpenRoot would wait for a pipe.
	entered, err := lookUp(folder, dir+"/.", (*os.Root).OpenRoot)
	if err != nil {
		return f, func() {}, err
	}
	inside := &Folder{top: folder.top, refusal: folder.refusal, entered: entered, prefix: dir + "/"}
	return FS{inside}, func() { _ = entered.Close() }, nil
}
