package libvirt

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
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
