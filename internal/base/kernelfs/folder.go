package kernelfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
)

// Folder is a tree on disk that is not trusted. Unlike os.DirFS, it follows no
// link out of itself. Unlike [os.Root.FS], it neither waits for a pipe nor reads a device.
type Folder struct {
	top     *os.Root
	refusal *atomic.Pointer[error]

	entered *subfolder // the one that [FS.Enter] holds open, or nil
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
func (f *Folder) ReadLink(name string) (string, error) {
	if target, err := inSubfolder(f.entered, name, readLinkAt); !errors.Is(err, errAskFolder) {
		return target, err
	}
	return lookUp(f, name, (*os.Root).Readlink)
}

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

// lookUp makes one of os.Root's calls, and notes a refusal.
func lookUp[T any](f *Folder, name string, call func(*os.Root, string) (T, error)) (T, error) {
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

// Enter returns the same tree, in which the files below dir are quicker to read.
// The tree and leave serve even with an error.
func (f FS) Enter(dir string) (tree FS, leave func(), err error) {
	folder, onDisk := f.Root.(*Folder)
	if !onDisk {
		_, err := fs.ReadDir(f.Root, dir)
		return f, func() {}, err
	}
	fd, err := inSubfolder(folder.entered, dir, openFolderAt)
	leave = func() { _ = syscall.Close(fd) }
	if err != nil {
		// With the final dot, a pipe is no folder.
		opened, err := lookUp(folder, dir+"/.", (*os.Root).Open)
		if err != nil {
			return f, func() {}, err
		}
		fd, leave = int(opened.Fd()), func() { _ = opened.Close() }
	}
	return FS{&Folder{folder.top, folder.refusal, &subfolder{fd, dir + "/"}}}, leave, nil
}

// entered returns the subfolder that Enter holds open, or nil.
func (f FS) entered() *subfolder {
	if folder, onDisk := f.Root.(*Folder); onDisk {
		return folder.entered
	}
	return nil
}

func (f FS) open(name string) (io.ReadCloser, error) {
	if file, err := inSubfolder(f.entered(), name, openFileAt); !errors.Is(err, errAskFolder) {
		return file, err
	}
	return f.Root.Open(name)
}
