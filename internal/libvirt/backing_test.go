package libvirt_test

import (
	"bytes"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestWhereHugepagesComeFrom(t *testing.T) {
	var unknown *hostscan.AppArmor
	off, allows, denies := &hostscan.AppArmor{}, &hostscan.AppArmor{Enabled: true}, &hostscan.AppArmor{Enabled: true, DeniesMemfd: true}
	generate := func(apparmor *hostscan.AppArmor, intent guest.Spec, base []byte) []byte {
		h := hosttest.Server(t)
		h.Kernel.AppArmor = apparmor
		intent.Base = base
		domain, err := libvirt.Generate(tenancy.Of(h), intent, plan.Options{})
		if err != nil {
			t.Fatal(err)
		}
		return domain.XML
	}
	const memfd = `<source type="memfd"/>`
	edit := func(domain []byte, before, added string) []byte {
		return bytes.Replace(domain, []byte(before), []byte(added+before), 1)
	}
	asked, refused := guest.Spec{Hugetlbfs: guest.On}, guest.Spec{Hugetlbfs: guest.Off}
	onMemfd, onHugetlbfs := generate(off, guest.Spec{}, nil), generate(denies, guest.Spec{}, nil)
	for name, c := range map[string]struct {
		apparmor *hostscan.AppArmor
		intent   guest.Spec
		base     []byte
		memfd    bool
	}{
		"no AppArmor":                 {apparmor: off, memfd: true},
		"AppArmor":                    {apparmor: denies},
		"AppArmor that allows memfd":  {apparmor: allows},
		"a scan that does not say":    {apparmor: unknown},
		"--hugetlbfs":                 {apparmor: off, intent: asked},
		"--hugetlbfs=false":           {apparmor: denies, intent: refused, memfd: true},
		"no hugepages":                {apparmor: off, intent: guest.Spec{Hugepages: guest.HugepagesNone}},
		"a base on hugetlbfs":         {apparmor: off, base: onHugetlbfs},
		"a base on memfd":             {apparmor: unknown, base: onMemfd, memfd: true},
		"a base on allowed memfd":     {apparmor: allows, base: onMemfd, memfd: true},
		"a base on denied memfd":      {apparmor: denies, base: onMemfd},
		"an unconfined base":          {apparmor: denies, base: edit(onMemfd, "</domain>", `<seclabel type="none"/>`), memfd: true},
		"a base that asked for memfd": {apparmor: denies, base: generate(denies, refused, nil), memfd: true},
		"a base edited to memfd":      {apparmor: off, base: edit(generate(off, asked, nil), "</memoryBacking>", memfd), memfd: true},
		"a flag against the base":     {apparmor: off, intent: asked, base: onMemfd},
		"a base that gains hugepages": {
			apparmor: off, intent: guest.Spec{Hugepages: guest.Hugepages2M}, memfd: true,
			base: generate(off, guest.Spec{Hugepages: guest.HugepagesNone}, nil),
		},
	} {
		if got := bytes.Contains(generate(c.apparmor, c.intent, c.base), []byte(memfd)); got != c.memfd {
			t.Errorf("%s: memfd is %t, want %t", name, got, c.memfd)
		}
	}
}
