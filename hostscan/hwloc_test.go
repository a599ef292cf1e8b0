package hostscan_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vmtopo/vmtopo/hostscan"
)

// One invented machine, as each version of hwloc would export it.
func inventedHwloc(version string) string {
	const (
		core0 = `<object type="Core"><object type="PU" os_index="0"/><object type="PU" os_index="2"/></object>`
		core1 = `<object type="Core"><object type="PU" os_index="1"/><object type="PU" os_index="3"/></object>`
		node0 = `<object type="NUMANode" os_index="0" cpuset="0x5" nodeset="0x1" local_memory="1073741824"><page_type size="4096" count="9"/><page_type size="2097152" count="7"/>`
		node8 = `<object type="NUMANode" os_index="8" cpuset="0xa" nodeset="0x100" local_memory="2147483648">`
		arch  = `<info name="Architecture" value="x86_64"/>`
		pci   = `<object type="Bridge"><object type="Bridge" pci_busid="0000:80:01.0" pci_type="0604 [8086:2030] [0000:0000] 04">
<object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0207 [15b3:1017] [15b3:0007] 00" pci_link_speed="15.753846">
<object type="OSDev" name="ib0" osdev_type="NET"/><object type="OSDev" name="mlx5_0" osdev_type="RDMA"><info name="Port1State" value="4"/></object>
</object></object></object>`
		matrix = `<distances2 type="NUMANode" kind="5" indexing="os"><indexes>0 8 </indexes><u64values>10 21 </u64values><u64values>21 10 </u64values></distances2>`
	)
	packages := `<object type="Package" os_index="0" nodeset="0x1">` + node0 + `</object>` + core0 + `</object>` +
		`<object type="Package" os_index="1" nodeset="0x100">` + node8 + `</object>` + core1 + pci + `</object>`
	switch version {
	case "1":
		return strings.NewReplacer("NET", "2", "RDMA", "3").Replace(`<topology><object type="Machine">` + arch +
			`<distances latency_base="10.0"><latency value="1.0"/><latency value="2.1"/><latency value="2.1"/><latency value="1.0"/></distances>` +
			node0 + `<object type="Socket" os_index="0">` + core0 + `</object></object>` +
			node8 + `<object type="Socket" os_index="1">` + core1 + `</object>` + pci + `</object></object></topology>`)
	case "2":
		return strings.NewReplacer("NET", "2", "RDMA", "3").Replace(`<topology version="2.0"><object type="Machine">` + arch + packages + `</object>` + matrix + `</topology>`)
	}
	return strings.NewReplacer("NET", "16", "RDMA", "48").Replace(`<topology version="3.0"><object type="Machine">` + packages + `</object>` + matrix + arch + `</topology>`)
}

func TestHwlocVersionsGiveOneHost(t *testing.T) {
	port, node := hostscan.Address{Bus: 0x80, Slot: 1}, new(hostscan.NodeID(8))
	want := &hostscan.Host{
		Arch: "x86_64",
		Nodes: []hostscan.Node{
			{ID: 0, Memory: new(hostscan.GiB), Distances: map[hostscan.NodeID]int{0: 10, 8: 21}, Cores: []hostscan.Core{{Threads: []hostscan.CPU{0, 2}}},
				Hugepages: []hostscan.HugepagePool{{PageSize: 2 * hostscan.MiB, Total: 7}}},
			{ID: 8, Memory: new(2 * hostscan.GiB), Distances: map[hostscan.NodeID]int{0: 21, 8: 10}, Cores: []hostscan.Core{{Socket: 1, Threads: []hostscan.CPU{1, 3}}}},
		},
		Devices: []hostscan.Device{
			{Address: port, Class: 0x0604, ID: hostscan.ID{Vendor: 0x8086, Device: 0x2030}, Port: hostscan.RootPort, Node: node},
			{Address: hostscan.Address{Bus: 0x81}, Parent: &port, Class: 0x0207, Node: node, Link: hostscan.Link{Speed: 8, Width: 16},
				ID: hostscan.ID{Vendor: 0x15b3, Device: 0x1017}, Subsystem: hostscan.ID{Vendor: 0x15b3, Device: 7},
				Interfaces: []string{"ib0"}, RDMA: &hostscan.RDMA{Name: "mlx5_0", Ports: []hostscan.RDMAPort{{Number: 1, State: "ACTIVE"}}}},
		},
	}
	for _, version := range []string{"1", "2", "3"} {
		text := inventedHwloc(version)
		got, err := hostscan.ReadHwloc(strings.NewReader(text))
		if err != nil {
			t.Fatalf("version %s: %v", version, err)
		}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(hostscan.Host{}, "Unknown")); diff != "" {
			t.Errorf("version %s (-want +got):\n%s", version, diff)
		}
		if _, lacks := got.Lacks(hostscan.FactBARs); !lacks {
			t.Errorf("version %s claims to know BARs", version)
		}
		if _, err := hostscan.ReadHwloc(strings.NewReader(text[:len(text)-20])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("version %s, cut off: %v", version, err)
		}
	}
}
