package generator_test

import (
	"testing"

	. "github.com/vmtopo/vmtopo/internal/testkit/hosttest" //nolint:revive // trees read best without a prefix on every part

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
)

func TestDefaultTakesTheNearestAndFastestNICs(t *testing.T) {
	slow := NIC(2)
	for i := range slow.Functions {
		slow.Functions[i].MaxLink.Speed = 16
	}
	bmc := GPU()
	bmc.Functions[0].Class, bmc.Functions[0].ID = 0x0300, hostscan.ID{Vendor: hostscan.VendorAMD, Device: 0x515e}
	h := New(TwoSockets).RootBus(0, Switch(GPU(), slow, NIC(2), NVMe()), NIC(1), bmc).Host(t)
	p := generate(t, h, generator.Spec{})
	if len(p.guest.Devices) != 3 || p.guest.Devices[1].Host != Nth(h, hostscan.KindNIC, 2).Address {
		t.Errorf("passed: %v", p.guest.Devices)
	}
}

func TestSelectors(t *testing.T) {
	h := Server(t)
	for selector, want := range map[string]int{
		"GPU1": 1, "0001:03:00.0": 1, "00000001:03:00.0": 1, "mlx5_2": 1, "ib2": 1, "nic0, gpu0": 2, "0x10DE:0x2330": 4, "nics": 4, "gpu0,nearest-nics": 2,
	} {
		if got := len(generate(t, h, generator.Spec{Devices: []string{selector}}).guest.Devices); got != want {
			t.Errorf("%s chooses %d devices, want %d", selector, got, want)
		}
	}
	wantAll(t, refusal(t, h, generator.Spec{Devices: []string{"gpu4,ff:00.0,00:00.0,nvme"}, Exclude: []string{"mlx5_9"}}),
		"only gpu0 to gpu3", "no device at 0000:ff:00.0", "is a bridge", `"nvme": the host has none`, `--exclude "mlx5_9"`)
}

func TestADeviceThatTheHostUsesStopsThePlan(t *testing.T) {
	h := Server(t)
	nic := Nth(h, hostscan.KindNIC, 1)
	nic.Uses = []hostscan.Use{{Kind: hostscan.UseRoute, Detail: "ib1 carries the default route"}}
	wantAll(t, refusal(t, h, generator.Spec{}), "NIC1 (0001:04:00.0): ib1 carries the default route", "--exclude 0001:04:00.0", "--force-device 0001:04:00.0")
	if p := generate(t, h, generator.Spec{ForceDevices: []string{"nic1"}}); p.passes(hostscan.KindNIC) != 4 {
		t.Error("forcing did not take the NIC")
	}
	wantAll(t, generate(t, h, generator.Spec{Exclude: []string{"nic1"}}).notes(), "GPU1 will use NIC0 (0000:04:00.0) at NODE, since its nearest NIC, NIC1")
}

func TestASelectionGrowsToItsIOMMUGroups(t *testing.T) {
	h := New(TwoSockets).RootBus(0, Switch(GPU(), NVMe())).Host(t)
	drive := Nth(h, hostscan.KindNVMe, 0)
	drive.IOMMUGroup = Nth(h, hostscan.KindGPU, 0).IOMMUGroup
	if generate(t, h, generator.Spec{}).passes(hostscan.KindNVMe) != 1 {
		t.Error("the group's other member stayed behind")
	}
	wantAll(t, refusal(t, h, generator.Spec{Exclude: []string{"nvme"}}), "shares IOMMU group")
	drive.Uses = []hostscan.Use{{Kind: hostscan.UseMount, Detail: "nvme0n1 is mounted on /"}}
	wantAll(t, refusal(t, h, generator.Spec{}), "mounted on /")
}

func TestNVSwitchesComeOnlyWithAllGPUs(t *testing.T) {
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, Switch(NVSwitch(), NVSwitch())).Host(t)
	if all := generate(t, h, generator.Spec{}); all.passes(hostscan.KindFabric) != 2 {
		t.Error("a whole board came without its switches")
	}
	some := generate(t, h, generator.Spec{Devices: []string{"gpu0"}})
	if some.passes(hostscan.KindFabric) != 0 {
		t.Error("part of a board took the switches")
	}
	wantAll(t, some.notes(), "Fabric Manager partition")
	wantAll(t, refusal(t, h, generator.Spec{Devices: []string{"gpu0,fabric"}}), "serve all 2 GPUs")
}

func TestAnAMDGPUIsALoneFunctionOnARootPort(t *testing.T) {
	p := generate(t, New(TwoSockets).RootBus(0, Switch(Switch(AMDGPU()), NIC(1))).Host(t), generator.Spec{})
	if gpu := p.seen.OfKind(hostscan.KindGPU)[0]; len(p.guest.Devices) != 2 || len(p.seen.Bridges(gpu.Address)) != 1 {
		t.Errorf("passed %v, the GPU below %v", p.guest.Devices, p.seen.Bridges(gpu.Address))
	}
	wantAll(t, p.notes(), "PCIe atomics", "must be bound to vfio-pci too")
}

func TestASwitchWithMoreChildrenThanSlots(t *testing.T) {
	children := []Part{Switch(GPU())}
	for range 3 {
		var nics []Part
		for range 14 {
			nics = append(nics, NIC(1))
		}
		children = append(children, Switch(nics...))
	}
	guest := generate(t, New(TwoSockets).RootBus(0, Switch(children...)).Host(t), generator.Spec{}).seen
	if nics := guest.OfKind(hostscan.KindNIC); len(nics) != 42 || guest.Path(nics[0].Address, nics[41].Address) != hostscan.PIX {
		t.Errorf("%d NICs, not all on one switch", len(nics))
	}
}

func TestATreeBeyondTheLimitsIsRefused(t *testing.T) {
	b := New(TwoSockets)
	for range 30 {
		b.RootBus(0, Switch(Switch(NIC(1), NIC(1)), Switch(NIC(1))))
	}
	wantAll(t, refusal(t, b.Host(t), generator.Spec{Devices: []string{"nics"}}),
		"307 PCI controllers, beyond libvirt's limit of 255", "bus numbers, beyond PCI's limit of 255", "--switches none", "30 host root buses")
}
