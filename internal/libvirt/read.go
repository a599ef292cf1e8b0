package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// Read returns the guest that a domain's UTF-8 text describes. With an error it
// still returns what it could read, which for text that is no domain is nothing.
func Read[Text string | ~[]byte](text Text) (*guest.Layout, error) {
	d, err := Parse(text)
	return d.Layout, err
}

// Parse reads a domain's UTF-8 text. With an error it still returns what it could read,
// which for text that is no domain is an empty Layout.
func Parse[Text string | ~[]byte](text Text) (*Domain, error) {
	d := &Domain{Layout: &guest.Layout{}, XML: []byte(text)}
	var err error
	if d.doc, err = parse(d.XML); err == nil {
		d.Layout, err = d.doc.guest()
	}
	return d, err
}

// Passed lists the host functions that a domain passes through, even if the rest of it is damaged.
func Passed(text string) []hostscan.Address {
	g, _ := Read(text)
	return g.Addresses()
}

func (d document) guest() (*guest.Layout, error) {
	osType := d.Find("os", "type")
	g := &guest.Layout{
		Name: d.Find("name").Value(), Arch: d.arch(), Machine: osType.Attr("machine"), Emulated: d.Attr("type") == "qemu",
		UEFI:      d.Find("os").Attr("firmware") == "efi" || d.Find("os", "loader").Attr("type") == "pflash",
		GIC:       number(d.Find("features", "gic").Attr("version")),
		Overrides: d.Find(qemu+"override") != nil,
		NCCLFile:  d.carried(nccl.DefaultTopologyPath), EnvFile: d.carried(guestenv.Path),
	}
	for _, device := range d.devicesWhere(isDIMM) {
		g.DIMMs += sizeIn(cmp.Or(device.Find("target", "requested"), device.Find("target", "size")))
	}
	for _, iommu := range d.devicesWhere(isMachineIOMMU) {
		g.IOMMU, g.NoDMATranslation = true, iommu.Find("driver").Attr("dma_translation") == "off"
	}
	d.readWindow(g)
	pciErr := d.readPCI(g)
	dom, err := d.typed()
	if err != nil {
		return g, err
	}
	readCPU(dom, g)
	var recordErr error
	g.Record, recordErr = d.record()
	return g, errors.Join(pciErr, readCells(dom, g), recordErr)
}

// arch is the architecture that the domain names, or that its machine type implies.
func (d document) arch() string {
	osType := d.Find("os", "type")
	return cmp.Or(osType.Attr("arch"), platform.ArchOf(osType.Attr("machine")))
}

// typed decodes the domain's values, and so finds any that are malformed.
func (d document) typed() (*libvirtxml.Domain, error) {
	var dom libvirtxml.Domain
	if err := input.XMLDecoder([]byte(d.String())).Decode(&dom); err != nil {
		return nil, notADomain(err)
	}
	return &dom, nil
}

func readCPU(dom *libvirtxml.Domain, g *guest.Layout) {
	if dom.VCPU != nil {
		g.CPU.Count = int(dom.VCPU.Value)
	}
	cpu := cmp.Or(dom.CPU, &libvirtxml.DomainCPU{})
	if t := cpu.Topology; t != nil {
		g.Topology = guest.Topology{Sockets: t.Sockets, Cores: t.Cores * max(1, t.Dies) * max(1, t.Clusters), Threads: t.Threads}
	}
	if width := cpu.MaxPhysAddr; width != nil {
		g.CPU.SetsWidth, g.CPU.AddressBits, g.CPU.AddressLimit = true, int(width.Bits), int(width.Limit)
	}
	g.CPU.HostModel, g.NoCells = cpu.Mode == "host-passthrough", cpu.Numa == nil || len(cpu.Numa.Cell) == 0
	g.CPU.HostCaches = cpu.Cache != nil && cpu.Cache.Mode == "passthrough"
	g.CPU.TopoExt = slices.Contains(cpu.Features, libvirtxml.DomainCPUFeature{Policy: "require", Name: "topoext"})

	tune := cmp.Or(dom.CPUTune, &libvirtxml.DomainCPUTune{})
	if len(tune.VCPUPin) > 0 {
		g.Pins = guest.Pins{}
	}
	// A set that cannot be read counts as no pin, of which the checks warn.
	for _, pin := range tune.VCPUPin {
		g.Pins[guest.VCPU(pin.VCPU)], _ = idset.ParseList[hostscan.CPU](pin.CPUSet)
	}
	inheritPins(dom.VCPU, g)
	if tune.EmulatorPin != nil {
		g.Housekeeping, _ = idset.ParseList[hostscan.CPU](tune.EmulatorPin.CPUSet)
	}
	for _, pin := range tune.IOThreadPin {
		cpus, _ := idset.ParseList[hostscan.CPU](pin.CPUSet)
		cpus = slices.DeleteFunc(cpus, func(cpu hostscan.CPU) bool { return slices.Contains(g.Housekeeping, cpu) })
		g.IOThreadCPUs = append(g.IOThreadCPUs, cpus...)
	}
}

// inheritPins follows libvirt: a vCPU without a <vcpupin> runs on the cpuset of <vcpu>, unless numad places it.
func inheritPins(vcpu *libvirtxml.DomainVCPU, g *guest.Layout) {
	if vcpu == nil || vcpu.CPUSet == "" || vcpu.Placement == "auto" {
		return
	}
	const mostVCPUs = 4096
	inherited, _ := idset.ParseList[hostscan.CPU](vcpu.CPUSet)
	pins := guest.Pins{}
	for id := range guest.VCPU(min(vcpu.Value, mostVCPUs)) {
		pins[id] = inherited
	}
	maps.Copy(pins, g.Pins)
	g.Pins = pins
}

func readCells(dom *libvirtxml.Domain, g *guest.Layout) error {
	backing := cmp.Or(dom.MemoryBacking, &libvirtxml.DomainMemoryBacking{})
	g.Unconfined = slices.ContainsFunc(dom.SecLabel, func(label libvirtxml.DomainSecLabel) bool {
		return label.Type == "none" && (label.Model == "" || label.Model == "none" || label.Model == "apparmor")
	})
	g.Backing.Memfd = backing.MemorySource != nil && backing.MemorySource.Type == "memfd"
	g.Backing.Locked = backing.MemoryLocked != nil
	if backing.MemoryAllocation != nil {
		g.Backing.Threads = int(backing.MemoryAllocation.Threads)
	}
	elements := cellElements(dom)
	for i, element := range elements {
		cell := guest.Cell{ID: guest.CellID(*cmp.Or(element.ID, new(uint(i)))), Memory: sizeOf(element.Memory, element.Unit)}
		var err error
		if cell.VCPUs, err = idset.ParseList[guest.VCPU](element.CPUs); err != nil {
			return fmt.Errorf("the vCPUs of cell %d: %w", cell.ID, err)
		}
		if cell.PageSize, err = pageSize(backing.MemoryHugePages, cell.ID, plan.PlatformOf(g)); err != nil {
			return fmt.Errorf("<hugepages>: %w", err)
		}
		cell.Distances = distances(element.Distances, len(elements))
		if len(g.Cells) > 0 && cell.Memory == 0 && len(cell.VCPUs) == 0 {
			g.InitiatorCells = append(g.InitiatorCells, guest.Cell{ID: cell.ID, Distances: cell.Distances})
			continue
		}
		cell.Nodes, cell.LooseMode = binding(dom.NUMATune, cell.ID)
		g.Cells = append(g.Cells, cell)
	}
	return nil
}

// cellElements gives a domain without cells the one that its guest sees.
func cellElements(dom *libvirtxml.Domain) []libvirtxml.DomainCell {
	if dom.CPU != nil && dom.CPU.Numa != nil && len(dom.CPU.Numa.Cell) > 0 {
		return dom.CPU.Numa.Cell
	}
	var whole libvirtxml.DomainCell
	if dom.Memory != nil {
		whole.Memory, whole.Unit = dom.Memory.Value, dom.Memory.Unit
	}
	if dom.VCPU != nil && dom.VCPU.Value > 0 {
		whole.CPUs = fmt.Sprintf("0-%d", cmp.Or(dom.VCPU.Current, dom.VCPU.Value)-1)
	}
	return []libvirtxml.DomainCell{whole}
}

// binding follows libvirt: a cell's <memnode> wins over <memory>.
func binding(tune *libvirtxml.DomainNUMATune, cell guest.CellID) (nodes []hostscan.NodeID, looseMode string) {
	if tune == nil {
		return nil, ""
	}
	whole := *cmp.Or(tune.Memory, &libvirtxml.DomainNUMATuneMemory{})
	if whole.Placement == "auto" {
		whole.Nodeset = "" // numad chooses at each start
	}
	set, mode := whole.Nodeset, whole.Mode
	for _, own := range tune.MemNodes {
		if guest.CellID(own.CellID) == cell {
			set, mode = own.Nodeset, own.Mode
		}
	}
	nodes, _ = idset.ParseList[hostscan.NodeID](set) // a set that cannot be read binds nothing
	// The restrictive mode confines threads, not memory. VFIO allocates every page
	// from QEMU's main thread, which only <memory> confines.
	if mode == "" || mode == "strict" || mode == "restrictive" && set == whole.Nodeset {
		return nodes, ""
	}
	return nodes, mode
}

func distances(element *libvirtxml.DomainCellDistances, cellCount int) []int {
	if element == nil || len(element.Siblings) != cellCount {
		return nil
	}
	row := make([]int, cellCount)
	for _, sibling := range element.Siblings {
		if sibling.ID >= uint(cellCount) {
			return nil
		}
		row[sibling.ID] = int(sibling.Value)
	}
	return row
}

// pageSize follows libvirt: a <page> that names the cell wins over one that names none.
func pageSize(hugepages *libvirtxml.DomainMemoryHugepages, cell guest.CellID, p platform.Platform) (hostscan.Size, error) {
	if hugepages == nil {
		return 0, nil
	}
	if len(hugepages.Hugepages) == 0 {
		return p.Limits().DefaultHugepage, nil
	}
	var size hostscan.Size
	for _, page := range hugepages.Hugepages {
		named, err := idset.ParseList[guest.CellID](page.Nodeset)
		if err != nil {
			return 0, err
		}
		if slices.Contains(named, cell) || len(named) == 0 && size == 0 {
			size = sizeOf(page.Size, page.Unit)
		}
	}
	if size <= 4*hostscan.KiB {
		return 0, nil
	}
	return size, nil
}
