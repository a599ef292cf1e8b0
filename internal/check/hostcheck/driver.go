package hostcheck

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const (
	plainVFIO = "vfio-pci"
	// graceVFIO shows a guest the memory of a GH200, GB200 or GB300 as a BAR. Under vfio-pci the guest finds none.
	graceVFIO = "nvgrace_gpu_vfio_pci"
)

// GuestDriver returns the driver that passes d through: a Grace GPU's own, or the
// variant of vfio-pci that d has already, or else vfio-pci.
func GuestDriver(d hostscan.Device) string {
	switch {
	case topo.IsCoherentGPU(d):
		return graceVFIO
	case topo.OnVFIO(d):
		return d.Driver
	}
	return plainVFIO
}

// OnGuestDriver reports whether d can be passed through under its present driver.
func OnGuestDriver(d hostscan.Device) bool { return d.Driver == GuestDriver(d) }

// allCoherent reports whether there are GPUs, and each shares its memory with a Grace CPU.
func allCoherent(gpus []hostscan.Device) bool {
	return len(gpus) > 0 && len(topo.Filter(gpus, topo.IsCoherentGPU)) == len(gpus)
}

func (c checker) drivers() finding.List {
	check := finding.Check{ID: finding.DeviceDriver, Noun: "device", Expected: "bound to " + plainVFIO}
	if slices.ContainsFunc(c.devices, topo.IsCoherentGPU) {
		check.Expected += ", or a Grace GPU to " + graceVFIO
	}
	for _, d := range c.devices {
		want := GuestDriver(d)
		switch subject, has := c.name.Full(d.Address), "it is bound to "+cmp.Or(d.Driver, "no driver")+" rather than "+want; {
		case c.lacks(hostscan.FactDrivers):
			check.Skip(subject, c.why(hostscan.FactDrivers, "which drivers are bound"))
		case OnGuestDriver(d):
			check.Pass(subject, "it is bound to "+d.Driver)
		case topo.OnVFIO(d):
			check.Fail(subject, "", has+", so a guest would not find its memory", finding.ByPrepare)
		case d.Driver == "nvidia" && c.modesetHolds():
			check.Fail(subject, "", has+", and it is "+topo.HeldByModeset, finding.ByPrepare.After(topo.ReleaseModeset))
		case !c.guest.Device(d.Address).Managed:
			check.Fail(subject, "", has+", and the domain does not let libvirt change that", finding.ByPrepare)
		default:
			check.Warn(subject, "", has, finding.ByPrepare.Because("libvirt binds a device to its VFIO driver at the start, but hangs if a process has it open"))
		}
	}
	return check.Findings()
}

// driverChoices finds a domain that makes libvirt give a Grace GPU the wrong driver.
func (c checker) driverChoices() finding.List {
	check := finding.Check{ID: finding.DeviceDriver, Noun: "GPU", Expected: "bound to " + graceVFIO}
	for _, d := range topo.Filter(c.devices, topo.IsCoherentGPU) {
		if passed := c.guest.Device(d.Address); passed.Managed && passed.PlainVFIO {
			check.Fail(c.name.Full(d.Address), "", "the domain has libvirt bind it to vfio-pci, so a guest would not find its memory", finding.Regenerate)
		}
	}
	return check.Findings()
}

func (c checker) modesetHolds() bool {
	k := c.host.Kernel
	return k != nil && topo.ModesetHolds(k.NVIDIAModeset, k.NVIDIADriver)
}

// GPUMemory finds a Grace GPU's memory in use as the host's own. NVIDIA's driver adds it to the host
// while the GPU is open or persistent. If it stayed, host and guest would both write to it.
func GPUMemory(h *hostscan.Host, g *guest.Layout) finding.List {
	c := newChecker(h, g, Stack{})
	check := finding.Check{ID: finding.GPUHostMemory, Noun: "GPU", Expected: "none of its memory online in the host"}
	for _, d := range topo.Filter(c.devices, topo.IsCoherentGPU) {
		online, known := topo.OnlineMemory(h, d)
		switch subject, has := c.name.Full(d.Address), fmt.Sprintf("the host has %s of its memory online", online); {
		case online > 0 && (d.Driver == "nvidia" || c.lacks(hostscan.FactDrivers)):
			check.Warn(subject, "", has, finding.ByPrepare.After("stop its jobs and nvidia-persistenced, and turn persistence mode off").
				Because("NVIDIA's driver takes that memory offline once nothing uses the GPU"))
		case online > 0:
			check.Fail(subject, "", has+", though NVIDIA's driver has let go of the GPU",
				finding.Advise("reboot the host, and keep NVIDIA's driver from this GPU, as prepare's boot unit does"))
		case !known:
			check.Skip(subject, "the scan does not show the NUMA nodes of its memory, or their sizes")
		default:
			check.Pass(subject, "it has no memory online in the host")
		}
	}
	return check.Findings()
}
