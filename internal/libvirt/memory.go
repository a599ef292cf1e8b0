package libvirt

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// amount gives a size in the largest of libvirt's units that holds it whole.
func amount(size hostscan.Size) (value uint64, unit string) {
	if size%hostscan.GiB == 0 {
		return uint64(size / hostscan.GiB), "GiB"
	}
	return uint64(size / hostscan.MiB), "MiB"
}

func (d document) writeCells(g *plan.Guest) {
	value, unit := amount(g.Memory())
	replace(d.node, xmltree.Newf(`<memory unit="%s">%d</memory>`, unit, value))
	d.RemoveAll("currentMemory")

	// virtiofs and vhost-user need shared memory, which a base may ask for cell by cell.
	access := withAttr(d.All("cpu", "numa", "cell"), "memAccess", "shared").Attr("memAccess")
	numa, tune := replace(d.Find("cpu"), xmltree.Newf("<numa/>")), replace(d.node, xmltree.Newf("<numatune/>"))
	var nodes []hostscan.NodeID
	for _, cell := range g.Cells {
		value, unit := amount(cell.Memory)
		element := numa.Append(xmltree.Newf(`<cell id="%d" cpus="%s" memory="%d" unit="%s"/>`, cell.ID, idset.Format(cell.VCPUs), value, unit))
		element.SetAttr("memAccess", access)
		for to, distance := range cell.Distances {
			ensure(element, "distances").Append(xmltree.Newf(`<sibling id="%d" value="%d"/>`, to, distance))
		}
		if cell.Nodes != nil {
			nodes = append(nodes, cell.Nodes...)
			tune.Append(xmltree.Newf(`<memnode cellid="%d" mode="strict" nodeset="%s"/>`, cell.ID, idset.Format(cell.Nodes)))
		}
	}
	if nodes != nil {
		tune.Insert(0, xmltree.Newf(`<memory mode="strict" nodeset="%s"/>`, idset.Format(nodes)))
	}
	removeIfEmpty(tune)
}

func (d document) writeBacking(g *plan.Guest, log *remark.Log) {
	backing := ensure(d.node, "memoryBacking")
	backing.RemoveAll("hugepages")
	if size := g.Cells[0].PageSize; size > 0 {
		value, unit := amount(size)
		add(backing, xmltree.Newf(`<hugepages><page size="%d" unit="%s"/></hugepages>`, value, unit))
		if source := backing.Find("source"); source.Attr("type") == "anonymous" {
			source.Remove()
			log.Notef("--base: the anonymous memory source is dropped: it rules out hugepages")
		}
		if allocation := backing.Find("allocation"); allocation.Attr("mode") == "ondemand" {
			allocation.Remove()
			log.Notef("--base: allocation on demand is dropped: it rules out hugepages")
		}
		if g.Backing.Threads > 0 {
			replace(backing, xmltree.Newf(`<allocation mode="immediate" threads="%d"/>`, g.Backing.Threads))
		}
	}
	if g.Backing.Locked {
		ensure(backing, "locked")
	}
	removeIfEmpty(backing)
}
