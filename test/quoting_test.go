package test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

var awkward = []string{`a"b`, "a'b", "a$(echo)b", "a`echo`b", "a<b/>", "a></b>&c", "a\nb", "a\n"}

func TestAwkwardNamesAreRefused(t *testing.T) {
	c := newCLI(t)
	for _, name := range awkward {
		for _, flag := range []string{"--name", "--network", "--bridge"} {
			c.refuses(t, nil, "use up to 64 letters", "generate", "--from", example, flag, name+"z")
		}
		// A unit's name comes from any domain, and not only from --name.
		for _, boot := range []bootunit.Boot{{Name: name, Program: "/usr/bin/vmtopo"}, {Name: "a", Program: "/" + name}} {
			if files, err := boot.Files(); err == nil || len(files) > 0 {
				t.Errorf("a unit and a hook are written for %q", name)
			}
		}
	}
}

func TestAwkwardPathsStayTextInTheDomain(t *testing.T) {
	for _, name := range awkward {
		plan, err := generator.New(tinyHost(t), generator.Spec{Disks: []guest.Disk{{Path: "/" + name}}, CDROM: "/cd/" + name})
		if refused := err != nil; refused != strings.Contains(name, "\n") {
			t.Fatalf("%q: %v; want only a line end refused", name, err)
		} else if refused {
			continue
		}
		dom := hosttest.DomainXML(t, plan.DomainXML())
		if disks := dom.Devices.Disks; len(disks) != 2 || disks[0].Source.File.File != "/"+name || disks[1].Source.File.File != "/cd/"+name {
			t.Errorf("%q does not read back from:\n%s", name, plan.DomainXML())
		}
	}
}

func TestAwkwardDeviceNamesStayOutOfTheGuestsFiles(t *testing.T) {
	for _, name := range awkward {
		h := tinyHost(t)
		nic := hosttest.Nth(h, hostscan.KindNIC, 0)
		nic.Name, nic.RDMA.Name, h.Product, h.Processor.Vendor = name, name, name, name
		useHost(t, h)
		plan, err := generator.New(h, generator.Spec{})
		if err != nil {
			t.Fatal(err)
		}
		named := guestenv.RailsOf([]hostscan.Address{nic.Address}, map[hostscan.Address]string{nic.Address: name}, nil)
		if text := string(plan.GuestEnv()) + string(named.File()); strings.Contains(text, "="+name) {
			t.Errorf("%q is in guest.env:\n%s", name, text)
		}
	}
}
