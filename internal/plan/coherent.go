package plan

import (
	"math/bits"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// This file has what a guest needs for a GPU that shares its memory with the CPU, as on a Grace host.

// CoherentGPUsBelowSwitches returns the coherent GPUs among devices that lie below a switch on h.
// A guest has them on root ports, so its tree does not show what else is on that switch.
func CoherentGPUsBelowSwitches(h *hostscan.Host, devices []hostscan.Device) []hostscan.Device {
	return list.Filter(devices, func(d hostscan.Device) bool {
		return topo.IsCoherentGPU(d) && len(h.Switches(d.Address)) > 0
	})
}

// planSMMUs decides on the guest's SMMUs, and gives the coherent GPUs their cells. It returns the cells' ids by GPU.
func (p *planner) planSMMUs() map[hostscan.Address][]guest.CellID {
	g := p.guest
	p.smmu = p.platform.SMMU(p.devices, g.Emulated)
	if p.smmu == nil {
		return nil
	}
	g.IOMMU, g.NoDMATranslation = false, false // one for the whole machine cannot stay beside those of the expanders
	p.keepOffGPUMemory()
	if unknown := list.Filter(p.devices, func(d hostscan.Device) bool { return d.SMMU == "" }); len(unknown) > 0 {
		p.Notef("the source does not name the SMMU of %s: assuming one for each root bus",
			p.name.ShortList(topo.Addresses(unknown)))
	}
	if !p.smmu.Accelerated {
		p.Notef("without KVM the guest's SMMUs are not accelerated, and no real GPU works below one")
	}
	gpus := list.Filter(p.devices, topo.IsCoherentGPU)
	if p.spec.PCIOnly {
		return p.keepInitiators(gpus)
	}
	initiators := map[hostscan.Address][]guest.CellID{}
	g.InitiatorCells = cells.AddInitiators(p.host, g.Compute, gpus, p.Log)
	for i, cell := range g.InitiatorCells {
		gpu := gpus[i/cells.InitiatorsPerGPU].Address
		initiators[gpu] = append(initiators[gpu], cell.ID)
	}
	if nodes := len(g.Cells) + len(g.InitiatorCells); nodes > 16 {
		p.Notef("the guest has %d NUMA nodes, so its kernel needs a CONFIG_NODES_SHIFT of %d or more; "+
			"Debian's arm64 kernel has 4, which allows 16", nodes, bits.Len(uint(nodes-1)))
	}
	return initiators
}

// keepInitiators leaves each of the base's empty cells to the first device that names it. Each GPU must get enough.
func (p *planner) keepInitiators(gpus []hostscan.Device) map[hostscan.Address][]guest.CellID {
	initiators := map[hostscan.Address][]guest.CellID{}
	for _, cell := range p.base.InitiatorCells {
		if owner := initiatorOf(p.base.Layout, cell.ID); owner != nil {
			initiators[owner.Host] = append(initiators[owner.Host], cell.ID)
		}
	}
	lacking := list.Filter(gpus, func(d hostscan.Device) bool {
		return len(initiators[d.Address]) < cells.InitiatorsPerGPU
	})
	if len(lacking) > 0 {
		p.BadSettingf("pci-only", "--pci-only keeps the base's cells, and it lacks the %d empty ones that each of %s "+
			"needs to itself; leave out --pci-only", cells.InitiatorsPerGPU, p.name.ShortList(topo.Addresses(lacking)))
	}
	return initiators
}

// initiatorOf returns the first device that names a cell, or nil. A hand-written domain may give one to several.
func initiatorOf(g *guest.Layout, cell guest.CellID) *guest.Device {
	for i, d := range g.Devices {
		if slices.Contains(d.Initiators, cell) {
			return &g.Devices[i]
		}
	}
	return nil
}

// keepOffGPUMemory refuses guest RAM that the host's kernel could put on a GPU, whose memory is a NUMA node.
func (p *planner) keepOffGPUMemory() {
	hasNoCPUs := func(id hostscan.NodeID) bool {
		node := p.host.Node(id)
		return node != nil && len(node.Cores) == 0 && topo.CoresKnown(p.host)
	}
	mayStray := func(c guest.Cell) bool {
		return c.Nodes == nil || c.LooseMode != "" || slices.ContainsFunc(c.Nodes, hasNoCPUs)
	}
	switch {
	case !slices.ContainsFunc(p.guest.Cells, mayStray):
	case p.spec.PCIOnly:
		p.BadSettingf("pci-only", "--pci-only keeps the base's memory, which is not bound to the CPUs' nodes "+
			"and so may lie on a GPU's own; leave out --pci-only")
	default:
		p.Unsupportedf("", "the source does not give the host's NUMA nodes, so the guest's memory cannot be kept "+
			"off the GPUs' own; plan on the host, or from its 'vmtopo scan --format json'")
	}
}
