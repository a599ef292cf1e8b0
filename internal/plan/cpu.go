package plan

import (
	"cmp"

	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) planCells() {
	g := p.guest
	g.Layout = cells.Plan(p.host, cells.Request{
		Devices: p.devices, VCPUs: p.spec.VCPUs, MaxVCPUs: cmp.Or(p.spec.MaxVCPUs, p.platform.MaxVCPUs(g.Machine)),
		Memory: p.spec.Memory, PageSize: p.spec.Hugepages.size(), Avoid: p.heldCPUs(), NeedsIOMMU: p.platform.NeedsIOMMU,
	}, p.Log)
	if g.VCPUs() > 0 && p.platform.NeedsIOMMU(g.Topology) {
		p.addIOMMU()
	}
}

// addIOMMU refuses what QEMU would: a guest IOMMU gives each function an address
// space of its own, and the members of one host group must share theirs.
func (p *planner) addIOMMU() {
	g := p.guest
	g.IOMMU = true
	p.Notef("%d vCPUs need a guest IOMMU, which is added; boot the guest with iommu=pt, or every DMA mapping traps to QEMU", g.VCPUs())
	// Under a guest IOMMU each device locks all memory anew, which an old libvirt does not allow for.
	g.Backing.Locked = g.Backing.Locked || !libvirtForIOMMU.MetBy(p.spec.libvirt())
	for i, a := range p.devices {
		for _, b := range p.devices[:i] {
			if topo.SameGroup(a, b) {
				p.Problemf("%d vCPUs need a guest IOMMU, under which %s and %s cannot share host IOMMU group %d; leave out --vcpus",
					g.VCPUs(), p.name.Full(b.Address), p.name.Full(a.Address), *a.IOMMUGroup)
				return
			}
		}
	}
}

func (p *planner) planCPU(addressBits int) {
	g := p.guest
	if before := p.base.CPU.Count; before > 0 && before != g.VCPUs() && p.spec.VCPUs == 0 {
		p.Notef("--base: %d vCPUs become %d; --vcpus %[1]d keeps the number", before, g.VCPUs())
	}
	g.CPU = CPU{
		Count: g.VCPUs(), HostCaches: !g.Emulated, SetsWidth: libvirtForWidth.MetBy(p.spec.libvirt()),
		// QEMU never turns topoext on by itself.
		TopoExt: p.base.CPU.TopoExt || p.host.Processor.Vendor == "AuthenticAMD" && g.Threads > 1 && !g.Emulated,
	}
	if g.CPU.SetsWidth && g.Emulated {
		g.CPU.AddressBits = min(max(40, addressBits), assumedAddressBits)
	}
	p.limitAddressWidth()
}

func (p *planner) planBacking() {
	g := p.guest
	if before := p.base.Memory(); before > 0 && before != g.Memory() && p.spec.Memory == 0 {
		p.Notef("--base: %s of memory become %s; --memory sets the size", before, g.Memory())
	}
	// One thread would take minutes to clear a terabyte of hugepages.
	threads := len(g.Housekeeping)
	if p.spec.Hugepages.size() > 0 && threads > 1 && libvirtForThreads.MetBy(p.spec.libvirt()) {
		g.Backing.Threads = threads
	}
	if !g.UEFI {
		p.Notef("--base boots through BIOS, and keeps that so that its disks still boot; the 64-bit window is a UEFI setting and has no effect")
	}
}
