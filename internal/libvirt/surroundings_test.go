package libvirt_test

import (
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt"
)

func TestHowQEMUOpensEachDisk(t *testing.T) {
	const seed = "/seed.iso"
	for disk, c := range map[string]struct {
		files  []libvirt.File
		medium bool
	}{
		`<disk><driver type="qcow2" cache="none"/><source file="/a"/></disk>`: {
			[]libvirt.File{{Path: "/a", Writable: true, Direct: true, QCOW2: true}}, true,
		},
		`<disk><driver cache="directsync"/><source dev="/a"/><readonly/></disk>`: {[]libvirt.File{{Path: "/a", Direct: true}}, true},
		`<disk><source file="/a" startupPolicy="optional"/></disk>`:              {nil, true},
		`<disk type="network"><source protocol="rbd" name="a"/></disk>`:          {nil, true},
		`<disk device="cdrom"><source file="/seed.iso"/></disk>`:                 {[]libvirt.File{{Path: seed}}, false},
		`<disk device="cdrom"/>`: {nil, false},
	} {
		d, err := libvirt.Parse("<domain><name>a</name><devices>" + disk + "</devices></domain>")
		got := d.Surroundings(seed)
		if err != nil || !slices.Equal(got.Files, c.files) || got.HasMedium != c.medium {
			t.Errorf("%s gives %+v, %v; want %+v", disk, got, err, c)
		}
	}
}
