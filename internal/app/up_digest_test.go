package app

import (
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
)

// With another digest, the same flags would plan a sound guest anew after an upgrade.
func TestEverySettingKeepsItsReleasedDigest(t *testing.T) {
	const released = "sha256:0e47bd2aa7ea785fcabc9fb23bd302b9a8f26fde2ab9d7d12756bfdccecc8e8b"
	spec := guest.Spec{
		Name:    "trainer",
		Devices: []string{"gpus"}, Exclude: []string{"nic0"}, ForceDevices: []string{"nic1"}, GPUs: 2,
		Switches: "mirror", VCPUs: 8, Memory: hostscan.TiB, BARSize: hostscan.GiB, Hugepages: "2M", Nodes: "socket",
		Hugetlbfs: guest.On, Isolate: guest.Off, NVSHMEMMapping: guest.On,
		Partitions: []guest.Partition{{ID: 1, GPUs: []hostscan.Address{{Bus: 10}}, Active: true}},
		Disks:      []guest.Disk{{Path: "/disk", Format: guest.DiskRaw}},
		CDROM:      "/cd", Network: "net", Bridge: "br0", Base: []byte("<domain/>"),
		PCIOnly: true, GPUDirectClique: true, SecureBoot: true, NoKVM: true,
		LibvirtVersion: "9.0", Machine: "q35", MaxVCPUs: 288,
	}
	if got, err := digestOf(spec); err != nil || got != released {
		t.Errorf("got %s, %v", got, err)
	}
}
