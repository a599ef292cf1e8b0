package kernelfs

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
)

// Kernels without openat2 take the stepwise way, which must come to the same.
func TestFolderRefusesTheSameEitherWay(t *testing.T) {
	dir, long := t.TempDir(), strings.Repeat("7", 10_000)
	in := dir + "/top/sys/"
	if err := errors.Join(os.MkdirAll(in, 0o755), os.WriteFile(dir+"/outside", nil, 0o644), os.WriteFile(in+"file", []byte(long), 0o644),
		os.Symlink("../sys/file", in+"inside"), os.Symlink("../../outside", in+"out"), os.Symlink("loop", in+"loop"), syscall.Mkfifo(in+"pipe", 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, stepwise := range []bool{false, true} {
		for name, want := range map[string]error{"file": nil, "inside": nil, "out": errOutside, "loop": errLoop, "pipe": errSpecial} {
			folder, err := OpenFolder(dir + "/top")
			if err != nil {
				t.Fatal(err)
			}
			if stepwise && folder.confined() {
				_ = folder.top.Close()
				folder.top = nil
			}
			var text, target string
			err = FS{folder}.Enter("sys", func(tree FS, files Listing) {
				text, _ = tree.Text("sys/" + name)
				target = files.LinkName("inside")
			})
			if err != nil || !errors.Is(folder.Err(), want) || (text == long) != (want == nil) || target != "file" {
				t.Errorf("%s, stepwise %t: %d bytes, link to %q, %v, %v; want %v", name, stepwise, len(text), target, err, folder.Err(), want)
			}
			folder.Close()
		}
	}
}
