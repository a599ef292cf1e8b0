package bootunit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
)

// System is the file system on which units and hooks are installed, by its root folder.
type System string

func (s System) path(absolute string) string { return filepath.Join(string(s), absolute) }

func (s System) has(absolute string) bool {
	_, err := os.Lstat(s.path(absolute))
	return err == nil
}

// Install puts b's files in place and enables its units, as far as that is not so already.
// It returns a line for each change. Without apply it makes none.
func (s System) Install(ctx context.Context, b Boot, apply bool) (changes []string, err error) {
	files, err := b.Files()
	if err != nil {
		return nil, err
	}
	if b.Uninstalled != "" {
		return nil, exit.Inputf("the boot units need a vmtopo that stays, and %s is not installed; first run: %s",
			b.Uninstalled, b.installProgram())
	}
	var stale []atomicfile.File
	for i, p := range b.parts() {
		file := files[i]
		file.Name = s.path(p.place)
		installed, _ := os.ReadFile(file.Name) // one that cannot be read is written anew
		if !bytes.Equal(installed, file.Data) {
			stale, changes = append(stale, file), append(changes, "write "+p.place)
		}
	}
	if len(stale) == 0 && (!HasSystemd() || s.enabled(ctx, b)) {
		return nil, nil
	}
	if HasSystemd() {
		changes = append(changes, "enable "+strings.Join(b.units(), ", "))
	}
	if !apply {
		return changes, nil
	}
	if err := s.write(ctx, stale); err != nil {
		return nil, err
	}
	// Enabling comes last, so that a run that is killed earlier is repeated whole.
	if err := s.announceHooks(); err != nil || !HasSystemd() {
		return changes, err
	}
	return changes, s.enable(ctx, b)
}

func (s System) write(ctx context.Context, files []atomicfile.File) error {
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.Name), 0o755); err != nil {
			return err
		}
		if err := atomicfile.Write(file.Name, file.Data, file.Mode); err != nil {
			return err
		}
	}
	if !s.has("/sys/fs/selinux/enforce") {
		return nil
	}
	// A new folder gets the label of its parent, with which libvirt may not run a hook.
	return run(ctx, "restorecon", "-R", s.path(path.Dir(hookDir)))
}

// enabled reports whether all units are enabled, and the one that acts at a shutdown is waiting for it.
func (s System) enabled(ctx context.Context, b Boot) bool {
	for _, unit := range b.units() {
		if s.systemctl(ctx, "is-enabled", unit) != nil {
			return false
		}
	}
	return !s.booted() || s.systemctl(ctx, "is-active", b.shutdownUnit()) == nil
}

func (s System) enable(ctx context.Context, b Boot) error {
	if err := s.systemctl(ctx, "enable", b.units()...); err != nil || !s.booted() {
		return err
	}
	return s.systemctl(ctx, "start", b.shutdownUnit())
}

// Remove takes back all of a domain's set-up. It returns a line for each change. Without apply it makes none.
func (s System) Remove(ctx context.Context, domain string, apply bool) (changes []string, err error) {
	if !safeName.MatchString(domain) {
		return nil, nil // it cannot have been installed
	}
	b := Boot{Name: domain}
	units := slices.DeleteFunc(b.units(), func(unit string) bool { return !s.has(path.Join(unitDir, unit)) })
	if HasSystemd() && len(units) > 0 {
		changes = append(changes, "disable "+strings.Join(units, ", "))
		if apply {
			err = s.disable(ctx, units)
		}
	}
	for _, p := range b.parts() {
		if !s.has(p.place) {
			continue
		}
		changes = append(changes, "remove "+p.place)
		if apply && err == nil {
			err = os.Remove(s.path(p.place))
		}
	}
	if !apply || err != nil || len(changes) == 0 {
		return changes, err
	}
	for _, dir := range []string{domainDir, hookDir} {
		_ = syscall.Rmdir(s.path(dir)) // one that holds other files stays
	}
	if s.booted() {
		err = s.systemctl(ctx, "daemon-reload")
	}
	return changes, err
}

// HasSystemd reports whether there is a systemctl to enable units with.
func HasSystemd() bool {
	_, err := exec.LookPath("systemctl")
	return err == nil
}

// booted reports whether systemd is running.
func (s System) booted() bool { return s.has("/run/systemd/system") }

// disable also stops the units where systemd runs. With the guest off, that only lets systemd forget them.
func (s System) disable(ctx context.Context, units []string) error {
	if s.booted() {
		units = append([]string{"--now"}, units...)
	}
	return s.systemctl(ctx, "disable", units...)
}

func (s System) systemctl(ctx context.Context, verb string, args ...string) error {
	if s != "/" {
		args = append([]string{"--root", string(s)}, args...)
	}
	return run(ctx, "systemctl", append([]string{verb}, args...)...)
}

func run(ctx context.Context, program string, args ...string) error {
	out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}

// announceHooks has libvirt look for hooks again, which it does only at its start and on SIGHUP.
// Unlike a restart, that keeps its clients' connections.
func (s System) announceHooks() error {
	for daemon, pid := range holders.LibvirtDaemons(kernelfs.FS{Root: os.DirFS(string(s))}) {
		if err := syscall.Kill(pid, syscall.SIGHUP); err != nil {
			return fmt.Errorf("cannot tell %s of the new hook: %w", daemon, err)
		}
	}
	return nil
}
