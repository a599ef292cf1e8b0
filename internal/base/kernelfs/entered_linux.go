package kernelfs

import (
	"encoding/binary"
	"io/fs"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// entered is a Folder with one of its folders held open. The files directly in
// that one need no lookup from the top, and the listing has told their types.
type entered struct {
	*Folder
	fd     int
	prefix string
	names  []string
	types  []byte
}

func (f *Folder) enterConfined(dir string) (fs.FS, []string, func(), error) {
	fd, err := openBeneath(f.top, dir, readFlags|unix.O_DIRECTORY)
	if err != nil {
		return nil, nil, nil, f.failed("open", dir, err)
	}
	e, leave := &entered{Folder: f, fd: fd, prefix: dir + "/", names: make([]string, 0, 64), types: make([]byte, 0, 64)}, func() { _ = unix.Close(fd) }
	if err := e.list(); err != nil {
		leave()
		return nil, nil, nil, f.failed("list", dir, err)
	}
	return e, e.names, leave, nil
}

// list reads the kernel's records itself, since os.File would allocate twice for each.
func (e *entered) list() error {
	const lengthAt, typeAt, nameAt = unsafe.Offsetof(unix.Dirent{}.Reclen), unsafe.Offsetof(unix.Dirent{}.Type), unsafe.Offsetof(unix.Dirent{}.Name)
	var buffer [4096]byte
	for {
		n, err := uninterrupted(func() (int, error) { return unix.Getdents(e.fd, buffer[:]) })
		if n == 0 {
			return err
		}
		records := string(buffer[:n])
		for at := uintptr(0); at < uintptr(n); at += uintptr(binary.NativeEndian.Uint16(buffer[at+lengthAt:])) {
			if name, _, _ := strings.Cut(records[at+nameAt:], "\x00"); name != "." && name != ".." {
				e.names, e.types = append(e.names, name), append(e.types, records[at+typeAt])
			}
		}
	}
}

func (e *entered) holdsFile(base string) bool {
	i := slices.Index(e.names, base)
	return i >= 0 && e.types[i] == unix.DT_REG
}

func (e *entered) Open(name string) (fs.File, error) {
	if base, below := strings.CutPrefix(name, e.prefix); below && e.holdsFile(base) {
		if fd, err := unix.Openat(e.fd, base, readFlags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
			return &bareFile{fd: fd, folder: e.Folder, name: name}, nil
		}
	}
	return e.Folder.Open(name)
}

// ReadLink needs no type, as the call follows no link and opens nothing.
func (e *entered) ReadLink(name string) (string, error) {
	if base, below := strings.CutPrefix(name, e.prefix); below && !strings.Contains(base, "/") {
		return readLinkAt(e.fd, base)
	}
	return e.Folder.ReadLink(name)
}
