// Package diskaccess finds out, before a guest starts, whether its QEMU could open a file. Start at [Check].
package diskaccess

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

const imagesDir = "/var/lib/libvirt/images"

// Check says what would keep QEMU from opening a file and its backing files, each with its remedy.
// With an account, which takes root, it also tries their folders as QEMU's user.
func Check(ctx context.Context, file libvirt.File, account *libvirtd.Account) (problems []string) {
	subject, elsewhere := "the guest's file "+file.Path, "move it to "+imagesDir+" and name it there"
	var seen []string
	for file.Path != "" && !slices.Contains(seen, file.Path) {
		seen = append(seen, file.Path)
		info, err := os.Stat(file.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return append(problems, subject+" does not exist; put it there, or name another")
		case errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0:
			return problems // root may yet get there
		case err != nil:
			return append(problems, fmt.Sprintf("%s cannot be reached: %v; %s", subject, errors.Unwrap(err), elsewhere))
		case !info.Mode().IsRegular() && info.Mode()&fs.ModeDevice == 0:
			return append(problems, subject+" is neither an image nor a device; name one")
		}
		if target, _ := filepath.EvalSymlinks(file.Path); info.Mode().IsRegular() && target != file.Path {
			subject += " (a link to " + target + ")"
		}
		if dir := closedFolder(ctx, file.Path, account); dir != "" {
			problems = append(problems, fmt.Sprintf("QEMU runs as %s, who may not enter %s, and so cannot open %s; %s, "+
				"or with the package acl installed run: setfacl -m u:%d:x %s",
				nameOf(*account), dir, subject, elsewhere, account.UID, shellword.Quote(dir)))
		}
		if file.Writable && errors.Is(unix.Access(file.Path, unix.W_OK), unix.EROFS) {
			problems = append(problems, subject+" is on a read-only file system; "+elsewhere)
		}
		if file.Writable && isClaimed(file.Path) {
			problems = append(problems, "the host itself uses "+subject+", which the guest would write to; name another, or see what uses it: lsblk "+
				shellword.Quote(file.Path))
		}
		if file.Direct && !hasDirectIO(file.Path) {
			problems = append(problems, subject+" is on a file system without direct I/O, which the domain's cache mode needs; "+elsewhere)
		}
		if !file.QCOW2 {
			break
		}
		overlay := file.Path
		backing, err := backingFile(overlay)
		// An overlay need not say what format its backing file has.
		if errors.Is(err, errNotQCOW2) && len(seen) == 1 {
			problems = append(problems, subject+" is no qcow2 image; fetch it again, or if it is a raw one, give it as raw:PATH")
		}
		file.Path, file.Writable = backing, false
		subject = fmt.Sprintf("the backing file %s of %s", backing, overlay)
		elsewhere = "move it to " + imagesDir + " and give the overlay its new path with 'qemu-img rebase -u -F FORMAT -b PATH OVERLAY'"
	}
	return problems
}

// isClaimed reports whether path is a block device that is mounted, or is part of a volume, an array or swap, or has a partition that is.
func isClaimed(path string) bool { return errors.Is(tryOpen(path, os.O_EXCL), syscall.EBUSY) }

func hasDirectIO(path string) bool { return !errors.Is(tryOpen(path, directFlag), syscall.EINVAL) }

// tryOpen returns the error of opening a file for reading with one more flag.
func tryOpen(path string, flag int) error {
	f, err := os.OpenFile(path, os.O_RDONLY|flag, 0)
	if err == nil {
		_ = f.Close()
	}
	return err
}

// closedFolder returns the outermost folder on the way to path that the account may not enter, or "".
// libvirt gives QEMU's user the file itself, but leaves its folders as they are.
func closedFolder(ctx context.Context, path string, account *libvirtd.Account) string {
	if account == nil {
		return ""
	}
	target, _ := filepath.EvalSymlinks(path) // the file exists
	for _, way := range []string{path, target} {
		closed := ""
		for dir := filepath.Dir(way); dir != filepath.Dir(dir) && !mayEnter(ctx, dir, *account); dir = filepath.Dir(dir) {
			closed = dir
		}
		if closed != "" {
			return closed
		}
	}
	return ""
}

// mayEnter asks the kernel as that account, since ACLs and network file systems have a say beside the mode.
func mayEnter(ctx context.Context, dir string, account libvirtd.Account) bool {
	test := exec.CommandContext(ctx, "test", "-x", dir)
	test.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: groupsOf(account)},
	}
	_, refused := errors.AsType[*exec.ExitError](test.Run())
	return !refused
}

func lookUp(account libvirtd.Account) (*user.User, error) {
	return user.LookupId(strconv.FormatUint(uint64(account.UID), 10))
}

func nameOf(account libvirtd.Account) string {
	if u, err := lookUp(account); err == nil {
		return u.Username
	}
	return fmt.Sprint("the user ", account.UID)
}

func groupsOf(account libvirtd.Account) (groups []uint32) {
	u, err := lookUp(account)
	if err != nil {
		return nil
	}
	ids, _ := u.GroupIds() // without them it has its primary group
	for _, id := range ids {
		if gid, err := strconv.ParseUint(id, 10, 32); err == nil {
			groups = append(groups, uint32(gid))
		}
	}
	return groups
}

var errNotQCOW2 = errors.New("it lacks the header of qcow2")

// backingFile returns the local file that a qcow2 image names as its backing file, or "".
func backingFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	var header struct {
		Magic      [4]byte
		Version    uint32
		NameOffset int64
		NameLength uint32
	}
	if binary.Read(f, binary.BigEndian, &header) != nil || string(header.Magic[:]) != "QFI\xfb" {
		return "", errNotQCOW2
	}
	const longestName = 1023
	if header.NameOffset == 0 {
		return "", nil
	}
	text := make([]byte, min(header.NameLength, longestName))
	if _, err := f.ReadAt(text, header.NameOffset); err != nil {
		return "", errNotQCOW2
	}
	name := string(text)
	// To QEMU, a colon before any slash begins a protocol, such as nbd or json.
	if first, _, _ := strings.Cut(name, "/"); name == "" || strings.Contains(first, ":") {
		return "", nil
	}
	if filepath.IsAbs(name) {
		return name, nil
	}
	return filepath.Join(filepath.Dir(path), name), nil
}
