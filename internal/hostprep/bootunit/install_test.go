package bootunit

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func filesIn(t *testing.T, s System) (paths []string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(string(s)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// The real systemctl works on the test's own root folder.
func TestInstallAndRemoveDoOnlyWhatIsLeft(t *testing.T) {
	lab.Need(t, "systemctl")
	s := System(t.TempDir())
	boot := Boot{Name: "trainer", DomainXML: []byte("<domain/>"), Program: "/usr/bin/vmtopo", Fingerprint: "sha256:00"}
	want := func(count int) func([]string, error) {
		return func(changes []string, err error) {
			t.Helper()
			if err != nil || len(changes) != count {
				t.Fatalf("got %q, %v; want %d changes", changes, err, count)
			}
		}
	}
	const all = 7 // the domain, four units, the hook, and enabling or disabling the units
	want(all)(s.Install(t.Context(), boot, false))
	want(0)(filesIn(t, s), nil)
	want(all)(s.Install(t.Context(), boot, true))
	want(0)(s.Install(t.Context(), boot, true))
	installed := filesIn(t, s)
	for _, link := range []string{
		"sysinit.target.wants/vmtopo-overrides@trainer.service", "sysinit.target.wants/vmtopo-drivers@trainer.service",
		"libvirtd.service.wants/vmtopo-trainer.service", "multi-user.target.wants/vmtopo-shutdown@trainer.service",
	} {
		if !slices.Contains(installed, "etc/systemd/system/"+link) {
			t.Errorf("%s is not among %q", link, installed)
		}
	}
	if info, err := os.Stat(filepath.Join(string(s), boot.DomainPath())); err != nil || info.Mode() != 0o600 {
		t.Errorf("the domain may hold a password: %v, %v", info, err)
	}

	for _, unit := range boot.units() {
		if out, err := exec.CommandContext(t.Context(), "systemctl", "--root", string(s), "disable", unit).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		want(1)(s.Install(t.Context(), boot, true))
	}
	boot.AllowSharedSwitch = true
	want(2)(s.Install(t.Context(), boot, true))

	want(0)(s.Remove(t.Context(), "../../trainer", true))
	want(all)(s.Remove(t.Context(), "trainer", false))
	want(len(installed))(filesIn(t, s), nil)
	want(all)(s.Remove(t.Context(), "trainer", true))
	want(0)(filesIn(t, s), nil)
	if s.has(domainDir) || s.has(hookDir) {
		t.Error("an empty folder stays")
	}
}

func TestRemoveTakesWhatAnEarlierReleaseInstalledAndLeavesOtherGuests(t *testing.T) {
	lab.Need(t, "systemctl")
	s := System(t.TempDir())
	if _, err := s.Install(t.Context(), Boot{Name: "other", Program: defaultProgram}, true); err != nil {
		t.Fatal(err)
	}
	before := filesIn(t, s)
	put(t, s, "/etc/systemd/system/vmtopo-trainer.service", "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n")
	put(t, s, "/etc/libvirt/hooks/qemu.d/vmtopo-trainer.hook", "")
	put(t, s, "/etc/vmtopo/trainer.xml", "")
	changes, err := s.Remove(t.Context(), "trainer", true)
	if after := filesIn(t, s); err != nil || len(changes) != 4 || !slices.Equal(before, after) {
		t.Errorf("got %q, %v, which leaves %q", changes, err, after)
	}
}
