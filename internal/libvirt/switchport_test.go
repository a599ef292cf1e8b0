package libvirt_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// Earlier releases left the switch ports' models to libvirt.
func TestNamingTheSwitchPortsChangesNoDefinedDomain(t *testing.T) {
	daemon, h := lab.StartLibvirtd(t), hosttest.Server(t)
	spec := guest.Spec{Name: "guest", Machine: "pc-q35-6.2", NoKVM: true, Network: "none"}
	named, err := libvirt.Generate(tenancy.Of(h), spec, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	models := regexp.MustCompile(`\s*<model name="(x3130-upstream|xio3130-downstream)"/>`)
	if n := len(models.FindAll(named.XML, -1)); n != 12 {
		t.Fatalf("%d ports name their model, want 3 for each of 4 switches", n)
	}
	path := filepath.Join(t.TempDir(), "unnamed.xml")
	if err := os.WriteFile(path, models.ReplaceAll(named.XML, nil), 0o644); err != nil {
		t.Fatal(err)
	}
	daemon.Virsh(t, "define", path)
	stored := daemon.Virsh(t, "dumpxml", "guest")
	if diff, err := domaindiff.Diff(stored, string(named.XML)); diff != "" || err != nil {
		t.Errorf("a new plan differs from the stored one: %v\n%s", err, diff)
	}

	again, err := libvirt.Generate(tenancy.Of(h), guest.Spec{Base: []byte(stored)}, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if diff, err := domaindiff.Diff(stored, string(again.XML)); diff != "" || err != nil {
		t.Errorf("a plan on the stored domain differs from it: %v\n%s", err, diff)
	}
	if slices.ContainsFunc(again.Notes.Texts(), func(note string) bool { return strings.HasPrefix(note, "--base") }) {
		t.Errorf("a plan on the stored domain notes a change: %q", again.Notes.Texts())
	}
}
