package kernelfs

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

// subfolder is an open folder of a [Folder], in which a scan reads thousands of small files. It follows
// no link, so nothing leads out of it, and takes a third fewer system calls than os.Root.
// For a link, a special file or any other surprise, it leaves the work to the Folder.
type subfolder struct {
	fd     int
	prefix string // its path in the tree, with a final slash
}

var errAskFolder = errors.New("not a plain file in the subfolder")

const openFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// inSubfolder makes a system call on the last element of name. The error is nil, fs.ErrNotExist or errAskFolder.
func inSubfolder[T any](s *subfolder, name string, call func(dir int, last string) (T, error)) (result T, err error) {
	if s == nil || !strings.HasPrefix(name, s.prefix) || !fs.ValidPath(name) {
		return result, errAskFolder
	}
	result, err = below(s.fd, name[len(s.prefix):], call)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, unix.ENOENT):
		return result, fs.ErrNotExist
	}
	return result, errAskFolder
}

func below[T any](dir int, name string, call func(dir int, last string) (T, error)) (result T, err error) {
	first, rest, deeper := strings.Cut(name, "/")
	if !deeper {
		return call(dir, first)
	}
	next, err := openFolderAt(dir, first)
	if err != nil {
		return result, err
	}
	defer func() { _ = unix.Close(next) }()
	return below(next, rest, call)
}

func openFolderAt(dir int, name string) (int, error) {
	return unix.Openat(dir, name, openFlags|unix.O_DIRECTORY, 0)
}

func openFileAt(dir int, name string) (descriptor, error) {
	fd, err := unix.Openat(dir, name, openFlags, 0)
	if err != nil {
		return 0, err
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return 0, errors.Join(errAskFolder, unix.Close(fd))
	}
	return descriptor(fd), nil
}

func readLinkAt(dir int, name string) (string, error) {
	var target [256]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	switch {
	case errors.Is(err, unix.EINVAL): // what is there is no link
		return "", unix.ENOENT
	case err == nil && n == len(target):
		return "", errAskFolder
	}
	return string(target[:max(n, 0)]), err
}

// isNoLinkAt is false for a link, whose target may or may not exist.
func isNoLinkAt(dir int, name string) (bool, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return err == nil && stat.Mode&unix.S_IFMT != unix.S_IFLNK, err
}

// descriptor is an open regular file.
type descriptor int

func (d descriptor) Read(into []byte) (int, error) { return endOfFile(unix.Read(int(d), into)) }

func (d descriptor) ReadAt(into []byte, offset int64) (int, error) {
	return endOfFile(unix.Pread(int(d), into, offset))
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

func endOfFile(n int, err error) (int, error) {
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return max(n, 0), err
}
