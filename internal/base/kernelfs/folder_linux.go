package kernelfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// confiningTop returns the root's own folder if the kernel has openat2, as from
// Linux 5.6. That takes one call where os.Root takes two for each element of a path.
func confiningTop(root *os.Root) *os.File {
	top, err := root.Open(".")
	if err != nil {
		return nil
	}
	fd, err := openBeneath(top, ".", unix.O_PATH)
	if err != nil {
		_ = top.Close()
		return nil
	}
	_ = unix.Close(fd)
	return top
}

func openBeneath(top *os.File, name string, flags int) (fd int, err error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_BENEATH}
	// EAGAIN says that a rename anywhere on the machine came between the steps of a "..".
	for range 1000 {
		if fd, err = unix.Openat2(int(top.Fd()), name, &how); !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			break
		}
	}
	return fd, err
}

func (f *Folder) openConfined(name string) (fs.File, error) {
	fd, err := openBeneath(f.top, name, readFlags)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	switch err = unix.Fstat(fd, &stat); {
	case err != nil:
	case stat.Mode&unix.S_IFMT == unix.S_IFREG:
		return &bareFile{fd: fd, folder: f, name: name}, nil
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return os.NewFile(uintptr(fd), f.root.Name()+"/"+name), nil
	default:
		err = errSpecial
	}
	_ = unix.Close(fd)
	return nil, err
}

func (f *Folder) readLinkConfined(name string) (string, error) {
	fd, err := openBeneath(f.top, name, unix.O_PATH|unix.O_NOFOLLOW)
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	target, err := readLinkAt(fd, "")
	if errors.Is(err, unix.ENOENT) { // it exists, and is no link
		err = unix.EINVAL
	}
	return target, err
}

func readLinkAt(fd int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(fd, name, target[:])
	return string(target[:max(n, 0)]), err
}

// bareFile does without os.File's poller and finalizer, which a scan would set
// up and tear down for each of thousands of one-line files.
type bareFile struct {
	fd     int
	folder *Folder
	name   string
}

func (b *bareFile) Stat() (fs.FileInfo, error) { return b.folder.root.Stat(b.name) }

func (b *bareFile) Close() error {
	fd := b.fd
	b.fd = -1
	return unix.Close(fd)
}

func (b *bareFile) Read(p []byte) (int, error) {
	n, err := uninterrupted(func() (int, error) { return unix.Read(b.fd, p) })
	// A file of sysfs or a copy of one gives all that it has, up to a page. Those of procfs may not.
	if err == nil && n < len(p) && (n == 0 || n < 4096 && strings.HasPrefix(b.name, "sys/")) {
		err = io.EOF
	}
	return n, err
}

func (b *bareFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := uninterrupted(func() (int, error) { return unix.Pread(b.fd, p, offset) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func uninterrupted(read func() (int, error)) (int, error) {
	for {
		if n, err := read(); !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
	}
}
