package hostcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c *checker) presence() finding.List {
	about := func(a hostscan.Address) finding.Subject { return c.name.About(a) }
	return finding.Each(finding.DevicePresent, c.guest.Addresses(), about, func(a hostscan.Address) finding.Outcome {
		if displaced := c.guest.Displaced(c.host, a); displaced != "" {
			return finding.Fail.As("%s", displaced).Fix(layoutcheck.FindDevice)
		}
		if config := c.host.Device(a).Config; config != nil && config.Unresponsive {
			return finding.Fail.AsIt("does not answer: its configuration space reads as all ones").
				Advise("power-cycle the host")
		}
		return finding.Met
	})
}

// bars finds what the host found no address for. VFIO cannot map such a BAR, whatever the guest's window.
func (c *checker) bars(d hostscan.Device) finding.Outcome {
	const advice = "turn on Above 4G Decoding and enlarge high MMIO in the firmware, or boot with pci=realloc"
	bar, unassigned := list.Find(d.BARs, func(bar hostscan.BAR) bool { return bar.Unassigned && !bar.IO })
	switch {
	case d.BARs == nil:
		return c.unknown(hostscan.FactBARs, "the BARs")
	case unassigned:
		return finding.Fail.As("the host found no room for BAR %d, of %s", bar.Index, bar.Size).Advise(advice)
	case topo.LacksLargeBAR(d):
		return finding.Fail.As("the BAR that maps its memory is missing, as when the host finds no room for it").
			Advise(advice)
	}
	return finding.Met
}

func (c *checker) inUse(d hostscan.Device) finding.Outcome {
	switch uses := topo.DescribeUses(c.host, d); {
	case uses != "" && c.guest.Forced(d.Address):
		return finding.Warn.As("the host depends on it: %s", uses).
			Advise("it is forced: the host loses this when the guest takes the device")
	case uses != "":
		otherWay := "generate with --exclude " + d.Address.String() + ", or --force-device " + d.Address.String()
		return finding.Fail.As("the host depends on it: %s", uses).
			Fix(finding.Advise("move that elsewhere").Besides(otherWay))
	case c.lacks(hostscan.FactUses):
		return c.unknown(hostscan.FactUses, "which devices the host itself uses")
	}
	return finding.Met
}

func reset(d hostscan.Device) finding.Outcome {
	switch {
	case d.ResetMethods == nil:
		return notShown("reset methods")
	case len(d.ResetMethods) == 0:
		return finding.Warn.As("the kernel has no reset method for it").
			Advise("test a second start of the guest, which may need a host reboot")
	}
	return finding.Pass.AsIt("can be reset by %s", strings.Join(d.ResetMethods, " or "))
}

func (c *checker) virtualFunctions(d hostscan.Device) finding.Outcome {
	vfs := topo.VirtualFunctions(c.host, d)
	switch {
	case len(vfs) == 0 && c.lacks(hostscan.FactSRIOV):
		return c.unknown(hostscan.FactSRIOV, "virtual functions")
	case len(vfs) == 0:
		return finding.Pass.AsIt("is free of virtual functions")
	}
	if _, sure := topo.ParentsAmong(c.host, vfs[0], topo.Addresses(c.devices)); !sure {
		return finding.Warn.As("its card has virtual functions, and the source does not say of which port").
			Advise("run this on the host itself, which knows their parent")
	}
	return finding.Fail.AsIt("has %s, and so cannot be passed whole", termtext.Count(len(vfs), "virtual function")).
		Fix(finding.RunOn("pass one of those instead; or, if nothing uses them, remove them as root",
			"echo 0 > /sys/bus/pci/devices/", d.Address.String(), "/sriov_numvfs"))
}

// guid covers InfiniBand virtual functions, which stay down until they are given one.
func (c *checker) guid(d hostscan.Device) finding.Outcome {
	const infiniBand hostscan.Class = 0x0207
	sharesIt := func(other hostscan.Device) bool {
		return other.Address != d.Address && other.RDMA != nil && other.RDMA.GUID == d.RDMA.GUID
	}
	switch {
	case d.PF == nil || d.Class != infiniBand:
		return finding.Outcome{}
	case d.RDMA == nil || d.RDMA.GUID == "":
		return finding.Skip.AsIt("shows its GUID only under the NIC's own driver")
	case strings.Trim(d.RDMA.GUID, "0:") == "" || slices.ContainsFunc(c.host.Devices, sharesIt):
		return finding.Fail.As("its GUID is %s, which is zero or another function's too", d.RDMA.GUID).
			Advise("set one with 'ip link set PF vf N node_guid GUID port_guid GUID', rebind it, " +
				"and turn on virtualization in the subnet manager")
	}
	return finding.Met
}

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
	return len(gpus) > 0 && list.All(gpus, topo.IsCoherentGPU)
}

func (c *checker) driver(d hostscan.Device) finding.Outcome {
	other := func(status finding.Status, so string) finding.Outcome {
		return status.AsIt("is bound to %s rather than %s%s", cmp.Or(d.Driver, "no driver"), GuestDriver(d), so)
	}
	switch k := c.host.Kernel; {
	case c.lacks(hostscan.FactDrivers):
		return c.unknown(hostscan.FactDrivers, "which drivers are bound")
	case OnGuestDriver(d):
		return finding.Pass.AsIt("is bound to %s", d.Driver)
	case topo.OnVFIO(d):
		return other(finding.Fail, ", so a guest would not find its memory").Fix(finding.ByPrepare)
	case d.Driver == "nvidia" && k != nil && topo.ModesetHolds(k.NVIDIAModeset, k.NVIDIADriver):
		return other(finding.Fail, ", and it is "+topo.HeldByModeset).Fix(finding.ByPrepare.After(topo.ReleaseModeset))
	case !c.guest.Device(d.Address).Managed:
		return other(finding.Fail, ", and the domain does not let libvirt change that").Fix(finding.ByPrepare)
	}
	const reason = "libvirt binds a device to its VFIO driver at the start, but hangs if a process has it open"
	return other(finding.Warn, "").Fix(finding.ByPrepare.Because(reason))
}

// driverChoice finds a domain that makes libvirt give a Grace GPU the wrong driver.
func (c *checker) driverChoice(gpu hostscan.Device) finding.Outcome {
	if passed := c.guest.Device(gpu.Address); !passed.Managed || !passed.PlainVFIO {
		return finding.Outcome{}
	}
	return finding.Fail.As("the domain has libvirt bind it to vfio-pci, so a guest would not find its memory").
		Fix(finding.Regenerate)
}

// GPUMemory finds a Grace GPU's memory in use as the host's own. NVIDIA's driver adds it to the host
// while the GPU is open or persistent. If it stayed, host and guest would both write to it.
func GPUMemory(h *hostscan.Host, g *guest.Layout) finding.List {
	c := newChecker(h, g, Stack{})
	return c.name.Each(finding.GPUHostMemory, c.graceGPUs, c.gpuMemory)
}

func (c *checker) gpuMemory(gpu hostscan.Device) finding.Outcome {
	switch online, known := topo.OnlineMemory(c.host, gpu); {
	case online > 0 && (gpu.Driver == "nvidia" || c.lacks(hostscan.FactDrivers)):
		return finding.Warn.As("the host has %s of its memory online", online).
			Fix(finding.ByPrepare.After("stop its jobs and nvidia-persistenced, and turn persistence mode off").
				Because("NVIDIA's driver takes that memory offline once nothing uses the GPU"))
	case online > 0:
		return finding.Fail.As("the host has %s of its memory online, though NVIDIA's driver has let go of the GPU",
			online).Advise("reboot the host, and keep NVIDIA's driver from this GPU, as prepare's boot unit does")
	case !known:
		return notShown("the NUMA nodes of its memory, or their sizes")
	}
	return finding.Met
}
