package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestCopiesAndSplitGuestsShareNothingExclusive(t *testing.T) {
	vmtopo, daemon := newCLI(t), lab.StartLibvirtd(t)
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	define := func(name, domain string) string {
		daemon.Virsh(t, "define", "--validate", tempFile(t, lab.Emulated(domain)))
		return daemon.Virsh(t, "dumpxml", name)
	}
	has := func(text string, want bool, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if strings.Contains(text, part) != want {
				t.Errorf("has %q is %v, in:\n%s", part, !want, text)
			}
		}
	}
	const cases = "../testdata/cases/"
	copyOf := func(base, name string) (stored, notes string) {
		domain, notes := vmtopo.run(t, 0, "generate", "--base", base, "--name", name, "--device", "gpu0", "--from", example)
		return define(name, domain), notes
	}

	define("orig", read(cases+"uefi-base.xml"))
	stored, notes := copyOf(cases+"uefi-base.xml", "copy")
	identity := []string{"e42277c6", "orig_VARS.fd", "52:54:00:3e:81:52"}
	has(stored, false, identity...)
	has(stored, true, "copy_VARS.fd", "<mac ")
	has(notes, true, identity...)

	rich := strings.NewReplacer("<os>", `<genid>43dc0cf8-809b-4adb-9bea-a9abb5f3d90e</genid>
		<sysinfo type='smbios'><chassis><entry name='serial'>SN-1</entry></chassis></sysinfo><os>`,
		"<nvram>", "<nvram template='/usr/share/OVMF/OVMF_VARS.fd'>",
		"<devices>", "<devices><graphics type='vnc' socket='/run/orig.vnc'/><graphics type='spice' port='5931' tlsPort='5932'/>",
	).Replace(read(cases + "uefi-base.xml"))
	stored, _ = copyOf(tempFile(t, rich), "rich")
	has(stored, false, "43dc0cf8", "SN-1", "orig.vnc", "'5931'", "'5932'")
	has(stored, true, "<genid>", "<listen type='socket'/>", "template='/usr/share/OVMF/OVMF_VARS.fd'")

	renewed := []string{"11111111-2222", "5901", "tpl.agent", "09b11c53"}
	fixed := []string{"the NVMe disk 0000:01:00.0", "the file /var/log/tpl-console.log", "the socket /run/vh.sock"}
	stored, notes = copyOf(cases+"split-base-shared.xml", "other")
	has(stored, false, append(renewed, "address='33'")...)
	has(stored, true, "type='nvme'", "<cid auto='yes'/>", "org.qemu.guest_agent.0")
	_, shared, _ := strings.Cut(notes, "both this domain and tpl have")
	has(shared, true, fixed...)

	dir := t.TempDir()
	split := []string{"split", "--guests", "2", "--no-nvlink", "--from", example, "--out-dir", dir, "--base"}
	_, refusal := vmtopo.run(t, 2, append(split, cases+"split-base-shared.xml")...)
	has(refusal, true, append(fixed, "put {n} in each")...)

	numbered := strings.NewReplacer("bus='0x01'", "bus='0x0{n}'", "tpl-console", "{n}", "vh.sock", "vh{n}.sock").Replace(read(cases + "split-base-shared.xml"))
	_, notes = vmtopo.run(t, 0, append(split, tempFile(t, numbered))...)
	has(notes, true, renewed...)
	first := define("tpl-0", read(filepath.Join(dir, "tpl-0", "domain.xml")))
	second := define("tpl-1", read(filepath.Join(dir, "tpl-1", "domain.xml")))
	has(first+second, false, renewed...)
	has(second, true, "/run/vh1.sock")
	has(second, false, regexp.MustCompile(`<uuid>.*|<mac .*|interfaceid=.*|<source (file|path)=.*`).FindAllString(first, -1)...)
}
