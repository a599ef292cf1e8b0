package plan

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// inheritSizes keeps the base's nodes, vCPUs and memory, as far as the host has
// room. A planned guest that gets other devices keeps only what was asked for.
func (p *planner) inheritSizes() {
	if p.spec.Base == nil {
		return
	}
	old := Intent{VCPUs: p.base.CPU.Count, Memory: p.base.Memory(), Nodes: cells.Nodes(idset.Format(p.base.HostNodes()))}
	var recorded Intent
	if record := p.base.Record; record != nil {
		recorded = record.Intent
		if !slices.Equal(p.base.Addresses(), topo.Addresses(p.devices)) {
			old = recorded
		}
	}
	given, mostKept := p.intent, -1
	for _, nodes := range p.nodeChoices(recorded.Nodes, old.Nodes) {
		sizes, kept := given, 0
		sizes.Nodes = nodes
		if _, fits := p.try(sizes); !fits {
			continue
		}
		if given.VCPUs == 0 && old.VCPUs > 0 && p.keepVCPUs(&sizes, old.VCPUs, recorded.VCPUs) {
			kept++
		}
		if given.Memory == 0 && old.Memory > 0 && p.keepMemory(&sizes, old.Memory, recorded.Memory) {
			kept++
		}
		if kept > mostKept {
			p.intent, mostKept = sizes, kept
		}
	}
	p.spec.Nodes, p.spec.VCPUs, p.spec.Memory = p.intent.Nodes, p.intent.VCPUs, p.intent.Memory
	if given.Nodes == "" && (p.base.Record == nil || p.intent.Nodes != recorded.Nodes) {
		p.noteFarCells()
	}
}

// try lays out cells without a word. The neighbours' pins do not count: if they leave no room, planning says so.
func (p *planner) try(sizes Intent) (layout cells.Layout, fits bool) {
	log := &remark.Log{Tolerates: func(p remark.Problem) bool { return p.Kind == remark.UnknownSize }}
	layout = p.layOut(sizes, nil, log)
	return layout, log.Err() == nil
}

// keepVCPUs asks for the old number of vCPUs, and reports whether that fits. It gives up a
// tenth of them before it gives up: a hand-written guest often has the cores that the host keeps.
func (p *planner) keepVCPUs(sizes *Intent, old, recorded int) bool {
	asked := *sizes
	asked.VCPUs = recorded
	layout, fits := p.try(asked)
	if fits && layout.VCPUs() == old && (recorded > 0 || layout.Pins != nil) {
		*sizes = asked
		return true
	}
	layout, _ = p.try(*sizes)
	step := len(layout.Cells) * max(1, layout.Threads)
	asked.VCPUs = max(step, old/step*step)
	for tries := 0; tries <= min(old/10/step, 64); tries++ {
		if _, fits := p.try(asked); fits {
			*sizes = asked
			return true
		}
		asked.VCPUs -= step
	}
	return false
}

// keepMemory asks for the old size, in whole pages, and reports whether that fits.
func (p *planner) keepMemory(sizes *Intent, old, recorded hostscan.Size) bool {
	layout, _ := p.try(*sizes)
	page := max(sizes.Hugepages.size(), 2*hostscan.MiB)
	least := page * hostscan.Size(len(layout.Cells))
	if recorded == 0 && old == layout.Memory() && old > least {
		return true // it is the default
	}
	asked := *sizes
	asked.Memory = max(least, (old+page-1)/page*page)
	_, fits := p.try(asked)
	if fits {
		*sizes = asked
	}
	return fits
}

// nodeChoices lists what to try for --nodes, best first: the base's own nodes, under
// the name that they were asked for, and then ever more room around the devices.
func (p *planner) nodeChoices(recorded, own cells.Nodes) []cells.Nodes {
	if p.intent.Nodes != "" {
		return []cells.Nodes{p.intent.Nodes}
	}
	wider := []cells.Nodes{cells.GPUNodes, cells.SocketNodes, cells.DefaultNodes}
	layout, _ := p.try(Intent{Nodes: recorded})
	switch sameNodes := cells.Nodes(idset.Format(layout.HostNodes())) == own; {
	case p.base.Record != nil && (sameNodes || own == recorded || own == ""):
		return append([]cells.Nodes{recorded}, wider...)
	case own != "":
		return append([]cells.Nodes{own}, wider...)
	}
	return wider
}

// noteFarCells warns where a guest spreads to nodes that its base did not have, and that hold none of its devices.
func (p *planner) noteFarCells() {
	layout, _ := p.try(p.intent)
	near, _ := p.try(Intent{Nodes: cells.GPUNodes})
	far := slices.DeleteFunc(layout.HostNodes(), func(node hostscan.NodeID) bool {
		return slices.Contains(near.HostNodes(), node) || slices.Contains(p.base.HostNodes(), node)
	})
	if len(far) > 0 {
		p.Notef("--base: %d of %d vCPUs now lie away from the GPUs, on host %s, since the GPUs' own %s cannot hold the guest; "+
			"--nodes gpus keeps it there, with fewer --vcpus or less --memory",
			layout.VCPUs()/len(layout.Cells)*len(far), layout.VCPUs(), topo.NodeList(far), topo.NodeList(near.HostNodes()))
	}
}
