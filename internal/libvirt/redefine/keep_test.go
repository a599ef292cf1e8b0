package redefine

import (
	"regexp"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

func TestIdentity(t *testing.T) {
	const stored = `<domain><uuid>U</uuid><os><type machine='pc-q35-6.2'/><nvram template='T'>/n&amp;</nvram></os><devices>
		<interface type='bridge'><mac address='a'/><source bridge='A'/></interface>
		<interface type='bridge'><mac address='b'/><source bridge='B'/></interface></devices></domain>`
	nic := func(mac, bridge string) string {
		if mac != "" {
			mac = "<mac address='" + mac + "'/>"
		}
		return "<interface type='bridge'>" + mac + "<source bridge='" + bridge + "'/></interface>"
	}
	devices := func(nics ...string) string { return "<devices>" + strings.Join(nics, "") + "</devices>" }
	for name, test := range map[string]struct{ file, want string }{
		"alias":          {"<os><type machine='q35'/></os>", "<os><type machine='pc-q35-6.2'/></os>"},
		"other family":   {"<os><type machine='pc'/></os>", "<os><type machine='pc'/></os>"},
		"named machine":  {"<os><type machine='pc-q35-7.2'/></os>", "<os><type machine='pc-q35-7.2'/></os>"},
		"NVRAM":          {"<os firmware='efi'/>", "<os firmware='efi'><nvram>/n&amp;</nvram></os>"},
		"NVRAM template": {"<os firmware='efi'><nvram template='X'/></os>", "<os firmware='efi'><nvram template='X'>/n&amp;</nvram></os>"},
		"own NVRAM":      {"<os firmware='efi'><nvram>/m</nvram></os>", "<os firmware='efi'><nvram>/m</nvram></os>"},
		"NIC put first":  {devices(nic("", "C"), nic("", "B"), nic("", "A")), devices(nic("", "C"), nic("b", "B"), nic("a", "A"))},
		"NIC moved":      {devices(nic("", "C"), nic("", "A")), devices(nic("b", "C"), nic("a", "A"))},
		"MAC claimed":    {devices(nic("", "A"), nic("A", "C")), devices(nic("b", "A"), nic("A", "C"))},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := libvirt.ParseTree([]byte("<domain><name>a</name>" + test.file + "</domain>"))
			if err != nil {
				t.Fatal(err)
			}
			old, err := xmltree.Parse(stored)
			if err != nil {
				t.Fatal(err)
			}
			(&keeper{stored: old, file: file}).keepIdentity()
			got := file.String()
			got = strings.ReplaceAll(regexp.MustCompile(`\n *`).ReplaceAllString(got, ""), `"`, "'")
			if want := "<domain><uuid>U</uuid><name>a</name>" + test.want + "</domain>"; got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}
