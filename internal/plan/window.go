package plan

import (
	"cmp"
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Stand-ins for what a source lacks.
const (
	assumedGPUBAR   = 256 * hostscan.GiB // an H200's
	assumedOtherBAR = 128 * hostscan.MiB
)

// qemuAddressBits is the default width of every CPU model but the host's own.
const qemuAddressBits = 40

// BARSpace is the space that the devices' BARs take. A bridge's window holds a big
// BAR and some small ones and is aligned to the big one, so each device takes
// twice its largest BAR. gpuBAR is the user's figure for each GPU's largest, or 0.
func BARSpace(devices []hostscan.Device, gpuBAR hostscan.Size) (need, largest hostscan.Size) {
	for _, d := range devices {
		var biggest, sum hostscan.Size
		for _, bar := range d.BARs {
			if bar.Is64Bit {
				biggest, sum = max(biggest, bar.Size), sum+bar.Size
			}
		}
		switch isGPU := d.Kind() == hostscan.KindGPU; {
		case isGPU && gpuBAR > 0:
			biggest = max(biggest, gpuBAR)
		case isGPU && !topo.BARsKnown(d):
			biggest = assumedGPUBAR
		case d.BARs == nil:
			biggest = assumedOtherBAR
		}
		biggest = max(biggest, coherentBAR(d))
		need, largest = need+max(2*biggest, platform.CeilPow2(sum)), max(largest, biggest)
	}
	return need, largest
}

// coherentBAR is the most that a coherent GPU's own memory takes.
// Its VFIO driver shows that to the guest as a BAR, whatever BARs the host sees.
func coherentBAR(d hostscan.Device) hostscan.Size {
	const gb300 = 0x31c2
	switch {
	case !topo.IsCoherentGPU(d):
		return 0
	case d.ID.Device == gb300:
		return 512 * hostscan.GiB
	}
	return 256 * hostscan.GiB
}

// planWindow sizes the 64-bit window, and returns the address width that its end needs.
func (p *planner) planWindow() (addressBits int) {
	const wayOut = "pass fewer GPUs, or shrink their resizable BARs or --bar-size"
	g, memory := p.guest, p.guest.Memory()
	need, largest := BARSpace(p.devices, p.spec.BARSize)
	g.Window = p.platform.SizeWindow(p.host, memory, need, largest)
	p.noteAssumedBARs()
	if limit := p.platform.Limits().MaxWindow; g.Window > limit {
		p.Unsupportedf("devices", "BARs of up to %s need a 64-bit window of %s, beyond %s's limit of %s; %s",
			largest, g.Window, p.platform.Traits().Firmware, limit, wayOut)
	}

	addressBits = p.platform.AddressBits(p.host, memory, g.Window)
	width, wording := p.host.Processor.AddressBits, "the host's CPUs have"
	if width == 0 {
		width, wording = p.platform.Limits().AddressBits, "the host's CPUs are assumed to have"
		p.Notef("the host's address width is not known: assuming %d bits, of which the guest needs %d",
			width, addressBits)
	}
	if iommu := p.host.IOMMUAddressBits; iommu > 0 && iommu < width {
		width, wording = iommu, "the host's IOMMU has"
	}
	if addressBits > width {
		text := fmt.Sprintf("a 64-bit window of %s above %s of memory needs an address width of %d bits, "+
			"and %s %d; %s", g.Window, memory, addressBits, wording, width, wayOut)
		p.Add(guest.Problem{Kind: guest.NarrowAddresses, Setting: "devices", Text: text})
	}
	if p.spec.PCIOnly && p.platform.Traits().DescribesCPU {
		p.checkKeptWidth(addressBits)
	}
	return addressBits
}

// AddressBits is the physical address width that the guest sees on h, or 0 if that is not known.
func AddressBits(h *hostscan.Host, g *guest.Layout) int {
	width := cmp.Or(g.CPU.AddressBits, h.Processor.AddressBits, g.CPU.AddressLimit)
	return min(width, cmp.Or(g.CPU.AddressLimit, width))
}

// WindowMayPassIOMMU reports whether the firmware may move the window to addresses that h's IOMMU cannot map.
func WindowMayPassIOMMU(h *hostscan.Host, g *guest.Layout, firmware version.Number) bool {
	reach := PlatformOf(g).MovedWindowBits(AddressBits(h, g), g.Window, firmware)
	return g.UEFI && h.IOMMUAddressBits > 0 && reach > h.IOMMUAddressBits
}

// limitAddressWidth keeps the firmware from moving the window beyond the IOMMU's reach.
func (p *planner) limitAddressWidth() {
	g, iommu := p.guest, p.host.IOMMUAddressBits
	switch {
	case !WindowMayPassIOMMU(p.host, g, version.Number{}):
	case g.Emulated:
		g.CPU.AddressBits = min(g.CPU.AddressBits, iommu)
	case libvirtMeets(p.spec, libvirtForLimit):
		g.CPU.AddressLimit = iommu
		p.Notef("the guest's address width is limited to the %d bits of the host's IOMMU", iommu)
	default:
		p.Notef("OVMF 2022.11 to 2025.02 put the BARs beyond the %d bits of the host's IOMMU, where peer-to-peer "+
			"DMA fails; use a later OVMF, or libvirt %[2]s and --libvirt-version %[2]s, which limits the guest's width",
			iommu, libvirtForLimit.Release())
	}
}

func (p *planner) noteAssumedBARs() {
	given := p.spec.BARSize
	for _, gpu := range topo.GPUs(p.devices) {
		if gpu.BARs == nil && given == 0 {
			p.Notef("the source does not give BAR sizes: assuming %s for each GPU; --bar-size overrides that",
				assumedGPUBAR)
			return
		}
		if topo.LacksLargeBAR(gpu) && given == 0 {
			p.Notef("assuming %s for each missing BAR; --bar-size overrides that", assumedGPUBAR)
			return
		}
		_, largest := BARSpace([]hostscan.Device{gpu}, 0)
		if topo.BARsKnown(gpu) && given > 0 && largest > given {
			p.Notef("--bar-size %s is less than the %s that the scan shows for %s: the scan's size is used",
				given, largest, gpu.Address)
			return
		}
	}
}
