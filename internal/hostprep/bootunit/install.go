package bootunit

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
)

// System is the file system on which units and hooks are installed, by its root folder.
type System string

func (s System) path(absolute string) string { return filepath.Join(string(s), absolute) }

func (s System) has(absolute string) bool {
	_, err := os.Lstat(s.path(absolute))
	return err == nil
}

// Install returns the changes that put b's files in place and enable its units, as far as that is not so already,
// or else the reasons why that cannot be done.
func (s System) Install(ctx context.Context, b Boot) (changes change.List, refusals finding.List, err error) {
	refusals = b.unsafeWords()
	if b.Uninstalled != "" {
		const observed = "it is not installed, and the boot units need a vmtopo that stays"
		remedy := finding.Run("first run", b.installProgram())
		refusals = append(refusals, finding.UnitProgram.Refusal(b.Uninstalled, observed, remedy))
	}
	if len(refusals) > 0 {
		return nil, refusals, nil
	}
	files, err := b.Files()
	if err != nil {
		return nil, nil, err
	}
	for i, p := range b.parts() {
		installed, _ := os.ReadFile(s.path(p.place)) // one that cannot be read is written anew
		if !bytes.Equal(installed, files[i].Data) {
			write := func(context.Context) error { return s.write(p, files[i].Data) }
			changes = append(changes, change.Change{Text: "write " + p.place, Make: write})
		}
	}
	if len(changes) == 0 && (!HasSystemd() || s.enabled(ctx, b)) {
		return nil, nil, nil
	}
	changes = append(changes, change.Change{Text: "have libvirt look for its hooks", Make: s.announceHooks})
	// Enabling comes last, so that a run that is killed earlier is repeated whole.
	if HasSystemd() {
		enable := func(ctx context.Context) error { return s.enable(ctx, b) }
		changes = append(changes, change.Change{Text: "enable " + strings.Join(b.units(), ", "), Make: enable})
	}
	return changes, nil, nil
}

func (s System) write(p part, data []byte) error {
	if err := os.MkdirAll(s.path(path.Dir(p.place)), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(s.path(p.place), data, p.mode)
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

// Remove returns the changes that take back all of a domain's set-up.
func (s System) Remove(domain string) (changes change.List) {
	if !safeName.MatchString(domain) {
		return nil // it cannot have been installed
	}
	b := Boot{Name: domain}
	units := list.Filter(b.units(), func(unit string) bool { return s.has(path.Join(unitDir, unit)) })
	if HasSystemd() && len(units) > 0 {
		disable := func(ctx context.Context) error { return s.disable(ctx, units) }
		changes = append(changes, change.Change{Text: "disable " + strings.Join(units, ", "), Make: disable})
	}
	for _, p := range b.parts() {
		if s.has(p.place) {
			remove := func(context.Context) error { return s.remove(p) }
			changes = append(changes, change.Change{Text: "remove " + p.place, Make: remove})
		}
	}
	if len(changes) > 0 && s.booted() {
		reload := func(ctx context.Context) error { return s.systemctl(ctx, "daemon-reload") }
		changes = append(changes, change.Change{Text: "have systemd read its units again", Make: reload})
	}
	return changes
}

func (s System) remove(p part) error {
	err := os.Remove(s.path(p.place))
	if dir := path.Dir(p.place); dir != unitDir {
		_ = syscall.Rmdir(s.path(dir)) // one that holds other files stays
	}
	return err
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
func (s System) announceHooks(ctx context.Context) error {
	// A new folder gets the SELinux label of its parent, with which libvirt may not run a hook.
	if s.has("/sys/fs/selinux/enforce") {
		if err := run(ctx, "restorecon", "-R", s.path(path.Dir(hookDir))); err != nil {
			return err
		}
	}
	for daemon, pid := range holders.LibvirtDaemons(kernelfs.FS{Root: os.DirFS(string(s))}) {
		if err := syscall.Kill(pid, syscall.SIGHUP); err != nil {
			return fmt.Errorf("cannot tell %s of the new hook: %w", daemon, err)
		}
	}
	return nil
}
