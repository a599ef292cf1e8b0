// Package archive unpacks tarballs of sysfs, such as ghw-snapshot and
// hwloc-gather-topology write, into memory, and finds the output of lspci and
// dmesg in a sos report. Nothing reaches the disk.
package archive

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/ulikunitz/xz"

	"github.com/vmtopo/vmtopo/internal/base/memfs"
)

const blockSize = 512

type limits struct {
	bytes   int64 // of the tar stream, and again of the files, which may be sparse
	entries int
}

// Is reports whether data is a tarball, bare or packed by gzip, bzip2 or xz.
func Is(data []byte) bool {
	r, err := decompress(data)
	if err != nil {
		return isXZ(data)
	}
	const magicAt = 257
	head := make([]byte, magicAt+len("ustar"))
	if _, err := io.ReadFull(r, head); err != nil {
		return isBzip2(data) || isXZ(data) // they may yield no bytes from a block that is cut off
	}
	return string(head[magicAt:]) == "ustar"
}

func isBzip2(data []byte) bool { return bytes.HasPrefix(data, []byte("BZh")) }

func isXZ(data []byte) bool { return bytes.HasPrefix(data, []byte("\xfd7zXZ\x00")) }

func decompress(data []byte) (io.Reader, error) {
	switch r := bytes.NewReader(data); {
	case bytes.HasPrefix(data, []byte{0x1f, 0x8b}):
		return gzip.NewReader(r)
	case isBzip2(data):
		return bzip2.NewReader(r), nil
	case isXZ(data):
		return xz.NewReader(r)
	default:
		return r, nil
	}
}

// Unpack returns the folder of the tarball that holds sys/: its root, or one just below.
func Unpack(data []byte) (fs.FS, error) {
	return limits{bytes: 512 << 20, entries: 500_000}.unpack(data)
}

func (l limits) unpack(data []byte) (fs.FS, error) {
	r, err := decompress(data)
	if err != nil {
		return nil, damaged(err)
	}
	stream := &io.LimitedReader{R: r, N: l.bytes}
	tree, err := l.extract(stream)
	if stream.N == 0 {
		return nil, l.exceeded()
	}
	if err != nil {
		return nil, err
	}
	return machineRoot(tree)
}

func (l limits) exceeded() error {
	return fmt.Errorf("the tarball unpacks to more than the limit of %d MiB or %d entries; pack only sys/ and proc/",
		l.bytes>>20, l.entries)
}

func damaged(err error) error {
	return fmt.Errorf("the tarball is cut off or damaged: %w; copy it again", err)
}

func (l limits) extract(stream *io.LimitedReader) (*memfs.FS, error) {
	tree, entries, room := memfs.New(), tar.NewReader(stream), l.bytes
	for count := 0; ; count++ {
		before := stream.N
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return tree, checkEnd(stream, before-stream.N)
		}
		if err != nil {
			return nil, damaged(err)
		}
		room -= max(entry.Size, 0)
		if room < 0 || count == l.entries {
			return nil, l.exceeded()
		}
		var content []byte
		if entry.Typeflag == tar.TypeReg || entry.Typeflag == tar.TypeGNUSparse {
			content = make([]byte, max(entry.Size, 0))
		}
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, damaged(err)
		}
		if err := add(tree, entry, content); err != nil {
			return nil, fmt.Errorf("the tarball's entry %.200q: %w", entry.Name, err)
		}
	}
}

// checkEnd requires the two empty blocks that end a tarball, as archive/tar does
// not. It then reads to the end, which makes the decompressor verify its checksum.
func checkEnd(stream io.Reader, trailer int64) error {
	if trailer < 2*blockSize {
		return damaged(io.ErrUnexpectedEOF)
	}
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return damaged(err)
	}
	return nil
}

var errOutside = errors.New("it points outside the tarball; pack sys/ and proc/ with relative names and links")

// add skips devices, pipes and the like, of which a scan reads none.
func add(tree *memfs.FS, entry *tar.Header, content []byte) error {
	name := path.Clean(entry.Name)
	if !fs.ValidPath(name) {
		return errOutside
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		return tree.MkdirAll(name)
	case tar.TypeReg, tar.TypeGNUSparse:
		return tree.WriteFile(name, content)
	case tar.TypeSymlink:
		if path.IsAbs(entry.Linkname) || !fs.ValidPath(path.Join(path.Dir(name), entry.Linkname)) {
			return errOutside
		}
		return tree.Symlink(entry.Linkname, name)
	case tar.TypeLink:
		target := path.Clean(entry.Linkname)
		if !fs.ValidPath(target) {
			return errOutside
		}
		return tree.Link(target, name)
	}
	return nil
}

func machineRoot(tree fs.FS) (fs.FS, error) {
	if _, err := fs.Stat(tree, "sys"); err == nil {
		return tree, nil
	}
	switch found, _ := fs.Glob(tree, "*/sys"); len(found) {
	case 0:
		return nil, errors.New("the tarball has no sys/, at its top or in a folder there; " +
			"ghw-snapshot and hwloc-gather-topology write one that has")
	case 1:
		return fs.Sub(tree, path.Dir(found[0]))
	default:
		return nil, fmt.Errorf("the tarball holds %d machines; unpack it and name the folder of one", len(found))
	}
}
