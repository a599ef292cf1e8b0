package test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestBootUnit(t *testing.T) {
	lab.Need(t, "systemd-analyze")
	vmtopo, dir := newCLI(t), t.TempDir()
	host := hosttest.HGXServer(t)
	src := hosttest.Sysfs(host).Write(t)
	vmtopo.run(t, 0, "prepare", "--from", src, "--name", "a.guest", "--out-dir", dir)

	unit := filepath.Join(dir, "vmtopo-a.guest.service")
	if out, err := exec.Command("systemd-analyze", "verify", unit).CombinedOutput(); err != nil || len(out) > 0 {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}

	// The unit's own command, as a preview and without the plan in the domain, tells changed hardware.
	fingerprint := regexp.MustCompile(`prepare /etc/vmtopo/a.guest.xml --apply --fingerprint (\S+)\n`).FindStringSubmatch(read(t, unit))[1]
	domain := tempFile(t, regexp.MustCompile(`(?s)<metadata>.*</metadata>`).ReplaceAllString(read(t, dir, "a.guest.xml"), ""))
	vmtopo.run(t, 0, "prepare", domain, "--fingerprint", fingerprint, "--from", src)
	hosttest.Nth(host, "nic", 0).ID.Device++
	if _, log := vmtopo.run(t, 1, "prepare", domain, "--fingerprint", fingerprint, "--from", hosttest.Sysfs(host).Write(t)); !strings.Contains(log, "hardware has changed") {
		t.Errorf("with another card: %s", log)
	}

	// The hook does nothing for other guests and phases, and asks the real vmtopo about this machine for its own.
	for _, c := range []struct {
		guest, phase string
		starts       bool
	}{{"a.guest", "prepare", false}, {"other", "prepare", true}, {"a.guest", "release", true}} {
		hook := exec.Command("/bin/sh", filepath.Join(dir, "vmtopo-a.guest.hook"), c.guest, c.phase, "begin", "-")
		hook.Stdin = strings.NewReader(read(t, dir, "a.guest.xml"))
		out, err := hook.CombinedOutput()
		if (err == nil) != c.starts || !c.starts && !strings.Contains(string(out), "hardware has changed") {
			t.Errorf("%+v: %v %s", c, err, out)
		}
	}
}

func TestLibvirtHoldsBackOnlyTheGuestWhoseHostIsNotReady(t *testing.T) {
	const absentDevice = `<devices><hostdev mode="subsystem" type="pci" managed="no">
		<source><address domain="0xfffe" bus="1" slot="0" function="0"/></source></hostdev></devices></domain>`
	dir := t.TempDir()
	newCLI(t).run(t, 0, "prepare", "--from", hosttest.Sysfs(hosttest.HGXServer(t)).Write(t), "--name", "held", "--out-dir", dir)
	daemon := lab.StartLibvirtd(t, filepath.Join(dir, "vmtopo-held.hook"))

	daemon.Virsh(t, "create", "--paused", tempFile(t, lab.Idle("other")))
	held := tempFile(t, strings.Replace(lab.Idle("held"), "</domain>", absentDevice, 1))
	if _, err := daemon.TryVirsh("create", "--paused", held); err == nil || !strings.Contains(err.Error(), "the host is not ready for held") {
		t.Errorf("starting it: %v", err)
	}
	if running := daemon.Virsh(t, "list", "--name"); running != "other" {
		t.Errorf("running: %q", running)
	}
}
