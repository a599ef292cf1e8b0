package libvirt

import (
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
	d, before := openBase(spec, log)
	d.addExtras(spec, log)
	g := plan.New(h, spec, plan.Base{Guest: before, Bus0: d.strip(log)}, log)
	if g == nil {
		return nil, log.Err()
	}
	d.write(g, log)
	return &Domain{Guest: g, XML: []byte(d.String()), Notes: log.Notes}, nil
}

// write puts g into a document that strip has made ready for it.
func (d document) write(g *plan.Guest, log *remark.Log) {
	ensure(d.node, "name").SetText(g.Name)
	d.Find("os", "type").SetAttr("machine", g.Machine)
	if g.Emulated {
		d.SetAttr("type", "qemu")
	}
	d.writeCPU(g, log)
	d.writePins(g)
	d.writeCells(g)
	d.writeBacking(g, log)
	if g.Platform().NeedsIOMMU(g.Topology) {
		d.writeIOMMU()
	}
	d.writeWindow(g.Window)
	d.writePCI(g)
	d.dropStaleOverrides(log)
	d.carry(nccl.DefaultTopologyPath, g.NCCLFile)
	d.carry(guestenv.Path, g.EnvFile)
	d.writeRecord(g)
}
