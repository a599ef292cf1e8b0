// Package memfs is a file tree in memory, with symbolic links, for copies of
// sysfs from sources that are not trusted. No name or link leads out of it: an
// absolute link starts at the tree's own root.
package memfs

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
	"testing/fstest"
)

const (
	maxLinks = 40      // in one lookup, as in Linux
	maxPath  = 4096    // bytes in a name or a link, as in Linux
	maxNodes = 1 << 20 // bounds the memory that names alone can take
)

// FS is a tree. It is safe for concurrent reading once it is built.
type FS struct {
	root  *node
	nodes int
}

type node struct {
	fstest.MapFile // Data is a file's content or a link's target
	parent         *node
	children       map[string]*node
}

// New returns an empty tree.
func New() *FS {
	root := &node{MapFile: fstest.MapFile{Mode: fs.ModeDir}}
	root.parent = root
	return &FS{root: root}
}

// MkdirAll adds a folder and those above it. Like WriteFile and Symlink, it
// follows links on the way, and makes the folders that they point to.
func (f *FS) MkdirAll(name string) error {
	n, err := f.find(name, lookup{create: true, follow: true})
	if err == nil && !n.Mode.IsDir() {
		return syscall.ENOTDIR
	}
	return err
}

// WriteFile adds a file, or replaces a file or link. It keeps data without copying it.
func (f *FS) WriteFile(name string, data []byte) error {
	return f.put(name, fstest.MapFile{Data: data})
}

// Symlink adds a link, or replaces a file or link.
func (f *FS) Symlink(target, name string) error {
	if target == "" || len(target) > maxPath {
		return fs.ErrInvalid
	}
	return f.put(name, fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)})
}

// Link adds a second name for a file or link, which shares its content.
func (f *FS) Link(existing, name string) error {
	n, err := f.find(existing, lookup{})
	if err != nil {
		return err
	}
	if n.Mode.IsDir() {
		return syscall.EISDIR
	}
	return f.put(name, n.MapFile)
}

func (f *FS) put(name string, file fstest.MapFile) error {
	n, err := f.find(name, lookup{create: true, leaf: true})
	if err != nil {
		return err
	}
	if n.Mode.IsDir() {
		return syscall.EISDIR
	}
	n.MapFile = file
	return nil
}

type lookup struct {
	create bool // make missing folders
	leaf   bool // but make the last element a file
	follow bool // follow a link in the last element too
	links  *int // followed so far
}

func (f *FS) find(name string, how lookup) (*node, error) {
	if len(name) > maxPath || !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	how.links = new(int)
	return f.walk(f.root, name, how)
}

func (f *FS) walk(at *node, name string, how lookup) (*node, error) {
	if path.IsAbs(name) {
		at = f.root
	}
	for more := true; more; {
		var element string
		element, name, more = strings.Cut(name, "/")
		next := at.children[element]
		switch {
		case !at.Mode.IsDir():
			return nil, syscall.ENOTDIR
		case element == "" || element == ".":
			next = at
		case element == "..":
			next = at.parent
		case next == nil && !how.create:
			return nil, fs.ErrNotExist
		case next == nil && f.nodes == maxNodes:
			return nil, errors.New("the tree has too many entries")
		case next == nil:
			next = f.add(at, element, more || !how.leaf)
		case next.Mode == fs.ModeSymlink && (more || how.follow):
			*how.links++
			if *how.links > maxLinks {
				return nil, syscall.ELOOP
			}
			target, err := f.walk(at, string(next.Data), lookup{create: how.create, follow: true, links: how.links})
			if err != nil {
				return nil, err
			}
			next = target
		}
		at = next
	}
	return at, nil
}

func (f *FS) add(dir *node, name string, isDir bool) *node {
	n := &node{parent: dir}
	if isDir {
		n.Mode = fs.ModeDir
	}
	if dir.children == nil {
		dir.children = map[string]*node{}
	}
	dir.children[name] = n
	f.nodes++
	return n
}

// Open implements [fs.FS]. A file that it returns is also an [io.ReaderAt].
func (f *FS) Open(name string) (fs.File, error) {
	return read(f, name, lookup{follow: true}, fstest.MapFS.Open)
}

// Lstat implements [fs.ReadLinkFS].
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	return read(f, name, lookup{}, fstest.MapFS.Lstat)
}

// ReadLink implements [fs.ReadLinkFS].
func (f *FS) ReadLink(name string) (string, error) {
	return read(f, name, lookup{}, fstest.MapFS.ReadLink)
}

// read makes a call on a MapFS of one node and its children. One MapFS cannot hold the whole
// tree: it searches all its names at each lookup, and follows a loop of links forever.
func read[T any](f *FS, name string, how lookup, call func(fstest.MapFS, string) (T, error)) (none T, err error) {
	n, err := f.find(name, how)
	if err != nil {
		return none, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	name = path.Base(name)
	files := fstest.MapFS{name: &n.MapFile}
	for childName, child := range n.children {
		files[path.Join(name, childName)] = &child.MapFile
	}
	return call(files, name)
}
