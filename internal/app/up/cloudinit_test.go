package up

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
)

// withUserData is a run that knows no account of QEMU's, and so leaves the system's folders alone.
func withUserData(t *testing.T, dir guestdir.Dir, text string) *ascent {
	a := &ascent{in: &planning.Inputs{}, dir: dir, guest: vm{name: "trainer"}}
	a.Seed.UserData = filepath.Join(t.TempDir(), "user-data")
	ok(t, os.WriteFile(a.Seed.UserData, []byte("#cloud-config\n"+text), 0o600))
	return a
}

func TestTheSeedIsPrivateAndKeptWhileItsInputsAreTheSame(t *testing.T) {
	dir := guestdir.Root(t.TempDir()).Of("trainer")
	step := func(when, userData string, apply, stale bool) {
		t.Helper()
		a := withUserData(t, dir, userData)
		ok(t, a.readSeed())
		before, _ := os.ReadFile(a.seedPath())
		r, err := a.writeSeed(t.Context(), apply)
		ok(t, err)
		after, _ := os.ReadFile(a.seedPath())
		if written := !bytes.Equal(before, after); r.changes != stale || written != (stale && apply) {
			t.Errorf("%s: the result is %+v, and written is %t", when, r, written)
		}
	}
	step("a preview", "timezone: UTC", false, true)
	step("the first run", "timezone: UTC", true, true)
	step("the same inputs", "timezone: UTC", true, false)
	step("a preview of other inputs", "timezone: CET", false, true)
	step("other inputs", "timezone: CET", true, true)
	ok(t, os.Remove(dir.Path(seedImage)))
	step("a lost image", "timezone: CET", true, true)
	for _, name := range []string{seedImage, seedDigest} {
		if info, err := os.Stat(dir.Path(name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s may give a password away: %v, %v", name, info, err)
		}
	}
}

func TestNoSeedIsAddedToADomainsFile(t *testing.T) {
	a := withUserData(t, "", "timezone: UTC")
	a.file.XML = []byte("<domain/>")
	if err := a.readSeed(); exit.StatusOf(err) != exit.BadInput {
		t.Errorf("got %v", err)
	}
}

func TestANetworkConfigMustMatchAnInterfaceThatTheGuestCanHave(t *testing.T) {
	const (
		version1 = "version: 1\nconfig: [{type: physical, name: a, mac_address: '%s'}]"
		version2 = "version: 2\nethernets: {a: {match: {macaddress: '%s'}}}"
	)
	for _, format := range []string{version1, version2} {
		for mac, refused := range map[string]bool{"52:54:00:00:00:0A": false, "52:54:00:00:00:0b": true, "b8:3f:d2:00:00:01": false} {
			a := &ascent{outcome: newOutcome("up", false)}
			a.Seed.NetworkConfig = filepath.Join(t.TempDir(), "network")
			ok(t, os.WriteFile(a.Seed.NetworkConfig, fmt.Appendf(nil, format, mac), 0o600))
			ok(t, a.readSeed())
			a.checkSeedMACs(libvirt.Surroundings{MACs: []string{"52:54:00:00:00:0a"}})
			if got := a.outcome.Obstacles; (len(got) > 0) != refused {
				t.Errorf("%s in %q: %q", mac, format, got)
			}
		}
	}
}
