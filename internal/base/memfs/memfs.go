// Package memfs is a file tree in memory, with symbolic links, for copies of
// sysfs from sources that are not trusted. No name or link leads out of it: an
// absolute link starts at the tree's own root.
package memfs

import (
	"errors"
	"io/fs"
	"path"
	"strings"
)

const (
	maxLinks = 40      // in one lookup, as in Linux
	maxPath  = 4096    // bytes in a name or a link, as in Linux
	maxNodes = 1 << 20 // bounds the memory that names alone can take
)

var (
	errLoop     = errors.New("too many levels of symbolic links")
	errNotDir   = errors.New("not a folder")
	errIsDir    = errors.New("is a folder")
	errTooLarge = errors.New("the tree has too many entries")
)

// FS is a tree. It is safe for concurrent reading once it is built.
type FS struct {
	root  *node
	nodes int
}

var _ fs.ReadLinkFS = (*FS)(nil)

type node struct {
	mode     fs.FileMode
	data     []byte // a file's content or a link's target
	parent   *node
	children map[string]*node
}

// New returns an empty tree.
func New() *FS {
	root := &node{mode: fs.ModeDir}
	root.parent = root
	return &FS{root: root}
}

// MkdirAll adds a folder and those above it. Like WriteFile and Symlink, it
// follows links on the way, and makes the folders that they point to.
func (f *FS) MkdirAll(name string) error {
	n, err := f.find("mkdir", name, lookup{create: true, follow: true})
	if err == nil && !n.mode.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: name, Err: errNotDir}
	}
	return err
}

// WriteFile adds a file, or replaces a file or link. It keeps data without copying it.
func (f *FS) WriteFile(name string, data []byte) error {
	return f.put("write", name, &node{data: data})
}

// Symlink adds a link, or replaces a file or link.
func (f *FS) Symlink(target, name string) error {
	if target == "" || len(target) > maxPath {
		return &fs.PathError{Op: "symlink", Path: name, Err: fs.ErrInvalid}
	}
	return f.put("symlink", name, &node{mode: fs.ModeSymlink, data: []byte(target)})
}

// Link adds a second name for a file or link, which shares its content.
func (f *FS) Link(existing, name string) error {
	n, err := f.find("link", existing, lookup{})
	if err != nil {
		return err
	}
	if n.mode.IsDir() {
		return &fs.PathError{Op: "link", Path: existing, Err: errIsDir}
	}
	return f.put("link", name, &node{mode: n.mode, data: n.data})
}

func (f *FS) put(op, name string, n *node) error {
	if !valid(name) || name == "." {
		return &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	dir, err := f.find(op, path.Dir(name), lookup{create: true, follow: true})
	if err != nil {
		return err
	}
	if err := f.attach(dir, path.Base(name), n); err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func (f *FS) attach(dir *node, name string, n *node) error {
	switch old := dir.children[name]; {
	case !dir.mode.IsDir():
		return errNotDir
	case old != nil && old.mode.IsDir():
		return errIsDir
	case f.nodes >= maxNodes:
		return errTooLarge
	case dir.children == nil:
		dir.children = map[string]*node{}
	}
	f.nodes++
	n.parent, dir.children[name] = dir, n
	return nil
}

func valid(name string) bool { return len(name) <= maxPath && fs.ValidPath(name) }

// lookup is one search for a name.
type lookup struct {
	create bool // make missing folders
	follow bool // follow a link in the last element too
	links  *int // followed so far
}

func (f *FS) find(op, name string, how lookup) (*node, error) {
	if !valid(name) {
		return nil, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	how.links = new(int)
	n, err := f.walk(f.root, name, how)
	if err != nil {
		return nil, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return n, nil
}

func (f *FS) walk(at *node, name string, how lookup) (*node, error) {
	if path.IsAbs(name) {
		at = f.root
	}
	for more := true; more; {
		var element string
		element, name, more = strings.Cut(name, "/")
		next, err := f.step(at, element, how.create)
		if err == nil && next.mode == fs.ModeSymlink && (more || how.follow) {
			*how.links++
			if *how.links > maxLinks {
				return nil, errLoop
			}
			next, err = f.walk(at, string(next.data), lookup{create: how.create, follow: true, links: how.links})
		}
		if err != nil {
			return nil, err
		}
		at = next
	}
	return at, nil
}

func (f *FS) step(dir *node, element string, create bool) (*node, error) {
	switch child := dir.children[element]; {
	case !dir.mode.IsDir():
		return nil, errNotDir
	case element == "" || element == ".":
		return dir, nil
	case element == "..":
		return dir.parent, nil
	case child != nil:
		return child, nil
	case !create:
		return nil, fs.ErrNotExist
	}
	child := &node{mode: fs.ModeDir}
	return child, f.attach(dir, element, child)
}
