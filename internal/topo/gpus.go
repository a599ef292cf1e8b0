package topo

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/version"
)

// computeSet is how many GPUs of one model make a server's set, in which the boot display is the firmware's accident.
const computeSet = 4

// IsHostDisplay reports whether d is a GPU that stays with the host unless it is named: an
// integrated one, or the boot display. A boot display that is bound to vfio-pci has been given up already.
func IsHostDisplay(h *hostscan.Host, d hostscan.Device) bool {
	if d.Integrated {
		return true
	}
	if !d.BootDisplay || d.Kind() != hostscan.KindGPU || OnVFIO(d) {
		return false
	}
	sameModel := func(other hostscan.Device) bool { return other.ID == d.ID && other.Class == d.Class }
	return len(list.Filter(h.Devices, sameModel)) < computeSet
}

// ComputeGPUs returns the GPUs among devices that a job would run on. Integrated
// and boot displays count only where there is no other GPU.
func ComputeGPUs(devices []hostscan.Device) []hostscan.Device {
	all := GPUs(devices)
	discrete := list.Filter(all, func(d hostscan.Device) bool { return !d.Integrated })
	spare := list.Filter(discrete, func(d hostscan.Device) bool { return !d.BootDisplay })
	switch {
	case len(spare) > 0:
		return spare
	case len(discrete) > 0:
		return discrete
	}
	return all
}

// UsesROCm reports whether most of the compute GPUs among devices are AMD's.
func UsesROCm(devices []hostscan.Device) bool {
	gpus := ComputeGPUs(devices)
	return 2*len(list.Filter(gpus, IsAMDGPU)) > len(gpus)
}

// LacksLargeBAR reports whether a GPU's BARs are listed without the one that maps its memory.
// Linux clears a BAR that it finds no room for, size and all. The register BARs that remain take at most 32 MiB.
func LacksLargeBAR(d hostscan.Device) bool {
	knownMaker := d.ID.Vendor == hostscan.VendorNVIDIA || d.ID.Vendor == hostscan.VendorAMD
	if d.Kind() != hostscan.KindGPU || !knownMaker || d.BARs == nil {
		return false
	}
	return !slices.ContainsFunc(d.BARs, func(bar hostscan.BAR) bool { return bar.Size > 32*hostscan.MiB })
}

// BARsKnown reports whether the sizes of all d's BARs are known.
func BARsKnown(d hostscan.Device) bool { return d.BARs != nil && !LacksLargeBAR(d) }

// What ModesetHolds means for a GPU, and the way out.
const (
	HeldByModeset  = "held by nvidia-drm, which with modeset=1 never lets go of a GPU before driver 580.105"
	ReleaseModeset = "reboot with the kernel argument nvidia-drm.modeset=0, or upgrade the driver"
)

// ModesetHolds reports whether nvidia-drm keeps a reference to every GPU, with no file open, that
// NVIDIA's driver of that release would wait for without end.
func ModesetHolds(modeset bool, release string) bool {
	driver, _ := version.Leading(release)
	return modeset && !driver.AtLeast(580, 105)
}
