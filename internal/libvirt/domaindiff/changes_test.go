package domaindiff_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

func TestChangesAreSpelledWithoutSecrets(t *testing.T) {
	const old = `<domain type='kvm'><memory>1048576</memory><cpu mode='custom'/>
<devices><graphics type='vnc' passwd='secret'/><disk><target dev='vda'/><driver cache='none'/></disk></devices></domain>`
	before, err := xmltree.Parse(old)
	after, afterErr := xmltree.Parse(`<domain type='qemu'><memory unit='G'>1</memory><features><acpi/></features>
<cpu/><devices><disk><target dev='vda'/><driver cache='unsafe'/></disk></devices></domain>`)
	if err := errors.Join(err, afterErr); err != nil {
		t.Fatal(err)
	}
	want := []domaindiff.Change{
		{Path: "/domain", Verb: "changes", Text: "<domain type='kvm'> becomes <domain type='qemu'>"},
		{Path: "/domain/features/acpi", Verb: "adds", Text: "<features><acpi/>"},
		{Path: "/domain/devices/graphics", Verb: "removes", Text: "<devices><graphics type='vnc' passwd='(hidden)'/> is dropped"},
		{
			Path: "/domain/devices/disk[disk]/driver", Verb: "changes",
			Text: "<devices><disk vda><driver cache='none'/> becomes <driver cache='unsafe'/>",
		},
	}
	if got := domaindiff.Changes(before, after); !slices.Equal(got, want) {
		t.Errorf("changes:\n%q\nwant:\n%q", got, want)
	}
	if before.Find("memory").Value() != "1048576" {
		t.Error("its argument has changed")
	}
}
