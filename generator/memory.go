package generator

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
)

// amount gives a size in the largest of libvirt's units that holds it whole.
func amount(size hostscan.Size) (uint, string) {
	if size%hostscan.GiB == 0 {
		return uint(size / hostscan.GiB), "GiB"
	}
	return uint(size / hostscan.MiB), "MiB"
}

func (p *planner) applyMemory() {
	dom, total := p.dom, p.cells.Memory()
	if dom.Memory != nil && p.spec.Memory == 0 {
		if old := domainxml.Size(uint64(dom.Memory.Value), dom.Memory.Unit); old != total {
			p.note("--base: %s of memory become %s; --memory sets the size", old, total)
		}
	}
	value, unit := amount(total)
	dom.Memory, dom.CurrentMemory = &libvirtxml.DomainMemory{Value: value, Unit: unit}, nil
	p.applyCells()
	p.applyBacking()
}

func (p *planner) applyCells() {
	dom := p.dom
	// virtiofs and vhost-user need shared memory, which a base may ask for cell by cell.
	access := ""
	if old := dom.CPU.Numa; old != nil && slices.ContainsFunc(old.Cell, func(c libvirtxml.DomainCell) bool { return c.MemAccess == "shared" }) {
		access = "shared"
	}
	dom.CPU.Numa = &libvirtxml.DomainNuma{}
	tune := &libvirtxml.DomainNUMATune{}
	var nodes []hostscan.NodeID
	for _, cell := range p.cells.Cells {
		element := libvirtxml.DomainCell{ID: new(uint(cell.ID)), CPUs: idset.Format(cell.VCPUs), MemAccess: access}
		element.Memory, element.Unit = amount(cell.Memory)
		for to, distance := range cell.Distances {
			element.Distances = cmp.Or(element.Distances, &libvirtxml.DomainCellDistances{})
			element.Distances.Siblings = append(element.Distances.Siblings, libvirtxml.DomainCellSibling{ID: uint(to), Value: uint(distance)})
		}
		dom.CPU.Numa.Cell = append(dom.CPU.Numa.Cell, element)
		if cell.Node != nil {
			nodes = append(nodes, *cell.Node)
			tune.MemNodes = append(tune.MemNodes, libvirtxml.DomainNUMATuneMemNode{
				CellID: uint(cell.ID), Mode: "strict", Nodeset: idset.Format(nodes[len(nodes)-1:]),
			})
		}
	}
	if len(nodes) > 0 {
		tune.Memory = &libvirtxml.DomainNUMATuneMemory{Mode: "strict", Nodeset: idset.Format(nodes)}
		dom.NUMATune = tune
	}
}

func (p *planner) applyBacking() {
	backing := cmp.Or(p.dom.MemoryBacking, &libvirtxml.DomainMemoryBacking{})
	backing.MemoryHugePages = nil
	if size := p.spec.Hugepages.size(); size > 0 {
		value, unit := amount(size)
		backing.MemoryHugePages = &libvirtxml.DomainMemoryHugepages{Hugepages: []libvirtxml.DomainMemoryHugepage{{Size: value, Unit: unit}}}
		if backing.MemorySource != nil && backing.MemorySource.Type == "anonymous" {
			backing.MemorySource = nil
			p.note("--base: the anonymous memory source is dropped: it rules out hugepages")
		}
		if backing.MemoryAllocation != nil && backing.MemoryAllocation.Mode == "ondemand" {
			backing.MemoryAllocation = nil
			p.note("--base: allocation on demand is dropped: it rules out hugepages")
		}
		// One thread would take minutes to clear a terabyte.
		if threads := len(p.cells.Housekeeping); threads > 1 && p.libvirt.AtLeast(8, 2) {
			backing.MemoryAllocation = &libvirtxml.DomainMemoryAllocation{Mode: "immediate", Threads: uint(threads)}
		}
	}
	if p.dom.MemoryBacking = backing; *backing == (libvirtxml.DomainMemoryBacking{}) {
		p.dom.MemoryBacking = nil
	}
}
