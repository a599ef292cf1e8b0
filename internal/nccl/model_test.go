package nccl_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestBroadcomSwitchesAreFlattenedByTheirSubsystemIDs(t *testing.T) {
	for name, c := range map[string]struct {
		device       uint16
		outer, inner hostscan.ID
		want         string
	}{
		"Gen5":           {0xc030, hostscan.ID{Vendor: 0x1000, Device: 0x0072}, hostscan.ID{Vendor: 0x1000, Device: 0x1003}, "PIX"},
		"Gen4":           {0xc010, hostscan.ID{Vendor: 0x1000, Device: 0xa096}, hostscan.ID{Vendor: 0x1000, Device: 0xa096}, "PIX"},
		"two Gen5 chips": {0xc030, hostscan.ID{Vendor: 0x1000, Device: 0x0072}, hostscan.ID{Vendor: 0x1000, Device: 0x0072}, "PXB"},
		"a maker's ids":  {0xc030, hostscan.ID{Vendor: 0x1028, Device: 0x0072}, hostscan.ID{Vendor: 0x1028, Device: 0x1003}, "PXB"},
	} {
		h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.Switch(hosttest.GPU()), hosttest.Switch(hosttest.NIC(1)))).Host(t)
		gpu, nic := hosttest.Nth(h, hostscan.KindGPU, 0).Address, hosttest.Nth(h, hostscan.KindNIC, 0).Address
		for _, switches := range [][]*hostscan.Device{h.Switches(gpu), h.Switches(nic)} {
			switches[0].ID.Device, switches[0].Subsystem, switches[1].ID.Device, switches[1].Subsystem = c.device, c.outer, c.device, c.inner
		}
		if got := nccl.Model(h).Path(gpu, nic); string(got.Type) != c.want || got.Bandwidth != 48 {
			t.Errorf("%s: %s, want %s 48 GB/s", name, got, c.want)
		}
	}
}

func TestEmulatedLinks(t *testing.T) {
	h := hosttest.Example(t)
	h.Processor.Family, h.Processor.ModelNumber = 6, 0xcf
	for _, c := range []struct {
		mode guest.SwitchMode
		nic  int
		want string
	}{
		{"auto", 0, "host PXB (PIX to NCCL) 48 GB/s, guest PIX 48 GB/s with the NCCL file and PIX 48 GB/s without"},
		{"mirror", 0, "host PXB (PIX to NCCL) 48 GB/s, guest PIX 48 GB/s with the NCCL file and PXB 3 GB/s without"},
		{"none", 0, "host PXB (PIX to NCCL) 48 GB/s, guest PIX 48 GB/s with the NCCL file and PHB 24 GB/s without"},
		{"auto", 1, "host NODE (PHB to NCCL) 48 GB/s, guest PHB 48 GB/s with the NCCL file and NODE (PHB to NCCL) 0.188 GB/s without"},
		{"none", 3, "host SYS 40 GB/s, guest SYS 40 GB/s with the NCCL file and SYS 24 GB/s without"},
	} {
		planned, err := generator.New(h, generator.Spec{Switches: c.mode})
		if err != nil {
			t.Fatal(err)
		}
		guest, _ := libvirt.Read(planned.DomainXML())
		seen, _ := plan.Predict(h, guest)
		onHost := [2]hostscan.Address{hosttest.Nth(h, hostscan.KindGPU, 0).Address, hosttest.Nth(h, hostscan.KindNIC, c.nic).Address}
		var inGuest [2]hostscan.Address
		for i, a := range onHost {
			inGuest[i] = planned.Layout().Device(a).Guest
		}
		if got := nccl.ViewsOf(h, seen, planned.NCCLTopology()).Rate(onHost, inGuest).String(); got != c.want {
			t.Errorf("%s, NIC%d: %s", c.mode, c.nic, got)
		}
	}
}

func TestAnUnknownLinkIsNotRated(t *testing.T) {
	h := hosttest.Server(t)
	gpu := hosttest.Nth(h, hostscan.KindGPU, 0)
	gpu.MaxLink, gpu.Link = hostscan.Link{}, hostscan.Link{}
	if got := nccl.Model(h).Path(gpu.Address, hosttest.Nth(h, hostscan.KindNIC, 0).Address).String(); got != "PIX ? GB/s" {
		t.Error(got)
	}
}
