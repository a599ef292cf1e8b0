package diskaccess_test

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/diskaccess"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay is the start of a qcow2 image that names a backing file.
func overlay(backing string) string {
	const nameAt = 20
	header := binary.BigEndian.AppendUint64([]byte("QFI\xfb\x00\x00\x00\x03"), nameAt)
	return string(binary.BigEndian.AppendUint32(header, uint32(len(backing)))) + backing
}

// images makes a folder that anyone may enter. Only its owner may enter home, below it.
func images(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "images")
	ok(t, err)
	t.Cleanup(func() { ok(t, os.RemoveAll(dir)) })
	ok(t, os.Chmod(dir, 0o755))
	ok(t, os.MkdirAll(filepath.Join(dir, "home/vms"), 0o700))
	for name, text := range map[string]string{
		"plain": overlay(""), "home/vms/private": overlay(""), "empty": "", "on-raw": overlay("empty"),
		"cut":      overlay("gone")[:22],
		"on-plain": overlay("plain"), "on-gone": overlay(dir + "/gone"), "on-overlay": overlay("on-gone"),
		"on-itself": overlay("on-itself"), "on-server": overlay("nbd://server/disk"), "on-private": overlay("home/vms/private"),
	} {
		ok(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	ok(t, os.Symlink("home/vms/private", filepath.Join(dir, "link")))
	return dir
}

// wantProblem wants one problem with the text want, in which DIR stands for dir, or none if want is empty.
func wantProblem(t *testing.T, found finding.List, dir, name, want string) {
	t.Helper()
	var problems, wants []string
	for _, f := range found {
		problems = append(problems, f.Subject+": "+f.Observed+"; "+f.Remedy.String())
	}
	if want != "" {
		wants = append(wants, strings.ReplaceAll(want, "DIR", dir))
	}
	if !slices.EqualFunc(problems, wants, strings.Contains) {
		t.Errorf("%s: got %q, want %q", name, problems, wants)
	}
}

func TestMissingFilesAndBackingFiles(t *testing.T) {
	dir := images(t)
	for name, want := range map[string]string{
		"plain":      "",
		"gone":       "the guest's file DIR/gone: it does not exist",
		"home":       "neither an image nor a device",
		"plain/disk": "cannot be reached: not a directory",
		"cut":        "is no qcow2 image",
		"empty":      "is no qcow2 image",
		"on-raw":     "",
		"on-plain":   "",
		"on-itself":  "",
		"on-server":  "",
		"on-gone":    "the backing file DIR/gone of DIR/on-gone: it does not exist",
		"on-overlay": "the backing file DIR/gone of DIR/on-gone: it does not exist",
	} {
		file := libvirt.File{Path: filepath.Join(dir, name), Writable: true, QCOW2: true}
		wantProblem(t, diskaccess.Check(t.Context(), file, nil), dir, name, want)
	}
	raw := libvirt.File{Path: filepath.Join(dir, "on-gone")}
	wantProblem(t, diskaccess.Check(t.Context(), raw, nil), dir, "a raw disk that looks like an overlay", "")
}

func TestFoldersThatQEMUsUserMayNotEnter(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another user")
	}
	dir, qemu := images(t), &libvirtd.Account{UID: 64055, GID: 64055}
	for name, want := range map[string]string{
		"plain":            "",
		"home/vms/private": "run: setfacl -m u:64055:x 'DIR/home'",
		"link":             "the guest's file DIR/link (a link to DIR/home/vms/private): QEMU runs as",
		"on-private":       "the backing file DIR/home/vms/private of DIR/on-private: QEMU runs as",
	} {
		file := libvirt.File{Path: filepath.Join(dir, name), QCOW2: true}
		found := diskaccess.Check(t.Context(), file, qemu)
		wantProblem(t, found, dir, name, want)
		if want != "" {
			wantProblem(t, found, dir, name, "may not enter DIR/home, and so")
		}
		wantProblem(t, diskaccess.Check(t.Context(), file, &libvirtd.Account{}), dir, name+" as root", "")
	}
}

// procfs stands in for a file system without direct I/O, since tmpfs has that from Linux 6.6.
func TestDirectIOMattersOnlyWhereTheDomainAsksForIt(t *testing.T) {
	for direct, want := range map[bool]string{false: "", true: "without direct I/O"} {
		file := libvirt.File{Path: "/proc/self/status", Direct: direct}
		wantProblem(t, diskaccess.Check(t.Context(), file, nil), "", file.Path, want)
	}
}
