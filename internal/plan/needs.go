package plan

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// The releases of libvirt by which the planner decides.
var (
	libvirtForNoDMATranslation = platform.Requirement{
		Major: 10, Minor: 7,
		Reason: platform.QEMUForNoDMATranslation.Reason, Otherwise: platform.QEMUForNoDMATranslation.Otherwise,
	}

	libvirtForLimit     = optional(9, 3, "for the limit in <maxphysaddr>")
	libvirtForWidth     = optional(8, 7, "for <maxphysaddr>")
	libvirtForIOMMU     = optional(8, 7, "to lock enough memory under a guest IOMMU")
	libvirtForOverrides = required(8, 5, "for <qemu:override>")
	libvirtForThreads   = optional(8, 2, "for allocation threads")
	oldestLibvirt       = required(8, 0, "the oldest that vmtopo plans for")
)

func required(major, minor int, reason string) platform.Requirement {
	return platform.Requirement{Major: major, Minor: minor, Reason: reason}
}

// optional is a requirement for a feature that the planner does without under an older libvirt.
func optional(major, minor int, reason string) platform.Requirement {
	const otherwise = "generate the domain on this host, which then does without that"
	return platform.Requirement{Major: major, Minor: minor, Reason: reason, Otherwise: otherwise}
}

// MemoryLimit is what the guest's machine type allows it on h, under any QEMU.
func MemoryLimit(h *hostscan.Host, g *guest.Layout) platform.MemoryLimit {
	return PlatformOf(g).MemoryLimit(h, g.Machine, version.Number{})
}

// LibvirtRequirements lists the releases of libvirt that the guest needs, newest first.
func LibvirtRequirements(g *guest.Layout) (all []platform.Requirement) {
	add := func(applies bool, r platform.Requirement) {
		if applies {
			all = append(all, r)
		}
	}
	add(g.HasAcceleratedSMMU(), required(12, 7, "for accelerated SMMUs"))
	add(g.UsesIOMMUFD(), required(12, 1, "for iommufd"))
	add(len(g.SMMUs()) > 0, required(11, 10, "for an SMMU on each expander"))
	add(hasInitiators(g), required(11, 8, "for generic initiators"))
	add(widensMachine(g), required(11, 4, "for a 64-bit window beyond the machine's own"))
	add(g.NoDMATranslation, libvirtForNoDMATranslation)
	add(g.CPU.AddressLimit > 0, libvirtForLimit)
	add(g.CPU.SetsWidth, libvirtForWidth)
	add(g.IOMMU && !g.Backing.Locked, libvirtForIOMMU)
	add(g.Overrides, libvirtForOverrides)
	add(g.Backing.Threads > 0, libvirtForThreads)
	return append(all, oldestLibvirt)
}

func widensMachine(g *guest.Layout) bool {
	p := PlatformOf(g)
	return p.Traits().MachineSizesWindow && g.Window > p.Limits().DefaultWindow
}

func hasInitiators(g *guest.Layout) bool {
	return slices.ContainsFunc(g.Devices, func(d guest.Device) bool { return len(d.Initiators) > 0 })
}

// Requirements lists the releases of QEMU and of the firmware that the guest needs on h.
func Requirements(h *hostscan.Host, g *guest.Layout) (qemu, firmware []platform.Requirement) {
	passed := g.HostDevices(h)
	atomics := slices.ContainsFunc(topo.ComputeGPUs(passed), topo.IsAMDGPU)
	demand := platform.Demand{
		VCPUs: g.CPU.Count, Memory: g.Memory(), Atomics: atomics, Window: g.Window,
		SMMUs: g.SMMUs(), Initiators: hasInitiators(g), NoDMATranslation: g.NoDMATranslation,
	}
	if g.Window == 0 && g.BARsKnown(h) {
		demand.UnaskedWindow, _ = BARSpace(passed, 0)
	}
	return PlatformOf(g).Requirements(h, demand)
}
