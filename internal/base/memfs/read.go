package memfs

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"
)

// Open implements [fs.FS]. A file that it returns is also an [io.ReaderAt].
func (f *FS) Open(name string) (fs.File, error) {
	n, err := f.find("open", name, lookup{follow: true})
	if err != nil {
		return nil, err
	}
	opened := handle{info{path.Base(name), n}}
	if n.mode.IsDir() {
		return &folder{opened, slices.Sorted(maps.Keys(n.children))}, nil
	}
	return file{opened, bytes.NewReader(n.data)}, nil
}

// ReadLink implements [fs.ReadLinkFS].
func (f *FS) ReadLink(name string) (string, error) {
	n, err := f.find("readlink", name, lookup{})
	if err != nil {
		return "", err
	}
	if n.mode != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return string(n.data), nil
}

// Lstat implements [fs.ReadLinkFS].
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	n, err := f.find("lstat", name, lookup{})
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), n}, nil
}

type info struct {
	name string
	node *node
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return int64(len(i.node.data)) }
func (i info) Mode() fs.FileMode { return i.node.mode | 0o555 }
func (info) ModTime() time.Time  { return time.Time{} }
func (i info) IsDir() bool       { return i.node.mode.IsDir() }
func (info) Sys() any            { return nil }

type handle struct{ info info }

func (h handle) Stat() (fs.FileInfo, error) { return h.info, nil }
func (handle) Close() error                 { return nil }

type file struct {
	handle
	*bytes.Reader
}

type folder struct {
	handle
	unread []string
}

func (d *folder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.name, Err: errIsDir}
}

func (d *folder) ReadDir(count int) ([]fs.DirEntry, error) {
	if count > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if count <= 0 || count > len(d.unread) {
		count = len(d.unread)
	}
	entries := make([]fs.DirEntry, count)
	for i, name := range d.unread[:count] {
		entries[i] = fs.FileInfoToDirEntry(info{name, d.info.node.children[name]})
	}
	d.unread = d.unread[count:]
	return entries, nil
}
