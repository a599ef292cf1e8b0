package hostprep_test

import (
	"errors"
	"path"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const smallGPU, smallNIC = "0000:03:00.0", "0000:04:00.0"

// untuned is small, with a NIC that has the PCI Express default of 512 bytes and no relaxed ordering.
func untuned(t *testing.T) *hostscan.Host {
	h := small(t)
	hosttest.Nth(h, hostscan.KindNIC, 0).Config.Express = &hostscan.Express{MaxPayload: 256, MaxReadRequest: 512}
	return h
}

func (k *fakeKernel) wantTuning(t *testing.T, want topo.Tuning) {
	t.Helper()
	nic := hosttest.Nth(k.scan(t), hostscan.KindNIC, 0)
	if got := topo.TuningOf(*nic.Config.Express); got != want || nic.Config.Express.MaxPayload != 256 || nic.Driver != "vfio-pci" {
		t.Fatalf("the NIC has %+v under %s, want %+v under vfio-pci", *nic.Config.Express, nic.Driver, want)
	}
}

func TestTuningIsSetBetweenDriversAndReverted(t *testing.T) {
	for _, driver := range []string{"mlx5_core", "vfio-pci", ""} {
		h := untuned(t)
		hosttest.Nth(h, hostscan.KindNIC, 0).Driver = driver
		k := newFake(h)
		g, before := k.domain(t, generator.Spec{}), k.State()
		ok(t, k.apply(t, g, defaults))
		k.wantTuning(t, topo.Tuning{MaxReadRequest: 4096, RelaxedOrdering: true})
		ok(t, k.revert(t, g.Name))
		same(t, "reverted to the driver "+driver, before, k.State())
	}
}

func TestTuningKeepsWhatLinuxLimits(t *testing.T) {
	h := untuned(t)
	h.Kernel.Args = append(h.Kernel.Args, "pci=realloc,pcie_bus_perf")
	k := newFake(h)
	ok(t, k.apply(t, k.domain(t, generator.Spec{}), defaults))
	k.wantTuning(t, topo.Tuning{MaxReadRequest: 512, RelaxedOrdering: true})

	h = untuned(t)
	h.Devices[0].ID = hostscan.ID{Vendor: 0x8086, Device: 0x6f04} // a Broadwell root port
	k = newFake(h)
	ok(t, k.apply(t, k.domain(t, generator.Spec{}), defaults))
	k.wantTuning(t, topo.Tuning{MaxReadRequest: 4096})
}

func TestARunningGuestKeepsItsUntunedNIC(t *testing.T) {
	h := untuned(t)
	hosttest.Nth(h, hostscan.KindNIC, 0).Driver = "vfio-pci"
	k := newFake(h)
	k.process("qemu\x00-name\x00guest=gpu-guest,debug-threads=on", "/dev/null")
	ok(t, k.apply(t, k.domain(t, generator.Spec{}), defaults))
	k.wantTuning(t, topo.Tuning{MaxReadRequest: 512})
}

func TestATuningThatDoesNotTakeIsNotedAndNotRetried(t *testing.T) {
	k := newFake(untuned(t))
	k.beforeWrite = func(name string) error {
		if strings.HasSuffix(name, smallNIC+"/config") {
			return errors.New("operation not permitted")
		}
		return nil
	}
	g, before := k.domain(t, generator.Spec{}), k.State()
	ok(t, k.apply(t, g, defaults))
	writes, notes := k.writes, k.notes()
	ok(t, k.apply(t, g, defaults))
	if k.writes != writes || !strings.Contains(notes, "did not take") {
		t.Errorf("a second run wrote %d times, and the notes are %q", k.writes-writes, notes)
	}
	ok(t, k.revert(t, g.Name))
	same(t, "after --revert", before, k.State())
}

// nvidiaHost is small, with the GPU under NVIDIA's driver as /dev/nvidia0.
func nvidiaHost(t *testing.T) *fakeKernel {
	h := small(t)
	hosttest.Nth(h, hostscan.KindGPU, 0).Driver = "nvidia"
	k := newFake(h)
	k.Put("proc/driver/nvidia/gpus/"+smallGPU+"/information", "Device Minor: \t 0")
	return k
}

func TestModesetIsRefusedOnlyWhereTheDriverNeverLetsGo(t *testing.T) {
	for _, c := range []struct {
		modeset, driver string
		refused         bool
	}{{"Y", "535.183.01", true}, {"Y", "580.95.05", true}, {"Y", "", true}, {"Y", "580.105.08", false}, {"Y", "590.44.01", false}, {"N", "535.183.01", false}} {
		k := nvidiaHost(t)
		k.Put("sys/module/nvidia_drm/parameters/modeset", "%s", c.modeset)
		k.Put("sys/module/nvidia/version", "%s", c.driver)
		g := k.domain(t, generator.Spec{})
		err := k.apply(t, g, defaults)
		if !c.refused {
			ok(t, err)
			continue
		}
		says(t, err, "nvidia-drm.modeset=0", "nothing was changed")
		says(t, verify(k.machine(), k.scan(t), g), "nvidia-drm.modeset=0")
	}
}

func TestAHolderThatComesAfterThePlanStopsTheUnbind(t *testing.T) {
	k := nvidiaHost(t)
	g, before := k.domain(t, generator.Spec{}), k.State()
	k.beforeWrite = func(name string) error {
		if path.Base(name) == "unbind" {
			t.Errorf("it wrote to %s", name)
		}
		k.process("nv-hostengine", "/dev/nvidia0")
		return nil
	}
	says(t, k.apply(t, g, defaults), "held by nv-hostengine (process 7")
	ok(t, k.revert(t, g.Name))
	k.endProcess()
	same(t, "after --revert", before, k.State())
}

func TestAStuckUnbindLeavesAUsableRecord(t *testing.T) {
	for _, finish := range []bool{false, true} {
		k := nvidiaHost(t)
		g, before := k.domain(t, generator.Spec{}), k.State()
		k.beforeWrite = func(name string) error {
			if k.stuck {
				t.Errorf("the write to %s would queue behind the stuck one", name)
			}
			if path.Base(name) != "unbind" {
				return nil
			}
			k.process("nv-hostengine", "/dev/nvidia0")
			k.stuck = true
			return hostprep.ErrStuck
		}
		says(t, k.apply(t, g, defaults), "stuck in the kernel", "held by nv-hostengine")
		says(t, k.revert(t, g.Name), "stuck in the kernel")

		// The holder ends, and the unbind goes through with nobody waiting for it.
		k.endProcess()
		k.stuck, k.beforeWrite = false, nil
		delete(k.MapFS, k.DeviceDir(smallGPU)+"/driver")
		if finish {
			ok(t, k.apply(t, g, defaults))
			if driver := hosttest.Nth(k.scan(t), hostscan.KindGPU, 0).Driver; driver != "vfio-pci" {
				t.Errorf("the GPU's driver is %q", driver)
			}
		}
		ok(t, k.revert(t, g.Name))
		same(t, "after --revert", before, k.State())
	}
}
