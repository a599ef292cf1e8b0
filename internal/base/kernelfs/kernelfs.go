// Package kernelfs reads the small files of sysfs and procfs from any tree: the
// live one, a copy, or a capture held in memory. A missing file is ordinary
// there, so most readers answer with a flag and not an error.
package kernelfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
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

// Head returns up to limit bytes of a file.
func (f FS) Head(name string, limit int64) (string, bool) {
	file, err := f.Root.Open(name)
	if err != nil {
		return "", false
	}
	defer func() { _ = file.Close() }()
	// A sysfs attribute comes whole in one read, so a short one spares the read that would find the end.
	var start [1024]byte
	n, err := file.Read(start[:min(limit, int64(len(start)))])
	if n < len(start) && strings.HasPrefix(name, "sys/") || err != nil {
		return string(start[:n]), err == nil || errors.Is(err, io.EOF)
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
	entries, _ := fs.ReadDir(f.Root, dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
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
			mount, super := strings.Fields(before), strings.Fields(after)
			if len(mount) >= 5 && len(super) >= 3 {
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
