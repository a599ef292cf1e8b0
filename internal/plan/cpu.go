package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// layOut divides cores and memory as sizes asks.
func (p *planner) layOut(sizes guest.Spec, others tenancy.Promises, log *remark.Log) guest.Compute {
	former, forgone := p.former, 0.0
	unchanged := slices.Equal(topo.Addresses(p.devices), former.Devices)
	switch {
	case unchanged && p.base.Record != nil:
		forgone = 1
	case unchanged && len(p.base.Devices) == 0:
		// The domain of its name is no base: it gets back what a neighbour had taken, and not what split rounded off.
		forgone = 0.25
	case p.intent.GPUs == 0 || len(without(topo.Addresses(topo.GPUs(p.devices)), former.Devices)) > 0:
		// Unless --gpus leaves it its GPUs, a changed guest gets the cores that go with its devices.
		former.CPUs = nil
	}
	// An old machine type caps nothing, and is refused: a flag can change it.
	limit := p.platform.MemoryLimit(p.host, "", p.base.QEMU)
	return cells.Plan(p.host, cells.Request{
		MaxDefaultMemory: limit.Most, WhyNoMoreMemory: "more " + limit.Reason + "; for all of it, " + limit.WayOut,
		Devices: p.devices, Nodes: sizes.Nodes, VCPUs: sizes.VCPUs, Memory: sizes.Memory, PageSize: pageSizeOf(p.host, sizes.Hugepages),
		MaxVCPUs: cmp.Or(p.spec.MaxVCPUs, p.platform.MaxVCPUs(p.guest.Machine)), MoreVCPUs: p.platform.Traits().MoreVCPUs,
		NeedsIOMMU: p.platform.NeedsIOMMU,
		Others:     others, FormerCPUs: former.CPUs, FormerMemory: former.Memory, ForgoneGrowth: forgone,
	}, log)
}

// shortfall rates GPUs for --gpus by the sizes that were asked for, now or of the base.
func (p *planner) shortfall() devices.Shortfall {
	if p.spec.PCIOnly {
		return nil
	}
	sizes := p.spec
	if r := p.base.Record; r != nil {
		sizes.VCPUs, sizes.Memory = cmp.Or(sizes.VCPUs, r.Intent.VCPUs), cmp.Or(sizes.Memory, r.Intent.Memory)
	}
	return ShortfallAmong(p.neighbours(), sizes)
}

// ShortfallAmong rates a set of GPUs by what their nodes can still give a guest of these sizes.
func ShortfallAmong(ledger tenancy.Ledger, sizes guest.Spec) devices.Shortfall {
	h := ledger.Host
	return func(gpus []hostscan.Address) int {
		return cells.Shortfall(h, cells.Request{
			Devices: topo.Filter(h.Devices, func(d hostscan.Device) bool { return slices.Contains(gpus, d.Address) }),
			Nodes:   sizes.Nodes, VCPUs: sizes.VCPUs, Memory: sizes.Memory, PageSize: pageSizeOf(h, sizes.Hugepages), Others: ledger.Beside(gpus),
		})
	}
}

func (p *planner) others() tenancy.Promises { return p.neighbours().Beside(topo.Addresses(p.devices)) }

func (p *planner) planCells() {
	g := p.guest
	p.noteAlternatives()
	g.Compute, g.NoCells, g.DIMMs = p.layOut(p.spec, p.others(), p.Log), false, 0
	if g.VCPUs() > 0 && p.platform.NeedsIOMMU(g.Topology) {
		p.planIOMMU()
	}
}

// planIOMMU gives the guest the IOMMU that its vCPUs need for their interrupts. They need no DMA
// translation, which is turned off where that can be done. A base may have a use for its own.
func (p *planner) planIOMMU() {
	g := p.guest
	if !p.base.IOMMU {
		qemuHasIt := p.base.QEMU == version.Number{} || platform.QEMUForNoDMATranslation.MetBy(p.base.QEMU)
		g.IOMMU, g.NoDMATranslation = true, qemuHasIt && libvirtForNoDMATranslation.MetBy(libvirtOf(&p.spec))
	}
	if g.NoDMATranslation {
		p.Notef("%d vCPUs need a guest IOMMU, which only remaps their interrupts", g.VCPUs())
	} else {
		p.Notef("%d vCPUs need a guest IOMMU; boot the guest with iommu=pt, "+
			"or DMA is slow, and fails beyond the 65,535 mappings that VFIO allows", g.VCPUs())
	}
	// Under a guest IOMMU each device locks all memory anew, which an old libvirt does not allow for.
	g.Backing.Locked = g.Backing.Locked || !libvirtForIOMMU.MetBy(libvirtOf(&p.spec))
}

// checkIOMMU refuses what QEMU would: a guest IOMMU gives each function an address
// space of its own, and the members of one host group must share theirs.
func (p *planner) checkIOMMU() {
	g := p.guest
	if !g.IOMMU {
		return
	}
	cause, wayOut := fmt.Sprintf("%d vCPUs need a guest IOMMU", g.VCPUs()), "give fewer --vcpus"
	if p.base.IOMMU {
		cause, wayOut = "the base has a guest IOMMU", "remove its <iommu>, or move a card to a slot with a group of its own"
	}
	for i, a := range p.devices {
		for _, b := range p.devices[:i] {
			if topo.SameGroup(a, b) {
				p.Problemf("%s, under which %s and %s cannot share host IOMMU group %d; %s",
					cause, p.name.Full(b.Address), p.name.Full(a.Address), *a.IOMMUGroup, wayOut)
				return
			}
		}
	}
}

func (p *planner) planCPU(addressBits int) {
	g := p.guest
	if !p.platform.Traits().DescribesCPU {
		g.CPU = guest.CPU{Count: g.VCPUs(), HostModel: !g.Emulated}
		return
	}
	g.CPU = guest.CPU{
		Count: g.VCPUs(), HostModel: !g.Emulated, HostCaches: !g.Emulated && cells.FitsHostCaches(p.host, g.Compute), SetsWidth: libvirtForWidth.MetBy(libvirtOf(&p.spec)),
		// QEMU never turns topoext on by itself.
		TopoExt: p.base.CPU.TopoExt || p.host.Processor.Vendor == "AuthenticAMD" && g.Threads > 1 && !g.Emulated,
	}
	if g.CPU.SetsWidth && g.Emulated {
		g.CPU.AddressBits = min(max(40, addressBits), p.platform.Limits().AddressBits)
	}
	p.limitAddressWidth()
}

func (p *planner) planBacking() {
	g := p.guest
	if pageSizeOf(p.host, p.spec.Hugepages) > 0 {
		g.Backing.Memfd = p.usesMemfd()
	}
	// One thread would take minutes to clear a terabyte of hugepages.
	threads := len(g.Housekeeping)
	if pageSizeOf(p.host, p.spec.Hugepages) > 0 && threads > 1 && libvirtForThreads.MetBy(libvirtOf(&p.spec)) {
		g.Backing.Threads = threads
	}
}
