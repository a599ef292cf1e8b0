package generator_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestNeighboursKeepTheirDevicesAndCores(t *testing.T) {
	h := hosttest.Server(t)
	// Its cores are the ones that GPU1 would have had.
	other := generator.Neighbour{Name: "other", Devices: []hostscan.Address{hosttest.Nth(h, hostscan.KindGPU, 0).Address}, CPUs: []hostscan.CPU{5, 6, 7, 8}}
	spec := generator.Spec{Neighbours: []generator.Neighbour{other}}
	p := generate(t, h, spec)
	wantAll(t, p.notes(), "the domain other has GPU0")
	wantAll(t, p.xml(), `!cpuset="5"`, `!cpuset="26"`, `cpuset="4"`)
	if p.passes(hostscan.KindGPU) != 3 || p.passes(hostscan.KindNIC) != 3 {
		t.Errorf("passed %v", p.guest.Devices)
	}
	for name, s := range map[string]generator.Spec{"its replacement": {Name: "other"}, "an alternative": {Devices: []string{"gpus"}}} {
		if s.Neighbours = spec.Neighbours; !strings.Contains(generate(t, h, s).xml(), `cpuset="5"`) {
			t.Errorf("%s avoids its cores", name)
		}
	}
	spec.Exclude = []string{"gpu1,gpu2,gpu3"}
	wantAll(t, refusal(t, h, spec), "no GPU is free: the domain other has GPU0")
}

func TestAVirtualFunctionTakesItsParentsPlace(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(3))).Host(t)
	for i := 1; i < 3; i++ {
		vf := hosttest.Nth(h, hostscan.KindNIC, i)
		vf.ID.Device, vf.IOMMUGroup, vf.MaxLink = 0x101e, new(100+i), hostscan.Link{}
	}
	// The source has no SR-IOV links, so the ids must tell.
	h.Unknown = []hostscan.Gap{{Fact: hostscan.FactSRIOV}}
	p := generate(t, h, generator.Spec{Devices: []string{"gpu0,nic1,nic2"}})
	gpu, a, b := p.guest.Devices[0].Guest, p.guest.Devices[1].Guest, p.guest.Devices[2].Guest
	if len(p.guest.Devices) != 3 || a.Bus == b.Bus || a.Function+b.Function != 0 || p.seen.Path(gpu, b) != hostscan.PIX {
		t.Errorf("passed %v", p.guest.Devices)
	}
	if n := strings.Count(string(p.NCCLTopology()), `link_speed="32.0`); n != 4 {
		t.Errorf("%d of 4 links are rated:\n%s", n, p.NCCLTopology())
	}
	if n := len(generate(t, h, generator.Spec{}).guest.Devices); n != 2 {
		t.Errorf("by default %d devices are passed", n)
	}
	wantAll(t, refusal(t, h, generator.Spec{Devices: []string{"nic0,nic1"}}), "is a virtual function of NIC0")
	hosttest.Nth(h, hostscan.KindNIC, 2).Uses = []hostscan.Use{{Kind: hostscan.UseRoute, Detail: "ib2 carries the default route"}}
	wantAll(t, refusal(t, h, generator.Spec{}), "the host depends on NIC0 (0000:04:00.0): ib2 carries")
}

func TestClique(t *testing.T) {
	h, spec := hosttest.Server(t), generator.Spec{GPUDirectClique: true}
	p := generate(t, h, spec)
	if n := strings.Count(p.xml(), `<property name="x-nv-gpudirect-clique" type="unsigned" value="0"/>`); n != 4 {
		t.Errorf("%d devices have a clique", n)
	}
	if spec.Base = p.DomainXML(); generate(t, h, spec).xml() != p.xml() {
		t.Error("planning on its own domain changes it")
	}
	wantAll(t, refusal(t, h, generator.Spec{GPUDirectClique: true, LibvirtVersion: "8.0", Devices: []string{"nics"}}), "needs libvirt 8.5", "none is chosen")
}

func TestAMDGPUsGetRCCLsVersionOfTheFile(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.AMDGPU(), hosttest.NIC(1))).Host(t)
	wantAll(t, string(generate(t, h, generator.Spec{}).NCCLTopology()), `<system version="2">`, `class="0x038000"`, `busid="ffff:01:00.0"`)
}

func TestAB200sSwitchManagerTravelsWithTheFabricAndIsNoNIC(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(4)), hosttest.GPU(), hosttest.NIC(1)).Host(t)
	for _, manager := range slices.Backward(h.OfKind(hostscan.KindNIC)[:4]) {
		h.Device(manager.Address).ManagesFabric = true
	}
	whole := generate(t, h, generator.Spec{})
	wantAll(t, string(whole.GuestEnv()), "NCCL_IB_HCA==mlx5_4\n")
	if part := generate(t, h, generator.Spec{Devices: []string{"gpu0,nearest-nics"}}); whole.passes(hostscan.KindFabric) != 4 || len(part.guest.Devices) != 2 {
		t.Errorf("the whole board has %v, and a part %v", whole.guest.Devices, part.guest.Devices)
	}
}
