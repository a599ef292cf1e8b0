package bootunit

import (
	"bytes"
	"os"
	"path"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
)

const defaultProgram = "/usr/local/bin/vmtopo"

// programFor returns the path that a unit may name for the running program. Where that
// lies in no lasting place and has no copy in one, it is also returned as uninstalled.
func (s System) programFor(running string) (program, uninstalled string) {
	if s.lasts(running) {
		return running, ""
	}
	own, err := os.ReadFile(s.path(running))
	for _, installed := range []string{"/usr/bin/vmtopo", defaultProgram} {
		info, missing := os.Lstat(s.path(installed))
		if err != nil || missing != nil || !info.Mode().IsRegular() {
			continue // a link may lead back to the build
		}
		if copied, _ := os.ReadFile(s.path(installed)); bytes.Equal(copied, own) {
			return installed, ""
		}
	}
	return defaultProgram, running
}

// lasts reports whether a program is where installed ones are, and not in a source tree.
// A build or temporary folder may be gone at the next boot, and under SELinux systemd runs nothing from one.
func (s System) lasts(program string) bool {
	if !strings.HasPrefix(program, "/usr/") && !strings.HasPrefix(program, "/opt/") {
		return false
	}
	for dir := path.Dir(program); dir != "/"; dir = path.Dir(dir) {
		_, err := os.Stat(s.path(path.Join(dir, "go.mod")))
		if err == nil || path.Base(dir) == "src" || path.Base(dir) == "tmp" {
			return false
		}
	}
	return true
}

// installProgram is the command that installs the running vmtopo, with the runner if that is beside it.
func (b Boot) installProgram() string {
	command := "install -Z " + shellword.Quote(b.Uninstalled) + " " + b.Program
	runner := path.Join(path.Dir(b.Uninstalled), "vmtopo-runner")
	if _, err := os.Stat(runner); err == nil {
		command += " && install -Z " + shellword.Quote(runner) + " " + b.Program + "-runner"
	}
	return command
}
