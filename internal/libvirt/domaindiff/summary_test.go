package domaindiff_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
)

func TestSummary(t *testing.T) {
	const disk = `<disk type='file' device='disk'><source file='/a.raw'/><target dev='vda' bus='virtio'/></disk>`
	const stored = `<domain type='kvm'><name>g</name><memory unit='KiB'>4194304</memory><vcpu>4</vcpu>
<cpu mode='host-passthrough'><numa><cell id='0' cpus='0-3' memory='4' unit='GiB'/></numa></cpu>
<devices>` + disk + `<controller type='pci' index='1' model='pcie-root-port'/>
<hostdev mode='subsystem' type='pci'><source><address domain='0' bus='10' slot='0' function='0'/></source>
<address type='pci' domain='0' bus='1' slot='0' function='0'/></hostdev></devices></domain>`
	for _, c := range []struct{ old, next, want string }{
		{"<memory unit='KiB'>4194304", "<memory unit='GiB'>4", ""},
		{"<vcpu>4", "<vcpu>8", "CPUs: changes <vcpu> from 4 to 8 | kept: the devices, the PCI tree, the memory, the other settings"},
		{"memory='4'", "memory='2'", "memory: changes <memory> from 4 GiB to 2 GiB, <numa> | " +
			"kept: the devices, the PCI tree, the CPUs, the other settings"},
		{disk, "", "devices: removes disk vda | kept: the PCI tree, the CPUs, the memory, the other settings"},
		{"bus='10'", "bus='0x18'", "devices: removes hostdev 0000:0a:00.0; adds hostdev 0000:18:00.0 | " +
			"kept: the PCI tree, the CPUs, the memory, the other settings"},
		{"bus='1' slot='0' function='0'/></hostdev>", "bus='2' slot='0' function='0'/></hostdev><controller type='pci' index='2' model='pcie-root-port'/>",
			"PCI tree: moves 1 device; adds 1 controller | kept: the devices, the CPUs, the memory, the other settings"},
		{"</name>", "</name><title>t</title>", "other settings: adds <title> | kept: the devices, the PCI tree, the CPUs, the memory"},
	} {
		text, err := domaindiff.Summary(stored, strings.Replace(stored, c.old, c.next, 1))
		got := strings.ReplaceAll(strings.TrimSpace(text), "\n  ", " | ")
		if err != nil || got != c.want {
			t.Errorf("with %s: %q (%v), want %q", c.next, got, err, c.want)
		}
	}
}
