package domaindiff_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func diff(t *testing.T, stored, wanted string) string {
	t.Helper()
	text, err := domaindiff.Diff(stored, wanted)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func changedLines(diff string) []string {
	var lines []string
	for line := range strings.Lines(diff) {
		if line[0] != ' ' {
			lines = append(lines, line[:1]+strings.TrimSpace(line[1:]))
		}
	}
	return lines
}

// TestAgainstLibvirt holds the rules to what a real daemon stores.
func TestAgainstLibvirt(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	files, stored := map[string]string{}, map[string]string{}
	for _, name := range []string{"passthrough", "desktop", "minimal"} {
		path := filepath.Join("testdata", name+".xml")
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		daemon.Virsh(t, "define", path)
		files[name], stored[name] = string(text), daemon.Virsh(t, "dumpxml", "--security-info", name)
		files[name] = strings.Replace(files[name], "'q35'", regexp.MustCompile(`'pc-q35-.*?'`).FindString(stored[name]), 1)
		for _, wanted := range []string{files[name], stored[name]} {
			if got := diff(t, stored[name], wanted); got != "" {
				t.Errorf("%s differs from itself:\n%s", name, got)
			}
		}
	}

	for _, test := range []struct {
		name, file, old, new string
		want                 []string // the first changed lines
	}{
		{"pin", "passthrough", "cpuset='51'", "cpuset='53,52'", []string{"-<vcpupin vcpu='1' cpuset='51'/>", "+<vcpupin vcpu='1' cpuset='52-53'/>"}},
		{"attribute dropped", "passthrough", " cache='none'", "", []string{"-<driver type='qcow2' iothread='1' cache='none'/>", "+<driver type='qcow2' iothread='1'/>"}},
		{"back to a default", "passthrough", " managed='yes'", "", []string{"-<hostdev type='pci' managed='yes' mode='subsystem'>"}},
		{"balloon comes back", "passthrough", "<memballoon model='none'/>", "", []string{"-<memballoon model='none'/>"}},
		{"spare port dropped", "passthrough", "<controller type='pci' index='12' model='pcie-root-port'/>", "", []string{"-<controller type='pci' index='12' model='pcie-root-port'>"}},
		{"ROM comes back", "passthrough", "<rom enabled='no'/>", "", []string{"-<rom enabled='no'/>"}},
		{"other device", "passthrough", "0x1A", "0x1b", []string{"+<hostdev type='pci' managed='yes' mode='subsystem'>", "+<source>", "+<address bus='0x1b' slot='0x00' function='0x0'/>"}},
		{"boot order", "passthrough", "'hd'/>\n    <boot dev='cdrom'", "'cdrom'/><boot dev='hd'", []string{"-<boot dev='hd'/>", "+<boot dev='cdrom'/>"}},
		{"boot device dropped", "desktop", "<boot dev='hd'/>", "", []string{"-<boot dev='hd'/>"}},
		{"disk bus dropped", "passthrough", " bus='sata'", "", []string{"-<target dev='sda' bus='sata'/>", "+<target dev='sda' bus='scsi'/>"}},
		{"secure boot", "passthrough", "enabled='no'/></firmware>", "enabled='yes'/></firmware>", []string{"-<feature name='secure-boot' enabled='no'/>"}},
		{"metadata", "passthrough", "r12", "r13", []string{"-<rack>r12</rack>", "+<rack>r13</rack>"}},
		{"QEMU argument", "passthrough", "string=4194304", "string=1", []string{"-<qemu:arg value='name=opt/ovmf/X-PciMmio64Mb,string=4194304'/>"}},
		{"misspelt element", "minimal", "<os>", "<vcpus>2</vcpus><os>", []string{"+<vcpus>2</vcpus>"}},
		{"memory", "minimal", "65536", "1048576", []string{"-<memory unit='MiB'>64</memory>", "+<memory unit='GiB'>1</memory>"}},
		{"console dropped", "desktop", "<console type='pty'/>", "", []string{"-<serial type='pty'>"}},
		{"tablet dropped", "desktop", "<input type='tablet'/>", "", []string{"-<input type='tablet' bus='usb'>"}},
		{"password", "desktop", "secret", "other", []string{"-<graphics type='vnc' listen='::1' passwd='(hidden)'>", "+<graphics type='vnc' listen='::1' passwd='(hidden)'>"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := changedLines(diff(t, stored[test.file], strings.Replace(files[test.file], test.old, test.new, 1)))
			if d := cmp.Diff(test.want, got[:min(len(got), len(test.want))]); d != "" {
				t.Errorf("(-want +got):\n%s", d)
			}
		})
	}
}

func TestLayout(t *testing.T) {
	domain := func(entry, cache string) string {
		return "<domain type='kvm'><name>a</name><os><cmdline>" + strings.Repeat("x", 5000) + entry + "</cmdline></os>" +
			"<devices><disk><driver cache='" + cache + "'/><target dev='vda'/></disk><disk><target dev='vdb'/></disk></devices></domain>"
	}
	lines := strings.SplitAfter(diff(t, domain("1", "none"), domain("2", "unsafe")), "\n")
	if len(lines) < 5 || len(lines[2]) > 160 || !strings.Contains(lines[2], "... (5001 bytes, sha256 ") || lines[2][1:] == lines[3][1:] {
		t.Fatalf("long values are not abridged apart:\n%s", lines)
	}
	want := `    </os>
    <devices>
      <disk>
-       <driver cache='none'/>
+       <driver cache='unsafe'/>
        <target dev='vda' bus='virtio'/>
      </disk>
    </devices>
  </domain>
`
	if d := cmp.Diff(want, strings.Join(lines[4:], "")); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}
