package guestenv

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
)

func settings(r Rails) string {
	var set []string
	for line := range strings.Lines(string(r.File())) {
		if !strings.HasPrefix(line, "#") {
			set = append(set, strings.Fields(line)...)
		}
	}
	return strings.Join(set, " ")
}

func TestFile(t *testing.T) {
	nics := []string{"a", "b"}
	for want, rails := range map[string]Rails{
		"":                 {},
		"NCCL_IB_HCA==a,b": {NICs: nics},
		"NCCL_IB_HCA==a,b NVSHMEM_HCA_LIST=a,b MSCCLPP_HCA_DEVICES=b,a": {NICs: nics, ByGPU: []string{"b", "a"}},
		"NCCL_IB_HCA==a,b NVSHMEM_ENABLE_NIC_PE_MAPPING=1 NVSHMEM_HCA_PE_MAPPING=a:1:2,b:1:1 MSCCLPP_HCA_DEVICES=a,a,b": {
			NICs: nics, ByGPU: []string{"a", "a", "b"}, Mapping: true,
		},
		// No mapping can put the second NIC first.
		"NCCL_IB_HCA==a,b MSCCLPP_HCA_DEVICES=b,a":                              {NICs: nics, ByGPU: []string{"b", "a"}, Mapping: true},
		"NCCL_IB_HCA==a NVSHMEM_HCA_LIST=a MSCCLPP_HCA_DEVICES=a,a,a,a,a,a,a,a": {NICs: nics[:1], ByGPU: slices.Repeat(nics[:1], 9)},
	} {
		if got := settings(rails); got != want || !strings.HasPrefix(string(rails.File()), Heading) {
			t.Errorf("%+v: want %q in:\n%s", rails, want, rails.File())
		}
	}
}

func TestMoreNICsThanNCCLTakesAreNotListed(t *testing.T) {
	var rails Rails
	for i := range maxNCCLEntries + 1 {
		rails.NICs = append(rails.NICs, fmt.Sprint("mlx5_", i))
	}
	if settings(rails) != "" || !strings.Contains(string(rails.File()), "there are 33 NICs") {
		t.Errorf("got:\n%s", rails.File())
	}
}

func bus(n uint8) hostscan.Address { return hostscan.Address{Bus: n} }

func TestRailsOfLeavesOutWhatWouldMislead(t *testing.T) {
	nics := []hostscan.Address{bus(1), bus(2)}
	for name, c := range map[string]struct {
		second string
		nic    hostscan.Address // of the first GPU
		want   Rails
	}{
		"all known":            {"b", bus(2), Rails{NICs: []string{"a", "b"}, ByGPU: []string{"b", "a"}}},
		"a NIC that is absent": {"b", bus(3), Rails{NICs: []string{"a", "b"}}},
		"no name":              {"", bus(2), Rails{}},
		"a name for a shell":   {"$(id)", bus(2), Rails{}},
	} {
		names := map[hostscan.Address]string{bus(1): "a", bus(2): c.second}
		got := RailsOf(nics, names, map[hostscan.Address]hostscan.Address{bus(8): c.nic, bus(9): bus(1)})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestKernelNamesCountEachDriversFunctions(t *testing.T) {
	nic := func(n uint8, vendor, device uint16) hostscan.Device {
		return hostscan.Device{Address: bus(n), Class: 0x0207, ID: hostscan.ID{Vendor: vendor, Device: device}}
	}
	const mellanox, intel = hostscan.VendorMellanox, 0x8086
	got := KernelNames([]hostscan.Device{nic(4, mellanox, 0x1021), nic(3, mellanox, 0x1003), nic(2, intel, 0x24f0), nic(1, mellanox, 0x101b)})
	if want := map[hostscan.Address]string{bus(4): "mlx5_0", bus(3): "mlx4_0", bus(1): "mlx5_1"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
