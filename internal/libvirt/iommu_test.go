package libvirt_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestAnAddedIOMMUTranslatesOnlyWhereItMust(t *testing.T) {
	shape := hosttest.TwoSockets
	shape.CoresPerNode = 65
	h := hosttest.New(shape).RootBus(0, hosttest.GPU()).RootBus(1, hosttest.GPU()).Host(t)
	generate := func(release string, qemu version.Number, base []byte) []byte {
		spec := guest.Spec{LibvirtVersion: release, Base: base, VCPUs: 256}
		domain, err := libvirt.Generate(tenancy.Of(h), spec, plan.Options{QEMU: qemu})
		if err != nil {
			t.Fatal(err)
		}
		return domain.XML
	}
	qemu70, qemu71, unknown := version.Number{Major: 7}, version.Number{Major: 7, Minor: 1}, version.Number{}
	off, on := generate("10.7", qemu71, nil), generate("10.6", qemu71, nil)
	for name, c := range map[string]struct {
		domain     []byte
		translates bool
	}{
		"both have the setting":  {off, false},
		"libvirt lacks it":       {on, true},
		"QEMU lacks it":          {generate("10.7", qemu70, nil), true},
		"QEMU is not known":      {generate("10.7", unknown, nil), false},
		"a base that translates": {generate("10.7", qemu71, on), true},
		"a base that does not":   {generate("", unknown, off), false},
	} {
		g, err := libvirt.Read(c.domain)
		if err != nil || !g.IOMMU || g.TranslatesDMA() != c.translates {
			t.Errorf("%s: IOMMU %v, translating %v, %v", name, g.IOMMU, g.TranslatesDMA(), err)
		}
		for setting, want := range map[string]bool{
			`intremap="on"`: true, `caching_mode="on"`: true, `eim="on"`: true, `aw_bits="48"`: true,
			`dma_translation="off"`: !c.translates, `iotlb="on"`: c.translates, `ats="on"`: c.translates,
		} {
			if strings.Contains(string(c.domain), setting) != want {
				t.Errorf("%s: want %s to be there: %v", name, setting, want)
			}
		}
	}
}
