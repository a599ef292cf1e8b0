package lab

import (
	"bytes"
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Initramfs is a guest's root file system under construction. Its methods take
// paths as the guest sees them, and fail the test on error.
type Initramfs struct {
	t      testing.TB
	root   string
	source string // the folder that programs come from; empty for this machine
}

// NewInitramfs starts a root with a merged /usr, a root user and busybox as
// /bin/sh. It has no /init.
func NewInitramfs(t testing.TB) *Initramfs {
	t.Helper()
	Slow(t)
	return newInitramfs(t, "")
}

func newInitramfs(t testing.TB, source string) *Initramfs {
	t.Helper()
	Need(t, "cpio", "ldd")
	r := &Initramfs{t: t, root: t.TempDir(), source: source}
	for _, dir := range []string{"dev", "proc", "run", "sys", "tmp"} {
		check(t, os.Mkdir(r.staged(dir), 0o755))
	}
	for _, dir := range []string{"bin", "sbin", "lib", "lib64"} {
		check(t, os.MkdirAll(r.staged("usr/"+dir), 0o755))
		r.Symlink("usr/"+dir, dir)
	}
	r.AddFile("/etc/passwd", []byte("root:x:0:0::/:/bin/sh\n"), 0o644)
	r.AddFile("/etc/group", []byte("root:x:0:\n"), 0o644)
	r.AddProgram("/bin/busybox", r.program("busybox"))
	r.Symlink("busybox", "/bin/sh")
	return r
}

func (r *Initramfs) staged(path string) string {
	return filepath.Join(r.root, path)
}

// program returns the path of one of the source's programs, or calls [Skip].
func (r *Initramfs) program(name string) string {
	r.t.Helper()
	if r.source == "" {
		return Program(r.t, name)
	}
	found := r.glob(name, "/usr/bin/"+name)
	if len(found) == 0 {
		Skip(r.t, "no "+name+" in "+r.source)
	}
	return found[0]
}

// glob returns the source's files that match, by their paths in it.
func (r *Initramfs) glob(patterns ...string) []string {
	r.t.Helper()
	var paths []string
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join("/", r.source, pattern))
		check(r.t, err)
		for _, path := range found {
			paths = append(paths, strings.TrimPrefix(path, r.source))
		}
	}
	return paths
}

// AddFile adds a file and the folders above it.
func (r *Initramfs) AddFile(path string, data []byte, mode fs.FileMode) {
	r.t.Helper()
	writeFile(r.t, r.staged(path), data)
	check(r.t, os.Chmod(r.staged(path), mode))
}

// Symlink adds a link to target, which must be relative so that the link
// cannot lead out of the staging folder.
func (r *Initramfs) Symlink(target, path string) {
	r.t.Helper()
	if filepath.IsAbs(target) {
		r.t.Fatalf("the target of %s must be relative, not %s", path, target)
	}
	check(r.t, os.MkdirAll(filepath.Dir(r.staged(path)), 0o755))
	check(r.t, os.Symlink(target, r.staged(path)))
}

// Copy adds this machine's file source, following links.
func (r *Initramfs) Copy(path, source string) {
	r.t.Helper()
	info, err := os.Stat(source)
	check(r.t, err)
	data, err := os.ReadFile(source)
	check(r.t, err)
	r.AddFile(path, data, info.Mode().Perm())
}

var lddLibrary = regexp.MustCompile(`(/\S+) \(0x`)

// AddProgram adds the program source and the libraries it links.
func (r *Initramfs) AddProgram(path, source string) {
	r.t.Helper()
	r.Copy(path, r.source+source)
	if r.source != "" {
		r.addForeignLibraries(r.source + source)
		return
	}
	// ldd fails on a static program, which needs nothing more.
	out, _ := exec.Command("ldd", source).Output()
	for _, match := range lddLibrary.FindAllStringSubmatch(string(out), -1) {
		r.Copy(match[1], match[1])
	}
}

// addForeignLibraries adds the loader and the libraries of a program that ldd cannot run.
func (r *Initramfs) addForeignLibraries(source string) {
	r.t.Helper()
	program, err := elf.Open(source)
	check(r.t, err)
	names, err := program.ImportedLibraries()
	check(r.t, err)
	check(r.t, program.Close())
	for _, name := range names {
		found := r.glob("/usr/lib/"+name, "/usr/lib/*-linux-gnu/"+name, "/usr/lib/*-linux-gnu/systemd/"+name)
		if len(found) == 0 {
			r.t.Fatalf("%s needs %s, which is not in %s", source, name, r.source)
		}
		if _, err := os.Stat(r.staged(found[0])); err != nil {
			r.AddProgram(found[0], found[0])
		}
	}
}

// AddModules makes kernel modules and their dependencies available to modprobe.
// It does not load them.
func (r *Initramfs) AddModules(k Kernel, names ...string) {
	r.t.Helper()
	args := []string{"--config", os.DevNull, "--dirname", k.root, "--set-version", k.version, "--show-depends", "--all"}
	needed := output(r.t, exec.Command(Program(r.t, "modprobe"), append(args, names...)...))
	for line := range strings.Lines(string(needed)) {
		if file, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod "); ok {
			r.Copy(strings.TrimPrefix(file, k.root), file)
		}
	}
	for _, index := range []string{"modules.order", "modules.builtin", "modules.builtin.modinfo"} {
		path := filepath.Join("/lib/modules", k.version, index)
		r.Copy(path, filepath.Join(k.root, path))
	}
	output(r.t, exec.Command(Program(r.t, "depmod"), "--basedir", r.root, k.version))
}

// Write writes the archive, uncompressed: an emulated CPU is slow to decompress.
func (r *Initramfs) Write(path string) {
	r.t.Helper()
	pack := exec.Command("sh", "-c", "find . -print0 | cpio --null --create --quiet --format=newc --owner=0:0")
	pack.Dir = r.root
	writeFile(r.t, path, output(r.t, pack))
}

func output(t testing.TB, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return out
}
