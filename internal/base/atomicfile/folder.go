package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	swapName     = ".vmtopo-swap"
	lockPatience = time.Minute
)

// WriteAll replaces files in dir all together or not at all. It makes dir and the
// files' folders if need be, waits for another WriteAll there, and touches nothing else.
//
// Exchanging dir for a new folder would fail for a mount point, strand a shell that
// stands in it, and move the user's own files. So each file briefly becomes a
// symbolic link to its old content, by way of one link that a single rename turns
// to the new. If the process is killed, the links still give one whole set, and the
// next WriteAll makes them files again.
func WriteAll(dir string, files []File) (err error) {
	s := &swap{}
	defer func() {
		if err != nil {
			s.removeMadeFolders()
		}
	}()
	if err := s.makeFolder(dir); err != nil {
		return cannotWrite(dir, err)
	}
	folder, err := lock(dir)
	if err != nil {
		return cannotWrite(dir, err)
	}
	defer func() { _ = folder.Close() }()
	defer holdSignals()()
	cwd, err := syscall.Getwd() // unlike $PWD, this has no links in it
	if err != nil && !filepath.IsAbs(dir) {
		return cannotWrite(dir, err)
	}
	s.dir = resolve(dir)
	if !filepath.IsAbs(s.dir) {
		s.dir = filepath.Join(cwd, s.dir)
	}
	if err := s.settle(); err != nil {
		return err
	}
	err = s.replace(files)
	return errors.Join(err, s.settle())
}

// lock holds dir until the result is closed, or the process ends.
func lock(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return folder, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, folder.Close())
		}
		if time.Now().After(deadline) {
			_ = folder.Close()
			return nil, fmt.Errorf("another process has kept it locked for %v; 'lslocks' names it", lockPatience)
		}
	}
}

// swap is the hidden folder through which a set of files is replaced. For the Nth file it holds:
//
//	new/N    the new content
//	old/N    a hard link to the old, if there is any
//	place/N  a symbolic link that records where the file belongs
//	current  a symbolic link to old, and then to new
type swap struct {
	dir  string   // absolute, and without links
	made []string // the folders that did not exist, outermost first
}

func (s *swap) path(parts ...string) string {
	return filepath.Join(s.dir, swapName, filepath.Join(parts...))
}

// standIn is the target of the link that stands at place for the nth file. It is
// relative, so that a folder left by a killed run can be moved.
func (s *swap) standIn(place, n string) string {
	target, _ := filepath.Rel(filepath.Dir(place), s.path("current", n)) // both are absolute
	return target
}

func (s *swap) replace(files []File) error {
	for _, part := range []string{"new", "old", "place"} {
		if err := os.MkdirAll(s.path(part), 0o755); err != nil {
			return cannotWrite(s.dir, err)
		}
	}
	stage := func(path, n string, f File) error { return writeLike(path, s.path("new", n), f.Data, f.Mode) }
	makeFolder := func(path, _ string, _ File) error { return s.makeFolder(filepath.Dir(path)) }
	if err := s.each(files, stage, makeFolder); err != nil {
		return err
	}
	err := cannotWrite(s.dir, os.Symlink("old", s.path("current")))
	if err == nil {
		err = s.each(files, s.keepOld)
	}
	if errors.Is(err, syscall.EPERM) || errors.Is(err, errors.ErrUnsupported) {
		// Without links, as on FAT, one rename after another is the best there is.
		return s.each(files, func(path, n string, _ File) error { return os.Rename(s.path("new", n), resolve(path)) })
	}
	if err == nil {
		err = s.each(files, s.divert)
	}
	if err != nil {
		return err
	}
	return cannotWrite(s.dir, s.link("new", s.path("current")))
}

// each takes all the files through one step after another.
func (s *swap) each(files []File, steps ...func(path, n string, f File) error) error {
	for _, step := range steps {
		for i, f := range files {
			path := filepath.Join(s.dir, f.Name)
			err := step(path, strconv.Itoa(i), f)
			if errors.Is(err, syscall.EXDEV) {
				err = errors.New("it lies on another file system than its folder, so the files cannot be replaced together; name another folder")
			}
			if err != nil {
				return cannotWrite(path, err)
			}
		}
	}
	return nil
}

func (s *swap) keepOld(path, n string, _ File) error {
	place := resolve(path)
	if err := os.Link(place, s.path("old", n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fromDir, _ := filepath.Rel(s.dir, place) // both are absolute
	return os.Symlink(fromDir, s.path("place", n))
}

// place returns where the nth file belongs.
func (s *swap) place(n string) (string, error) {
	fromDir, err := os.Readlink(s.path("place", n))
	return filepath.Join(s.dir, fromDir), err
}

func (s *swap) divert(_, n string, _ File) error {
	place, err := s.place(n)
	if err != nil {
		return err
	}
	return s.link(s.standIn(place, n), place)
}

// link makes path a symbolic link in one step, whatever it was.
func (s *swap) link(target, path string) error {
	if err := os.Symlink(target, s.path("link")); err != nil {
		return err
	}
	return os.Rename(s.path("link"), path)
}

// settle puts in each link's place the file that it leads to, and removes the swap.
// That completes a replacement whose link has been turned, and undoes any other.
func (s *swap) settle() error {
	entries, err := os.ReadDir(s.path("place"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cannotWrite(s.path(), err)
	}
	for _, entry := range entries {
		n := entry.Name()
		place, err := s.place(n)
		if err != nil {
			return cannotWrite(s.path(), err)
		}
		if target, _ := os.Readlink(place); target != s.standIn(place, n) {
			continue
		}
		err = os.Rename(s.path("current", n), place)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.Remove(place) // there was no old file
		}
		if err != nil {
			return cannotWrite(place, err)
		}
	}
	return cannotWrite(s.path(), os.RemoveAll(s.path()))
}

func (s *swap) makeFolder(dir string) error {
	var missing []string
	for path := filepath.Clean(dir); path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = slices.Insert(missing, 0, path)
	}
	s.made = append(s.made, missing...)
	return os.MkdirAll(dir, 0o755)
}

func (s *swap) removeMadeFolders() {
	for _, dir := range slices.Backward(s.made) {
		_ = syscall.Rmdir(dir) // one that has been given files since then stays
	}
}
