// Package kernelfs reads the small files of sysfs and procfs from any tree: the
// live one, a copy, or a capture held in memory. A missing file is ordinary
// there, so most readers answer with a flag and not an error.
package kernelfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxTable     = 16 << 20 // a file of procfs: the routes and mounts of a busy host fit
	maxAttribute = 64 << 10 // a file of sysfs: the largest page
)

// FS is a tree that holds sys/ and proc/. Paths have no leading slash.
type FS struct {
	Root fs.FS
}

// Head returns up to limit bytes of a file.
func (f FS) Head(name string, limit int64) (string, bool) {
	file, err := f.Root.Open(name)
	if err != nil {
		return "", false
	}
	defer func() { _ = file.Close() }()
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	_, err = buffer.ReadFrom(io.LimitReader(file, limit))
	return buffer.String(), err == nil
}

// buffers spares each of thousands of one-line files a buffer of its own.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Text returns a file without its surrounding white space.
func (f FS) Text(name string) (string, bool) {
	limit := int64(maxTable)
	if strings.HasPrefix(name, "sys/") {
		limit = maxAttribute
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

// Names lists a folder in order. One that cannot be read is empty.
func (f FS) Names(dir string) []string {
	listing, _ := f.List(dir)
	return listing.names
}

// Listing is a folder's content. Asking it saves a system call for each file that is absent.
type Listing struct {
	root  fs.FS
	dir   string
	names []string
}

// List reads a folder.
func (f FS) List(dir string) (Listing, error) {
	entries, err := fs.ReadDir(f.Root, dir)
	listing := Listing{f.Root, dir, make([]string, len(entries))}
	for i, entry := range entries {
		listing.names[i] = entry.Name()
	}
	return listing, err
}

// enterer is a Folder, whether or not it has been entered.
type enterer interface {
	confined() bool
	enterConfined(dir string) (root fs.FS, names []string, leave func(), err error)
}

// Enter lists a folder, in no order, and calls visit with a tree in which the
// files of that folder are quicker to read.
func (f FS) Enter(dir string, visit func(FS, Listing)) error {
	folder, onDisk := f.Root.(enterer)
	if !onDisk || !folder.confined() {
		listing, err := f.List(dir)
		if err == nil {
			visit(f, listing)
		}
		return err
	}
	root, names, leave, err := folder.enterConfined(dir)
	if err != nil {
		return err
	}
	defer leave()
	visit(FS{root}, Listing{root, dir, names})
	return nil
}

// Sorted returns the folder's names.
func (l Listing) Sorted() []string { return slices.Sorted(slices.Values(l.names)) }

// Has reports whether the folder holds name.
func (l Listing) Has(name string) bool {
	return slices.Contains(l.names, name)
}

// LinkName returns the last element of a link's target, or "".
func (l Listing) LinkName(name string) string {
	if !l.Has(name) {
		return ""
	}
	target, err := fs.ReadLink(l.root, l.dir+"/"+name)
	if err != nil {
		return ""
	}
	return path.Base(target)
}

// ReaderAtCloser is a file that can be read at any offset.
type ReaderAtCloser interface {
	io.ReaderAt
	io.Closer
}

// OpenAt opens a file for reading at offsets.
func (f FS) OpenAt(name string) (ReaderAtCloser, error) {
	file, err := f.Root.Open(name)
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
			if mount, super := strings.Fields(before), strings.Fields(after); len(mount) >= 5 && len(super) >= 3 {
				mounts = append(mounts, Mount{Source: super[1], Point: mount[4], Type: super[0], Options: super[2], Device: mount[2]})
			}
		}
		return mounts, true
	}
	text, ok := f.Text("proc/mounts")
	if !ok {
		text, ok = f.Text("proc/self/mounts")
	}
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 4 {
			mounts = append(mounts, Mount{Source: fields[0], Point: fields[1], Type: fields[2], Options: fields[3]})
		}
	}
	return mounts, ok
}
