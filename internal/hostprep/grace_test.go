package hostprep_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

var oneGraceGPU = generator.Spec{Devices: []string{"gpu0", "nearest-nics"}, Memory: 16 * hostscan.GiB}

// graceFake has modules in each index of its kernel's, and a first GPU whose memory is offline.
func graceFake(h *hostscan.Host, modules string) *fakeKernel {
	h.Node(2).Memory = new(hostscan.Size(0))
	k := newFake(h)
	for _, index := range hostcheck.ModuleIndexes {
		k.Put("lib/modules/"+h.Kernel.Release+"/"+index, "%s", modules)
	}
	return k
}

func TestAGraceGPUGetsItsOwnDriverAndIsGivenBack(t *testing.T) {
	for _, driver := range []string{"nvidia", "vfio-pci", ""} {
		h := hosttest.GB200(t)
		hosttest.Nth(h, hostscan.KindGPU, 0).Driver = driver
		k := graceFake(h, hosttest.GraceModules)
		g, before := k.domain(t, oneGraceGPU), k.State()
		ok(t, k.apply(t, g, defaults))
		now := k.scan(t)
		if gpu, nic := hosttest.Nth(now, hostscan.KindGPU, 0), hosttest.Nth(now, hostscan.KindNIC, 0); gpu.Driver != "nvgrace_gpu_vfio_pci" || nic.Driver != "vfio-pci" {
			t.Errorf("from %q the GPU went to %q, and the NIC to %q", driver, gpu.Driver, nic.Driver)
		}
		ok(t, verify(hostprep.Machine{}, now, g))
		ok(t, k.revert(t, g.Name))
		same(t, "reverted to the driver "+driver, before, k.State())
	}
}

func TestAGraceGPUIsNotTakenFromAHostThatIsNotFit(t *testing.T) {
	refuses := func(k *fakeKernel, want string) {
		t.Helper()
		says(t, k.apply(t, k.domain(t, oneGraceGPU), defaults), want)
		if k.writes > 0 {
			t.Errorf("%d writes came before the refusal", k.writes)
		}
	}
	refuses(graceFake(hosttest.GB200(t), strings.ReplaceAll(hosttest.GraceModules, "2941", "2342")), "no nvgrace_gpu_vfio_pci that lists 10de:2941")
	refuses(newFake(hosttest.GB200(t)), "184 GiB of its memory online")
}

func TestDataDirectsACSIsNeverWritten(t *testing.T) {
	h := hosttest.GB300(t)
	rootPort := h.Bridges(hosttest.Nth(h, hostscan.KindGPU, 0).Address)[0]
	rootPort.Config.ACS.Enabled &^= hostscan.ACSSourceValidation // one of three is as the kernel argument leaves it
	k := graceFake(h, hosttest.GraceModules)
	g := k.domain(t, oneGraceGPU)
	ok(t, k.apply(t, g, defaults))
	now := k.scan(t)
	for _, d := range h.Devices {
		if acs := d.Config.ACS; acs != nil && now.Device(d.Address).Config.ACS.Enabled != acs.Enabled {
			t.Errorf("ACS of %s went from %s to %s", d.Address, acs.Enabled, now.Device(d.Address).Config.ACS.Enabled)
		}
	}
	says(t, verify(hostprep.Machine{}, now, g), "gives the kernel argument")
}
