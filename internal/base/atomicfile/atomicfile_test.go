package atomicfile_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
)

func TestWriteAllReplacesAllOrNone(t *testing.T) {
	dir := t.TempDir()
	first := filepath.Join(dir, "first")
	if os.WriteFile(first, []byte("old"), 0o600) != nil || os.Mkdir(filepath.Join(dir, "folder"), 0o755) != nil {
		t.Fatal("cannot set up")
	}
	state := func() (string, fs.FileMode, int) {
		text, _ := os.ReadFile(first)
		info, _ := os.Stat(first)
		entries, _ := os.ReadDir(dir)
		return string(text), info.Mode(), len(entries)
	}
	files := []atomicfile.File{{Name: "first", Data: []byte("new"), Mode: 0o644}, {Name: "folder"}}
	err := atomicfile.WriteAll(dir, files)
	if text, _, entries := state(); err == nil || text != "old" || entries != 2 {
		t.Errorf("after %v the file holds %q, among %d entries", err, text, entries)
	}
	err = atomicfile.WriteAll(dir, files[:1])
	if text, mode, _ := state(); err != nil || text != "new" || mode != 0o600 {
		t.Errorf("after %v the file holds %q with mode %v", err, text, mode)
	}
}

func TestWriteDoesNotReplaceAPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	received := make(chan []byte, 1)
	go func() {
		text, _ := os.ReadFile(pipe)
		received <- text
	}()
	if err := atomicfile.Write(pipe, []byte("through"), 0o644); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Lstat(pipe); info.Mode()&fs.ModeNamedPipe == 0 || string(<-received) != "through" {
		t.Errorf("it is now %v", info.Mode())
	}
}
