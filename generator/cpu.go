package generator

import (
	"cmp"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan/mmio"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) applyCPUs() {
	dom := p.dom
	if old := dom.VCPU; old != nil && int(old.Value) != p.cells.VCPUs() && p.spec.VCPUs == 0 {
		p.note("--base: %d vCPUs become %d; --vcpus %[1]d keeps the number", old.Value, p.cells.VCPUs())
	}
	dom.VCPU = &libvirtxml.DomainVCPU{Placement: "static", Value: uint(p.cells.VCPUs())}
	p.applyCPUModel()
	p.applyPins()
	if p.cells.NeedsIOMMU() {
		p.addGuestIOMMU()
	}
}

// applyCPUModel passes the host's CPU through: NCCL judges the links between
// nodes by its model.
func (p *planner) applyCPUModel() {
	old := cmp.Or(p.dom.CPU, &libvirtxml.DomainCPU{})
	cpu := &libvirtxml.DomainCPU{
		Mode: "host-passthrough", Check: "none", Features: old.Features, Numa: old.Numa,
		Topology: &libvirtxml.DomainCPUTopology{Sockets: p.cells.Sockets, Cores: p.cells.Cores, Threads: p.cells.Threads},
	}
	p.dom.CPU = cpu
	width := &libvirtxml.DomainCPUMaxPhysAddr{Mode: "passthrough"}
	if p.dom.Type == "qemu" {
		cpu.Mode = "maximum"
		width = &libvirtxml.DomainCPUMaxPhysAddr{Mode: "emulate", Bits: uint(min(max(40, p.window.AddressBits), mmio.AssumedAddressBits))}
	} else {
		cpu.Cache = &libvirtxml.DomainCPUCache{Mode: "passthrough"}
	}
	if p.libvirt.AtLeast(8, 7) {
		cpu.MaxPhysAddr = width
	}
	if (old.Mode != "" || old.Model != nil) && old.Mode != cpu.Mode {
		p.note("--base: the CPU mode %s becomes %s", cmp.Or(old.Mode, "custom"), cpu.Mode)
	}
	// QEMU never turns topoext on by itself, and without it an AMD guest sees no siblings.
	if p.host.Processor.Vendor == "AuthenticAMD" && p.cells.Threads > 1 && p.dom.Type == "kvm" {
		cpu.Features = slices.DeleteFunc(cpu.Features, func(f libvirtxml.DomainCPUFeature) bool { return f.Name == "topoext" })
		cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature{Policy: "require", Name: "topoext"})
	}
}

func (p *planner) applyPins() {
	dom := p.dom
	if p.cells.Cells[0].Pins == nil {
		return
	}
	dom.CPUTune = cmp.Or(dom.CPUTune, &libvirtxml.DomainCPUTune{})
	tune := dom.CPUTune
	for _, cell := range p.cells.Cells {
		for i, vcpu := range cell.VCPUs {
			tune.VCPUPin = append(tune.VCPUPin, libvirtxml.DomainCPUTuneVCPUPin{VCPU: uint(vcpu), CPUSet: idset.Format(cell.Pins[i : i+1])})
		}
	}
	if len(p.cells.Housekeeping) == 0 {
		return
	}
	// A core on every node also lets QEMU fill each cell's memory from nearby.
	own := idset.Format(p.cells.Housekeeping)
	tune.EmulatorPin = &libvirtxml.DomainCPUTuneEmulatorPin{CPUSet: own}
	for _, id := range p.ioThreads() {
		tune.IOThreadPin = append(tune.IOThreadPin, libvirtxml.DomainCPUTuneIOThreadPin{IOThread: id, CPUSet: own})
	}
}

// ioThreads lists the domain's I/O threads: those it names, then the lowest free ids.
func (p *planner) ioThreads() []uint {
	var ids []uint
	if p.dom.IOThreadIDs != nil {
		for _, thread := range p.dom.IOThreadIDs.IOThreads {
			ids = append(ids, thread.ID)
		}
	}
	for id := uint(1); len(ids) < int(min(p.dom.IOThreads, 1024)); id++ {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// checkGuestIOMMU refuses what QEMU would: a guest IOMMU gives each function an
// address space, and the members of one host group must share theirs.
func (p *planner) checkGuestIOMMU() {
	if p.cells.VCPUs() == 0 || !p.cells.NeedsIOMMU() {
		return
	}
	for i, a := range p.devices {
		for _, b := range p.devices[:i] {
			if topo.SameGroup(a, b) {
				p.problem("%d vCPUs need a guest IOMMU, under which %s and %s cannot share host IOMMU group %d; leave out --vcpus",
					p.cells.VCPUs(), p.name.Full(b.Address), p.name.Full(a.Address), *a.IOMMUGroup)
				return
			}
		}
	}
}

// addGuestIOMMU gives the guest the interrupt remapping that APIC ids from 255
// need. Intel's model serves on AMD hosts too.
func (p *planner) addGuestIOMMU() {
	dom := p.dom
	dom.Features = cmp.Or(dom.Features, &libvirtxml.DomainFeatureList{})
	dom.Features.IOAPIC = &libvirtxml.DomainFeatureIOAPIC{Driver: "qemu"}
	dom.Devices.IOMMUs = nil
	dom.Devices.IOMMU = &libvirtxml.DomainIOMMU{Model: "intel", Driver: &libvirtxml.DomainIOMMUDriver{
		IntRemap: "on", EIM: "on", CachingMode: "on", AWBits: 48, IOTLB: "on",
	}}
	p.enableVirtioATS()
	p.note("%d vCPUs need a guest IOMMU, which is added; boot the guest with iommu=pt, or every DMA mapping traps to QEMU", p.cells.VCPUs())
	// Under a guest IOMMU each device locks all memory anew. libvirt allows for that from 8.7.
	if !p.libvirt.AtLeast(8, 7) {
		dom.MemoryBacking = cmp.Or(dom.MemoryBacking, &libvirtxml.DomainMemoryBacking{})
		dom.MemoryBacking.MemoryLocked = &libvirtxml.DomainMemoryLocked{}
	}
}
