package bootunit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func put(t *testing.T, s System, path, text string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(s.path(path)), 0o755)
	if target, isLink := strings.CutPrefix(text, "-> "); err == nil && isLink {
		err = os.Symlink(s.path(target), s.path(path))
	} else if err == nil {
		err = os.WriteFile(s.path(path), []byte(text), 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestUnitsNameOnlyAProgramThatStays(t *testing.T) {
	const build, packaged, this = "/home/ada/vmtopo/bin/vmtopo", "/usr/bin/vmtopo", "this release"
	for name, c := range map[string]struct {
		running    string
		file, text string // one more file
		want       string // empty if the program has yet to be installed
	}{
		"a package":                {running: packaged, want: packaged},
		"below /opt":               {running: "/opt/vmtopo/bin/vmtopo", want: "/opt/vmtopo/bin/vmtopo"},
		"a build folder":           {running: build},
		"go run":                   {running: "/tmp/go-build1/exe/vmtopo"},
		"a clone below /opt":       {running: "/opt/vmtopo/bin/vmtopo", file: "/opt/vmtopo/go.mod"},
		"a source folder":          {running: "/usr/local/src/vmtopo"},
		"a temporary one in /usr":  {running: "/usr/tmp/vmtopo"},
		"an installed copy":        {build, defaultProgram, this, defaultProgram},
		"a packaged copy":          {build, packaged, this, packaged},
		"another release":          {build, packaged, "another release", ""},
		"a link back to the build": {build, defaultProgram, "-> " + build, ""},
	} {
		s := System(t.TempDir())
		put(t, s, c.running, this)
		if c.file != "" {
			put(t, s, c.file, c.text)
		}
		want := [2]string{c.want, ""}
		if c.want == "" {
			want = [2]string{defaultProgram, c.running}
		}
		if program, uninstalled := s.programFor(c.running); [2]string{program, uninstalled} != want {
			t.Errorf("%s: the program is %q with %q to install, want %q", name, program, uninstalled, want)
		}
	}
}

func TestAProgramMustBeInstalledBeforeItsUnits(t *testing.T) {
	s, build := System(t.TempDir()), System(t.TempDir())
	put(t, build, "vmtopo-runner", "")
	boot := Boot{Name: "trainer", Program: defaultProgram, Uninstalled: build.path("vmtopo")}
	command := "install -Z '" + boot.Uninstalled + "' /usr/local/bin/vmtopo && " +
		"install -Z '" + boot.Uninstalled + "-runner' /usr/local/bin/vmtopo-runner"
	changes, refusals, err := s.Install(t.Context(), boot)
	if err != nil || len(changes) > 0 || len(refusals) != 1 || refusals[0].Remedy.Command.String() != command {
		t.Errorf("got %q, %v, %v", changes.Texts(), refusals, err)
	}
	if commands := boot.InstallCommands("out"); !strings.HasPrefix(commands, command+"\n") {
		t.Errorf("the commands are:\n%s", commands)
	}
}
