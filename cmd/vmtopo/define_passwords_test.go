package main

import (
	"os"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestDefineKeepsPasswords(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	for name, scenario := range map[string]func(definer){
		"through a dump": dumpedPasswordScenario, "each kind": passwordKindsScenario,
		"another display": replacedDisplayScenario, "cookies": cookiesScenario,
	} {
		t.Run(name, func(t *testing.T) { scenario(newDefiner(t, daemon)) })
	}
}

func dumpedPasswordScenario(d definer) {
	file, err := os.ReadFile("../../testdata/cases/vnc-password.xml")
	if err != nil {
		d.t.Fatal(err)
	}
	d.define(exit.OK, string(file))
	var domain, log strings.Builder
	args := []string{"vmtopo", "generate", "--base", "-", "--from", hosttest.ExamplePath("h200-8gpu-4nic.json"), "--device", "gpu0"}
	if run(args, strings.NewReader(d.Virsh(d.t, "dumpxml", "pw")), &domain, &log) != exit.OK {
		d.t.Fatal(&log)
	}
	d.says(domain.String(), "!passwd")
	d.says(d.define(exit.OK, lab.Emulated(domain.String())), "vnc password is kept", "redefined", "!secret")
	d.says(d.stored("pw"), "passwd='secret'")
}

func passwordKindsScenario(d definer) {
	for _, kind := range []string{"vnc", "spice"} {
		with := func(attrs string) string { return tinyDomain(kind, "<graphics type='"+kind+"' "+attrs+"/>") }
		for _, password := range []string{"passwd=''", "passwd='a&amp;secret'", "passwd='secret' passwdValidTo='2031-01-01T00:00:00'"} {
			d.define(exit.OK, with(password))
			d.says(d.define(exit.OK, withMoreMemory(with(""))), kind+" password is kept", "redefined", "!secret")
			d.says(d.stored(kind), password)
		}
		d.says(d.define(exit.OK, with("passwd='secret2'")), "changes the "+kind+" password", "!secret")
		d.says(d.define(exit.OK, with("passwd=''")), "with an empty one", "!secret")
		d.says(d.define(exit.OK, with(""), "--remove-passwords"), "without a password", "redefined")
		d.says(d.stored(kind), "!passwd")
	}
}

func replacedDisplayScenario(d definer) {
	locked := tinyDomain("swap", "<graphics type='vnc' passwd='secret'/>")
	d.define(exit.OK, withQEMUArgs(locked, "-object", "secret,id=s,data=hunter2", "-spice", "password=hunter2"))
	d.says(d.define(exit.BadInput, tinyDomain("swap", "<graphics type='spice'/>")), "nothing was changed", "--remove-passwords")
	d.says(d.stored("swap"), "passwd='secret'")
	d.says(d.define(exit.OK, tinyDomain("swap", "")), "vnc password goes with its display", "data=(hidden)", "!'secret'", "!hunter2")
}

func cookiesScenario(d definer) {
	d.define(exit.OK, tinyDomain("jar", `<disk type='network' device='cdrom'><target dev='sda' bus='sata'/>
		<source protocol='https' name='os.iso'><host name='images.invalid'/><cookies><cookie name='a'>secret</cookie></cookies></source></disk>`))
	dump := d.Virsh(d.t, "dumpxml", "jar")
	d.says(d.define(exit.OK, dump), "cookies of the disk os.iso are kept", "unchanged", "!secret")
	d.says(d.define(exit.OK, strings.Replace(dump, "images.", "other.", 1)), "cookies of the disk os.iso are removed", "!secret")
	d.says(d.stored("jar"), "!secret")
}
