package libvirt

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// Domain is a guest with its XML.
type Domain struct {
	*plan.Guest
	XML   []byte
	Notes []string // the planner's
}

// Generate plans a guest on h, and writes it into the spec's base or into the
// built-in domain. The error has every problem, but for those that tolerates accepts.
func Generate(h *hostscan.Host, spec plan.Spec, tolerates func(remark.Problem) bool) (*Domain, error) {
	log := &remark.Log{Tolerates: tolerates}
	spec.Check(log)
	if !plan.CheckHost(h, log) {
		return nil, log.Err()
	}
	d := openBase(&spec, log)
	if !d.followMoves(h, spec, log) {
		return nil, log.Err()
	}
	if !d.isQ35() {
		d.convertToQ35(log)
	}
	if !spec.PCIOnly {
		d.spellOutMemory(h, log)
	}
	d.addExtras(spec, log)
	before, _ := d.guest() // whatever is damaged in the old topology is about to be replaced
	changes := d.watch()

	d.makeFit(spec)
	g := plan.New(h, spec, plan.Base{Guest: before, Bus0: d.stripControllers(log)}, log)
	if g == nil {
		return nil, log.Err()
	}
	if !spec.PCIOnly {
		d.writeCPUAndMemory(g)
	}
	d.write(g, log)
	if spec.Base != nil {
		for _, change := range slices.Concat(plan.Changes(h, before, g), changes()) {
			log.Notef("--base: %s", change)
		}
	}
	return &Domain{Guest: g, XML: []byte(d.String()), Notes: log.Notes}, nil
}

func (d document) writeCPUAndMemory(g *plan.Guest) {
	d.writeCPU(g)
	d.writePins(g)
	d.writeCells(g)
	d.writeBacking(g)
	if g.Platform().NeedsIOMMU(g.Topology) {
		d.writeIOMMU()
	}
}

// write puts the rest of g into a document whose controllers have been stripped.
func (d document) write(g *plan.Guest, log *remark.Log) {
	ensure(d.node, "name").SetText(g.Name)
	d.Find("os", "type").SetAttr("machine", g.Machine)
	if g.Emulated {
		d.SetAttr("type", "qemu")
	}
	d.writeWindow(g.Window)
	d.writePCI(g)
	d.dropStaleOverrides(log)
	d.carry(nccl.DefaultTopologyPath, g.NCCLFile)
	d.carry(guestenv.Path, g.EnvFile)
	d.writeRecord(g)
}
