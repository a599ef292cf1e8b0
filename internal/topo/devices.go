package topo

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/version"
)

// GPUs returns the GPUs among devices.
func GPUs(devices []hostscan.Device) []hostscan.Device { return ofKind(devices, hostscan.KindGPU) }

func ofKind(devices []hostscan.Device, kind hostscan.Kind) []hostscan.Device {
	return list.Filter(devices, func(d hostscan.Device) bool { return d.Kind() == kind })
}

// NICs returns the network cards among a guest's devices: those known to do
// RDMA or, failing them, any that the user chose.
func NICs(devices []hostscan.Device) []hostscan.Device {
	if rdma := ofKind(devices, hostscan.KindNIC); len(rdma) > 0 {
		return rdma
	}
	return ofKind(devices, hostscan.KindEthernet)
}

// Addresses lists where devices are.
func Addresses(devices []hostscan.Device) []hostscan.Address {
	addresses := make([]hostscan.Address, len(devices))
	for i, d := range devices {
		addresses[i] = d.Address
	}
	return addresses
}

// Card returns a virtual function's parent, whose link and PCIe settings it shares, and otherwise d.
func Card(h *hostscan.Host, d *hostscan.Device) *hostscan.Device {
	if d.PF != nil {
		return h.Device(*d.PF)
	}
	return d
}

// VirtualFunctions lists those that d has enabled.
func VirtualFunctions(h *hostscan.Host, d hostscan.Device) []hostscan.Device {
	if d.PF != nil {
		return nil
	}
	var functions []hostscan.Device
	for i := range h.Devices { // by index, since Filter would copy every device
		if parent := h.Devices[i].PF; parent != nil && *parent == d.Address {
			functions = append(functions, h.Devices[i])
		}
	}
	return functions
}

// SameGroup reports whether two functions are known to share an IOMMU group.
func SameGroup(a, b hostscan.Device) bool {
	return a.IOMMUGroup != nil && b.IOMMUGroup != nil && *a.IOMMUGroup == *b.IOMMUGroup
}

// BehindVMD reports whether d lies below an Intel Volume Management Device, whose driver numbers its
// PCI domains from 10000. Such a function does DMA under the controller's address, and vanishes when that is unbound.
func BehindVMD(d hostscan.Device) bool { return d.Address.Domain > 0xffff && !d.Address.MadeUp() }

// IsVMDOf reports whether controller is the VMD controller of d, which lies behind one.
func IsVMDOf(controller, d hostscan.Device) bool {
	return SameGroup(controller, d) && !BehindVMD(controller) && controller.Kind() == hostscan.KindOther
}

// OnVFIO reports whether d is bound to vfio-pci or one of its variants, such as mlx5_vfio_pci.
func OnVFIO(d hostscan.Device) bool { return strings.Contains(d.Driver, "vfio") }

// IsAMDGPU reports whether d is a GPU that ROCm drives.
func IsAMDGPU(d hostscan.Device) bool {
	return d.Kind() == hostscan.KindGPU && d.ID.Vendor == hostscan.VendorAMD
}

// DescribeUses says in a phrase how the host depends on d or on its virtual
// functions, which would vanish with it. It is empty if the host does not.
func DescribeUses(h *hostscan.Host, d hostscan.Device) string {
	var details []string
	for _, function := range append(VirtualFunctions(h, d), d) {
		for _, use := range function.Uses {
			details = append(details, use.Detail)
		}
	}
	return strings.Join(details, ", ")
}

// Physical leaves out SR-IOV virtual functions, which go to a guest only by name.
func Physical(devices []hostscan.Device) []hostscan.Device {
	return list.Filter(devices, func(d hostscan.Device) bool { return d.PF == nil })
}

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
