package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestVersionPrefersTheStamp(t *testing.T) {
	for _, c := range []struct{ stamped, module, want string }{
		{"1.2.0~rc1", "v1.1.0", "1.2.0~rc1"},
		{"", "v1.1.0", "1.1.0"},
		{"", "(devel)", "unknown"},
	} {
		if got := versionOf(c.stamped, &debug.BuildInfo{Main: debug.Module{Version: c.module}}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPackageVersionsRiseWithHistory(t *testing.T) {
	lab.Need(t, "git", "dpkg")
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "scripts"), os.DirFS("../../scripts")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	const commit = "git -c user.name=t -c user.email=t@example.org commit -q --allow-empty -m step"
	var previous string
	for _, step := range []struct{ change, want string }{
		{"true", `0\.0\.0~unknown`},
		{"git init -q && git add . && " + commit, `0\.0\.0\+1\.g\w+`},
		{"git tag v1.0.0-rc.1", `1\.0\.0~rc\.1`},
		{commit, `1\.0\.0~rc\.1\+1\.g\w+`},
		{"git tag v1.0.0", `1\.0\.0`},
		{commit + " && git tag nightly", `1\.0\.0\+1\.g\w+`},
		{"echo >>scripts/test.sh", `1\.0\.0\+1\.g\w+\+dirty`},
	} {
		got := strings.TrimSpace(outputOf(t, dir, "bash", "-c", step.change+" && scripts/version.sh"))
		if !regexp.MustCompile("^" + step.want + "$").MatchString(got) {
			t.Fatalf("after %q: version %s, want %s", step.change, got, step.want)
		}
		if err := exec.Command("dpkg", "--compare-versions", previous, "lt", got).Run(); err != nil {
			t.Errorf("dpkg does not put %s after %s: %v", got, previous, err)
		}
		previous = got
	}
}
