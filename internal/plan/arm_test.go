package plan_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestAnOldLibvirtIsRefusedWithTheVersionNeeded(t *testing.T) {
	h := hosttest.GH200(t)
	plantest.WantAll(t, refusal(t, h, guest.Spec{LibvirtVersion: "12.6"}), "needs libvirt 12.7 or later")
	plantest.WantAll(t, planOn(t, h, guest.Spec{LibvirtVersion: "12.7"}).notes, "!planned for libvirt")
	plantest.WantAll(t, planOn(t, h, guest.Spec{NoKVM: true}).notes, "planned for libvirt 12.1", "not accelerated")
}

func TestDataDirectFunctionsGoWithTheirNICs(t *testing.T) {
	h := hosttest.GB300(t)
	p := planOn(t, h, guest.Spec{Devices: []string{"gpu3", "nearest-nics"}})
	direct := list.Filter(p.seen.Devices, topo.IsDataDirect)
	if len(direct) != 1 || !p.guest.Passes(hosttest.Nth(h, hostscan.KindNIC, 3).Address) || len(p.guest.Devices) != 3 {
		t.Fatalf("the guest has %+v", p.guest.Devices)
	}
	if class := p.seen.Path(direct[0].Address, p.seen.OfKind(hostscan.KindGPU)[0].Address); class != hostscan.PHB {
		t.Errorf("the function is %s to its GPU", class)
	}
	plantest.WantAll(t, string(p.guest.NCCLFile), `device="0x2100"`)
}

func TestADataDirectFunctionInItsGPUsGroupComesAlong(t *testing.T) {
	h := hosttest.GB300(t)
	h.Device(list.Filter(h.Devices, topo.IsDataDirect)[0].Address).IOMMUGroup = hosttest.Nth(h, hostscan.KindGPU, 0).IOMMUGroup
	if p := planOn(t, h, guest.Spec{Devices: []string{"gpu0"}}); len(p.guest.Devices) != 3 {
		t.Errorf("the guest has %+v, and not the GPU, the function and its NIC", p.guest.Devices)
	}
}
