package libvirt

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/unit"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// writeCPU passes the host's CPU through: NCCL judges the links between nodes by its model.
func (d document) writeCPU(g *guest.Layout) {
	d.RemoveAll("vcpus")
	if number(d.Find("vcpu").Value()) != g.CPU.Count {
		d.Find("cputune").RemoveAll("vcpusched", "cachetune", "memorytune", "energytune")
	}
	replace(d.node, xmltree.Newf(`<vcpu placement="static">%d</vcpu>`, g.CPU.Count))
	cpu, mode := ensure(d.node, "cpu"), "host-passthrough"
	if g.Emulated {
		mode = "maximum"
	}
	cpu.SetAttr("mode", mode)
	cpu.SetAttr("check", "none")
	cpu.SetAttr("match", "")
	cpu.RemoveAll("model", "vendor", "cache", "maxphysaddr")
	replace(cpu, xmltree.Newf(`<topology sockets="%d" cores="%d" threads="%d"/>`, g.Sockets, g.Cores, g.Threads))
	if g.CPU.HostCaches {
		add(cpu, xmltree.Newf(`<cache mode="passthrough"/>`))
	}
	switch {
	case g.CPU.AddressBits > 0:
		add(cpu, xmltree.Newf(`<maxphysaddr mode="emulate" bits="%d"/>`, g.CPU.AddressBits))
	case g.CPU.AddressLimit > 0:
		add(cpu, xmltree.Newf(`<maxphysaddr mode="passthrough" limit="%d"/>`, g.CPU.AddressLimit))
	case g.CPU.SetsWidth:
		add(cpu, xmltree.Newf(`<maxphysaddr mode="passthrough"/>`))
	}
	if g.CPU.TopoExt {
		withAttr(cpu.All("feature"), "name", "topoext").Remove()
		add(cpu, xmltree.Newf(`<feature policy="require" name="topoext"/>`))
	}
}

func (d document) writePins(g *guest.Layout) {
	tune := ensure(d.node, "cputune")
	tune.RemoveAll("vcpupin", "emulatorpin", "iothreadpin")
	for _, vcpu := range slices.Sorted(maps.Keys(g.Pins)) {
		add(tune, xmltree.Newf(`<vcpupin vcpu="%d" cpuset="%s"/>`, vcpu, idset.Format(g.Pins[vcpu])))
	}
	if own := idset.Format(g.Housekeeping); own != "" {
		add(tune, xmltree.Newf(`<emulatorpin cpuset="%s"/>`, own))
		for _, id := range d.ioThreads() {
			add(tune, xmltree.Newf(`<iothreadpin iothread="%d" cpuset="%s"/>`, id, own))
		}
	}
	removeIfEmpty(tune)
}

// ioThreads lists the domain's I/O threads: those it names, then the lowest free ids.
func (d document) ioThreads() []int {
	var ids []int
	for _, thread := range d.All("iothreadids", "iothread") {
		ids = append(ids, number(thread.Attr("id")))
	}
	for id, count := 1, min(number(d.Find("iothreads").Value()), 1024); len(ids) < count; id++ {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// writeIOMMU remaps interrupts where the vCPUs need that. Intel's model serves on AMD hosts too.
func (d document) writeIOMMU(g *guest.Layout) {
	if !plan.PlatformOf(g).NeedsIOMMU(g.Topology) {
		return
	}
	ensure(d.node, "features", "ioapic").SetAttr("driver", "qemu")
	// QEMU refuses VFIO devices without the caching mode, even where nothing is translated.
	const driver = `<driver intremap="on" caching_mode="on" eim="on" iotlb="on" aw_bits="48"/>`
	iommu := replace(d.devices(), xmltree.Newf(`<iommu model="intel">`+driver+`</iommu>`))
	if g.NoDMATranslation {
		iommu.Find("driver").SetAttr("iotlb", "")
		iommu.Find("driver").SetAttr("dma_translation", "off")
		return
	}
	// With ATS, vhost can cache the translations of virtio disks and interfaces.
	for _, device := range d.devices().Children {
		isVirtioDisk := device.Name == "disk" && device.Find("target").Attr("bus") == "virtio"
		isVirtioNIC := device.Name == "interface" && device.Find("model").Attr("type") == "virtio"
		if isVirtioDisk || isVirtioNIC {
			ensure(device, "driver").SetAttr("iommu", "on")
			ensure(device, "driver").SetAttr("ats", "on")
		}
	}
}

func newPage(size hostscan.Size) *node {
	amount, name := unit.Format(size)
	return xmltree.Newf(`<page size="%s" unit="%s"/>`, amount, name)
}

func (d document) writeCells(g *guest.Layout) {
	amount, unitName := unit.Format(g.Memory())
	memory := ensure(d.node, "memory")
	memory.SetAttr("unit", unitName)
	memory.SetText(amount)
	d.RemoveAll("currentMemory")
	d.fitMemoryDevices(g)

	// virtiofs and vhost-user need shared memory, which a base may ask for cell by cell.
	access := withAttr(d.All("cpu", "numa", "cell"), "memAccess", "shared").Attr("memAccess")
	discard := withAttr(d.All("cpu", "numa", "cell"), "discard", "yes").Attr("discard")
	numa, tune := replace(d.Find("cpu"), xmltree.Newf("<numa/>")), replace(d.node, xmltree.Newf("<numatune/>"))
	for _, cell := range slices.Concat(g.Cells, g.InitiatorCells) {
		amount, unitName := unit.Format(cell.Memory)
		element := numa.Append(xmltree.Newf(`<cell id="%d"/>`, cell.ID))
		element.SetAttr("cpus", idset.Format(cell.VCPUs))
		element.SetAttr("memory", amount)
		element.SetAttr("unit", unitName)
		if cell.Memory > 0 {
			element.SetAttr("memAccess", access)
			element.SetAttr("discard", discard)
		}
		for to, distance := range cell.Distances {
			ensure(element, "distances").Append(xmltree.Newf(`<sibling id="%d" value="%d"/>`, to, distance))
		}
		if cell.Nodes != nil {
			const memnode = `<memnode cellid="%d" mode="strict" nodeset="%s"/>`
			tune.Append(xmltree.Newf(memnode, cell.ID, idset.Format(cell.Nodes)))
		}
	}
	if nodes := g.HostNodes(); nodes != nil {
		tune.Insert(0, xmltree.Newf(`<memory mode="strict" nodeset="%s"/>`, idset.Format(nodes)))
	}
	removeIfEmpty(tune)
}

func (d document) writeBacking(g *guest.Layout) {
	backing := ensure(d.node, "memoryBacking")
	backing.RemoveAll("hugepages")
	if size := g.Cells[0].PageSize; size > 0 {
		ensure(backing, "hugepages").Append(newPage(size))
		if g.Backing.Memfd {
			ensure(backing, "source").SetAttr("type", "memfd")
		} else if backing.Find("source").Attr("type") != "file" {
			backing.RemoveAll("source")
		}
		withAttr(backing.All("allocation"), "mode", "ondemand").Remove()
		if g.Backing.Threads > 0 {
			replace(backing, xmltree.Newf(`<allocation mode="immediate" threads="%d"/>`, g.Backing.Threads))
		}
	}
	if g.Backing.Locked {
		ensure(backing, "locked")
	}
	removeIfEmpty(backing)
}

// fitMemoryDevices makes room beside the new cells for the memory devices that
// makeFit left, such as NVDIMMs, which hold data.
func (d document) fitMemoryDevices(g *guest.Layout) {
	if d.Find("devices", "memory") == nil {
		d.RemoveAll("maxMemory")
		return
	}
	total := g.Memory()
	for _, target := range d.All("devices", "memory", "target") {
		total += sizeIn(target.Find("size"))
		if cell := target.Find("node"); number(cell.Value()) >= len(g.Cells) {
			cell.SetText("0")
		}
	}
	if limit := d.Find("maxMemory"); limit != nil && sizeIn(limit) < total {
		limit.SetAttr("unit", "KiB")
		limit.SetText(fmt.Sprint(uint64(total / hostscan.KiB)))
	}
}

// isDIMM reports whether a device is ordinary memory, which a plan moves into the cells.
func isDIMM(device *node) bool {
	return device.Name == "memory" && (device.Attr("model") == "dimm" || device.Attr("model") == "virtio-mem")
}

// spellOutPageSize states the size of a base's default hugepages, so that the plan can keep it.
func (d document) spellOutPageSize(h *hostscan.Host, log *remark.Log) {
	hugepages := d.Find("memoryBacking", "hugepages")
	switch {
	case hugepages == nil || hugepages.Find("page") != nil:
	case h.DefaultHugepageSize == 0:
		log.Notef("--base: it asks for the host's default hugepages, whose size the source does not give: " +
			"assuming 2 MiB; --hugepages overrides that")
	default:
		hugepages.Append(newPage(h.DefaultHugepageSize))
	}
}
