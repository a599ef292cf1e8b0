package memfs

import (
	"io/fs"
	"path"
	"testing/fstest"
)

// Open implements [fs.FS]. A file that it returns is also an [io.ReaderAt].
func (f *FS) Open(name string) (fs.File, error) {
	n, err := f.find("open", name, lookup{follow: true})
	if err != nil {
		return nil, err
	}
	return n.excerpt(path.Base(name)).Open(path.Base(name))
}

// Lstat implements [fs.ReadLinkFS].
func (f *FS) Lstat(name string) (fs.FileInfo, error) {
	n, err := f.find("lstat", name, lookup{})
	if err != nil {
		return nil, err
	}
	return n.excerpt(path.Base(name)).Lstat(path.Base(name))
}

// ReadLink implements [fs.ReadLinkFS].
func (f *FS) ReadLink(name string) (string, error) {
	n, err := f.find("readlink", name, lookup{})
	if err != nil {
		return "", err
	}
	return n.excerpt(path.Base(name)).ReadLink(path.Base(name))
}

// excerpt returns n and its children as a MapFS, which supplies the open files.
// One MapFS cannot hold the whole tree: it searches all its names at each lookup, and follows a loop of links forever.
func (n *node) excerpt(name string) fstest.MapFS {
	files := fstest.MapFS{name: {Data: n.data, Mode: n.mode}}
	for childName, child := range n.children {
		files[path.Join(name, childName)] = &fstest.MapFile{Data: child.data, Mode: child.mode}
	}
	return files
}
