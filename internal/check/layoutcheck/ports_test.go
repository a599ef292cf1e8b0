package layoutcheck

import (
	"regexp"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestAHopBetweenSwitchesIsRatedByItsPorts(t *testing.T) {
	const (
		up, genericUp     = `<model name="x3130-upstream"/>`, `<model name="pcie-upstream-port"/>`
		down, genericDown = `<model name="xio3130-downstream"/>`, `<model name="pcie-downstream-port"/>`
		namespace         = `xmlns="http://libvirt.org/schemas/domain/qemu/1.0"`
		alias             = `<alias name="ua-port"/>`
	)
	global := func(setting string) string {
		return `<commandline ` + namespace + `><arg value="-global"/><arg value="` + setting + `"/></commandline>`
	}
	override := func(name, value string) string {
		return `<override ` + namespace + `><device alias="ua-port"><frontend>` +
			`<property name="` + name + `" type="string" value="` + value + `"/>` +
			`</frontend></device></override>`
	}
	stating := func(attrs string) string { return `<model name="pcie-downstream-port" ` + attrs + `/>` }

	// The host's path is rated at 48 GB/s.
	h := hosttest.New(hosttest.TwoSockets).
		RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.Switch(hosttest.NIC(1)))).Host(t)
	planned := string(must(generator.New(h, generator.Spec{Switches: guest.SwitchesMirror})).DomainXML())
	for name, c := range map[string]struct {
		up, down, qemu string
		status         finding.Status
		rate           string
	}{
		"as planned":          {up, down, "", finding.Fail, "3"},
		"no model":            {"", "", "", finding.Fail, "3"},
		"generic":             {genericUp, genericDown, "", finding.Pass, "192"},
		"generic downstream":  {up, genericDown, "", finding.Fail, "0.188"},
		"as fast as the host": {genericUp, stating(`speed="32" width="16"`), "", finding.Pass, "48"},
		"slower":              {genericUp, stating(`speed="16" width="16"`), "", finding.Fail, "24"},
		"not understood":      {genericUp, stating(`speed="fast"`), "", finding.Skip, ""},
		"a global":            {genericUp, genericDown, global("pcie-upstream-port.speed=2_5"), finding.Fail, "6"},
		"an override":         {genericUp, genericDown + alias, override("x-width", "4"), finding.Fail, "24"},
		"another driver":      {up + alias, down, override("driver", "pcie-upstream-port"), finding.Pass, "96"},
		"an override beats a global": {
			genericUp, genericDown + alias, global("pcie-downstream-port.x-speed=8") + override("x-speed", "32"),
			finding.Pass, "96",
		},
	} {
		edit := strings.NewReplacer(up, c.up, down, c.down, "</domain>", c.qemu+"</domain>")
		g := must(libvirt.Read(edit.Replace(planned)))
		g.NCCLFile = nil
		hop := Predicted(h, g).Of(finding.NCCLHop)[0]
		var rate string
		if m := regexp.MustCompile(`at (\S+) GB/s`).FindStringSubmatch(hop.Observed); m != nil {
			rate = m[1]
		}
		if hop.Status != c.status || rate != c.rate {
			t.Errorf("%s: %s, %q; want %s at %s GB/s", name, hop.Status, hop.Observed, c.status, c.rate)
		}
	}
}

func TestWithoutTheHostsSpeedsOnlyASlowHopIsJudged(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).
		RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.Switch(hosttest.NIC(1)))).Host(t)
	for i := range h.Devices {
		h.Devices[i].Link, h.Devices[i].MaxLink = hostscan.Link{}, hostscan.Link{}
	}
	planned := string(must(generator.New(h, generator.Spec{Switches: guest.SwitchesMirror})).DomainXML())
	generic := strings.NewReplacer("x3130-upstream", "pcie-upstream-port", "xio3130-downstream", "pcie-downstream-port")
	for want, domain := range map[finding.Status]string{finding.Warn: planned, finding.Skip: generic.Replace(planned)} {
		if hop := Predicted(h, must(libvirt.Read(domain))).Of(finding.NCCLHop)[0]; hop.Status != want {
			t.Errorf("%+v, want %s", hop, want)
		}
	}
}
