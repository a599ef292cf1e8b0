package kernelfs

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestFolderRefusesEscapesLoopsAndPipes(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("7", 10_000)
	in := dir + "/top/sys/"
	err := errors.Join(
		os.MkdirAll(in, 0o755),
		os.WriteFile(dir+"/outside", nil, 0o644),
		os.WriteFile(in+"file", []byte(long), 0o644),
		os.Symlink("../sys/file", in+"inside"),
		os.Symlink("../../outside", in+"out"),
		os.Symlink("loop", in+"loop"),
		os.Symlink("../..", in+"up"),
		os.Symlink("missing", in+"dangling"),
		syscall.Mkfifo(in+"pipe", 0o644))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]error{"file": nil, "inside": nil, "out": errOutside, "up/outside": errOutside, "loop": errLoop, "pipe": errSpecial} {
		for _, entered := range []bool{false, true} {
			folder, err := OpenFolder(dir + "/top")
			if err != nil {
				t.Fatal(err)
			}
			tree, leave := FS{folder}, func() {}
			if entered {
				tree, leave, err = tree.Enter("sys")
			}
			text, _ := tree.Text("sys/" + name)
			target := tree.LinkName("sys/inside")
			if tree.Exists("sys/dangling") || !tree.Exists("sys/inside") || tree.LinkName("sys/file") != "" {
				t.Errorf("entered %t: links and files are not told apart", entered)
			}
			leave()
			if err != nil || !errors.Is(folder.Err(), want) || (text == long) != (want == nil) || target != "file" {
				t.Errorf("%s, entered %t: %d bytes, link to %q, %v, %v; want %v", name, entered, len(text), target, err, folder.Err(), want)
			}
			if _, _, err := (FS{folder}).Enter("sys/" + name); err == nil {
				t.Errorf("%s was entered as a folder", name)
			}
			folder.Close()
		}
	}
}
