package plan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// The releases of libvirt that a guest's features need.
var (
	libvirtForAcceleration = required(12, 7, "for accelerated SMMUs")
	libvirtForIOMMUFD      = required(12, 1, "for iommufd")
	libvirtForSMMUs        = required(11, 10, "for an SMMU on each expander")
	libvirtForInitiators   = required(11, 8, "for generic initiators")
	libvirtForWindow       = required(11, 4, "for a 64-bit window beyond the machine's own")
	libvirtForLimit        = optional(9, 3, "for the limit in <maxphysaddr>")
	libvirtForWidth        = optional(8, 7, "for <maxphysaddr>")
	libvirtForIOMMU        = optional(8, 7, "to lock enough memory under a guest IOMMU")
	libvirtForOverrides    = required(8, 5, "for <qemu:override>")
	libvirtForThreads      = optional(8, 2, "for allocation threads")
	oldestLibvirt          = required(8, 0, "the oldest that vmtopo plans for")
)

var libvirtForNoDMATranslation = platform.Requirement{
	Major: 10, Minor: 7,
	Reason: platform.QEMUForNoDMATranslation.Reason, Otherwise: platform.QEMUForNoDMATranslation.Otherwise,
}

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

// requirements collects those that apply.
type requirements []platform.Requirement

func (all *requirements) add(applies bool, r platform.Requirement) {
	if applies {
		*all = append(*all, r)
	}
}

// machineNeeds lists the releases of libvirt without which the devices cannot be passed at all, newest first.
func machineNeeds(g *guest.Layout) requirements {
	var all requirements
	smmus, p := g.SMMUs(), PlatformOf(g)
	all.add(g.HasAcceleratedSMMU(), libvirtForAcceleration)
	all.add(len(smmus) > 0 && g.UsesIOMMUFD(), libvirtForIOMMUFD)
	all.add(len(smmus) > 0, libvirtForSMMUs)
	all.add(p.Traits().MachineSizesWindow && g.Window > p.Limits().DefaultWindow, libvirtForWindow)
	return all
}

// LibvirtRequirements lists the releases of libvirt that the guest needs, newest first.
func LibvirtRequirements(g *guest.Layout) []platform.Requirement {
	all := machineNeeds(g)
	all.add(g.UsesIOMMUFD(), libvirtForIOMMUFD)
	all.add(hasInitiators(g), libvirtForInitiators)
	all.add(g.NoDMATranslation, libvirtForNoDMATranslation)
	all.add(g.CPU.AddressLimit > 0, libvirtForLimit)
	all.add(g.CPU.SetsWidth, libvirtForWidth)
	all.add(g.IOMMU && !g.Backing.Locked, libvirtForIOMMU)
	all.add(g.Overrides, libvirtForOverrides)
	all.add(g.Backing.Threads > 0, libvirtForThreads)
	slices.SortStableFunc(all, func(a, b platform.Requirement) int {
		return cmp.Or(b.Major-a.Major, b.Minor-a.Minor)
	})
	return append(slices.Compact(all), oldestLibvirt)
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
