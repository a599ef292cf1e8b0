package libvirt_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

const wantedMAC = "52:54:00:ab:cd:ef"

func baseWithInterfaces(interfaces ...string) []byte {
	return []byte(`<domain type="kvm"><name>old</name><os><type arch="x86_64" machine="q35">hvm</type></os><devices>` +
		strings.Join(interfaces, "") + `</devices></domain>`)
}

func onBridge(bridge, mac string) string {
	return `<interface type="bridge"><mac address="` + mac + `"/><source bridge="` + bridge + `"/></interface>`
}

func TestMACGoesToTheInterfaceThatIsMeant(t *testing.T) {
	const first, second = "52:54:00:00:00:01", "52:54:00:00:00:02"
	one := baseWithInterfaces(onBridge("br0", first))
	two := baseWithInterfaces(onBridge("br0", first), onBridge("br1", second))
	upper := strings.ToUpper(wantedMAC)
	for name, c := range map[string]struct {
		spec guest.Spec
		want []string
		note string
	}{
		"a new guest":     {guest.Spec{}, []string{wantedMAC}, "!--mac"},
		"the only one":    {guest.Spec{Base: one}, []string{wantedMAC}, "--mac replaces the address " + first},
		"a copy":          {guest.Spec{Base: one, Name: "copy"}, []string{wantedMAC}, "!--mac"},
		"by its bridge":   {guest.Spec{Base: two, Bridge: "br1"}, []string{first, wantedMAC}, second},
		"a new interface": {guest.Spec{Base: one, Network: "lan"}, []string{first, wantedMAC}, "!--mac"},
		"one that has it": {
			guest.Spec{Base: baseWithInterfaces(onBridge("br0", first), onBridge("br0", upper))},
			[]string{first, upper}, "!--mac",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.MAC = wantedMAC
			p := generate(t, hosttest.Example(t), c.spec)
			var got []string
			for _, nic := range p.dom.Devices.Interfaces {
				got = append(got, nic.MAC.Address)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("the interfaces have %v, want %v", got, c.want)
			}
			plantest.WantAll(t, p.notes(), c.note)
		})
	}
}

func TestMACInTheUsualSpellings(t *testing.T) {
	for _, mac := range []string{"52:54:00:AB:CD:EF", "52-54-00-ab-cd-ef", "5254.00ab.cdef", "525400abcdef"} {
		plantest.WantAll(t, generate(t, hosttest.Example(t), guest.Spec{MAC: mac}).xml(), `<mac address="`+wantedMAC+`"/>`)
	}
}

func TestMACIsRefused(t *testing.T) {
	other := onBridge("br0", "52:54:00:00:00:01")
	teamed := strings.Replace(other, "<source", `<teaming type="persistent"/><source`, 1)
	for want, spec := range map[string]guest.Spec{
		"give six bytes":        {MAC: "52:54:00:ab:cd:ef:01:02"},
		"multicast":             {MAC: "01:00:5e:00:00:01"},
		"no interface can have": {MAC: "00:00:00:00:00:00"},
		"--network none":        {MAC: wantedMAC, Network: "none"},
		"has no interface":      {MAC: wantedMAC, Base: baseWithInterfaces()},
		"could be for 2":        {MAC: wantedMAC, Base: baseWithInterfaces(other, onBridge("br1", "52:54:00:00:00:02"))},
		"another interface":     {MAC: wantedMAC, Base: baseWithInterfaces(onBridge("br0", wantedMAC)), Bridge: "br1"},
		"a failover partner":    {MAC: wantedMAC, Base: baseWithInterfaces(teamed)},
	} {
		plantest.WantAll(t, refusal(t, hosttest.Example(t), spec), want)
	}
}
