package memfs

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestBehavesAsAFileSystem(t *testing.T) {
	f := New()
	must(t, f.Symlink("../devices/card", "bus/card"), f.WriteFile("bus/card/class", []byte("0302")),
		f.MkdirAll("devices/empty"), f.WriteFile("version", nil))
	must(t, fstest.TestFS(f, "devices/card/class", "devices/empty", "bus/card", "version"))
	if target, err := f.ReadLink("bus/card"); target != "../devices/card" {
		t.Errorf("got %q, %v", target, err)
	}
}

func TestLinksStayInside(t *testing.T) {
	f := New()
	must(t, f.WriteFile("etc/passwd", []byte("ours")), f.Symlink("/etc/passwd", "a/absolute"), f.Symlink("../../../../etc/passwd", "a/climbing"))
	for _, name := range []string{"a/absolute", "a/climbing"} {
		if data, err := fs.ReadFile(f, name); string(data) != "ours" {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
}

func TestBadNamesAndLoopsAreRefused(t *testing.T) {
	f := New()
	must(t, f.Symlink("loop/loop", "loop"), f.WriteFile("dir/file", nil))
	for name, want := range map[string]error{
		"loop/x": syscall.ELOOP, "dir/file/x": syscall.ENOTDIR, "dir": syscall.EISDIR,
		"../x": fs.ErrInvalid, "/x": fs.ErrInvalid, ".": syscall.EISDIR, strings.Repeat("a/", maxPath) + "x": fs.ErrInvalid,
	} {
		if err := f.WriteFile(name, nil); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", name, err, want)
		}
	}
	if _, err := f.Open("loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("opening a loop: got %v", err)
	}
}
