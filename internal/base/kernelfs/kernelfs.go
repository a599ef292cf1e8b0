// Package kernelfs reads the small files of sysfs and procfs from any tree: the
// live one, a copy, or a capture held in memory. A missing file is ordinary
// there, so most readers answer with a flag and not an error.
package kernelfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// The largest files that are read.
const (
	MaxAttribute = 64 << 10 // in sysfs: the largest page
	maxTable     = 16 << 20 // in procfs: the routes and mounts of a busy host fit
)

// FS is a tree that holds sys/ and proc/. Paths have no leading slash.
type FS struct {
	Root fs.FS
}

// firstRead holds nearly any sysfs attribute. A scan reads thousands, so their buffers are reused.
const firstRead = 1024

var buffers = sync.Pool{New: func() any { return new([firstRead]byte) }}

// Head returns up to limit bytes of a file.
func (f FS) Head(name string, limit int64) (string, bool) {
	file, err := f.open(name)
	if err != nil {
		return "", false
	}
	defer func() { _ = file.Close() }()
	start := buffers.Get().(*[firstRead]byte)
	defer buffers.Put(start)
	n, err := file.Read(start[:min(limit, firstRead)])
	if err != nil {
		return string(start[:n]), errors.Is(err, io.EOF)
	}
	// A sysfs attribute comes whole in one read, so a short one spares the read that would find the end.
	if n < firstRead && strings.HasPrefix(name, "sys/") {
		return string(start[:n]), true
	}
	rest, err := io.ReadAll(io.LimitReader(file, limit-int64(n)))
	return string(start[:n]) + string(rest), err == nil
}

// Text returns a file without its surrounding white space.
func (f FS) Text(name string) (string, bool) {
	limit := int64(maxTable)
	if strings.HasPrefix(name, "sys/") {
		limit = MaxAttribute
	}
	text, ok := f.Head(name, limit+1)
	if !ok || int64(len(text)) > limit {
		return "", false
	}
	return strings.Trim(text, " \t\r\n\x00"), true
}

// Int returns a file's decimal number.
func (f FS) Int(name string) (int, bool) {
	text, _ := f.Text(name)
	n, err := strconv.Atoi(text)
	return n, err == nil
}

// Exists reports whether there is anything at name.
func (f FS) Exists(name string) bool {
	if isNoLink, err := inSubfolder(f.entered(), name, isNoLinkAt); isNoLink || errors.Is(err, fs.ErrNotExist) {
		return isNoLink
	}
	_, err := fs.Stat(f.Root, name)
	return err == nil
}

// Link returns the path in the tree that a symbolic link points to.
func (f FS) Link(name string) (string, bool) {
	target, err := fs.ReadLink(f.Root, name)
	if err != nil {
		return "", false
	}
	if path.IsAbs(target) {
		target = path.Clean(target)[1:]
	} else {
		target = path.Join(path.Dir(name), target)
	}
	return target, fs.ValidPath(target)
}

// LinkName returns the last element of a link's target, or "".
func (f FS) LinkName(name string) string {
	target, err := fs.ReadLink(f.Root, name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}

// Names lists a folder in order. One that cannot be read is empty.
func (f FS) Names(dir string) []string {
	if _, err := inSubfolder(f.entered(), dir, isNoLinkAt); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	folder, err := f.Root.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = folder.Close() }()
	var names []string
	switch folder := folder.(type) {
	case *os.File: // below an os.Root, ReadDir would ask the kernel about each entry
		names, _ = folder.Readdirnames(-1)
	case fs.ReadDirFile:
		entries, _ := folder.ReadDir(-1)
		names = list.Map(entries, fs.DirEntry.Name)
	}
	slices.Sort(names)
	return names
}

// ReaderAtCloser is what OpenAt returns.
type ReaderAtCloser interface {
	io.ReaderAt
	io.Closer
}

// OpenAt opens a file for reading at offsets.
func (f FS) OpenAt(name string) (ReaderAtCloser, error) {
	file, err := f.open(name)
	if err != nil {
		return nil, err
	}
	if r, ok := file.(ReaderAtCloser); ok {
		return r, nil
	}
	return nil, errors.Join(errors.ErrUnsupported, file.Close())
}

// Mount is a line of /proc/mounts.
type Mount struct {
	Source, Point, Type, Options string
	// Device is "major:minor", or "" where only /proc/mounts could be read.
	Device string
}

// Mounts lists what is mounted.
func (f FS) Mounts() ([]Mount, bool) {
	var mounts []Mount
	if text, ok := f.Text("proc/self/mountinfo"); ok {
		for line := range strings.Lines(text) {
			before, after, _ := strings.Cut(line, " - ")
			mount, super := strings.Fields(before), strings.Fields(after)
			if len(mount) >= 5 && len(super) >= 3 {
				mounts = append(mounts,
					Mount{Source: super[1], Point: mount[4], Type: super[0], Options: super[2], Device: mount[2]})
			}
		}
		return mounts, true
	}
	text, ok := f.Text("proc/mounts")
	if !ok {
		text, ok = f.Text("proc/self/mounts")
	}
	for _, row := range Rows(text, 4) {
		mounts = append(mounts, Mount{Source: row[0], Point: row[1], Type: row[2], Options: row[3]})
	}
	return mounts, ok
}

// Rows returns the fields of each line that has enough of them.
func Rows(table string, columns int) (rows [][]string) {
	for line := range strings.Lines(table) {
		if row := strings.Fields(line); len(row) >= columns {
			rows = append(rows, row)
		}
	}
	return rows
}
