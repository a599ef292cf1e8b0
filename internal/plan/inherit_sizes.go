package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// inheritSizes keeps the base's nodes, vCPUs and memory, as far as the host has
// room. A planned guest that gets other devices keeps only what was asked for.
func (p *planner) inheritSizes() {
	if p.spec.Base == nil {
		return
	}
	old := guest.Spec{VCPUs: p.base.CPU.Count, Memory: p.base.Memory() + p.base.DIMMs, Nodes: guest.Nodes(idset.Format(p.base.HostNodes()))}
	var recorded guest.Spec
	if record := p.base.Record; record != nil {
		recorded = record.Intent
		if !slices.Equal(p.base.Addresses(), topo.Addresses(p.devices)) {
			old = recorded
		}
	}
	given, fewestLost := p.intent, math.MaxInt
	var lostVCPUs, lostMemory bool
	for _, nodes := range p.nodeChoices(recorded.Nodes, old.Nodes) {
		sizes := given
		sizes.Nodes = nodes
		if _, fits := p.try(sizes); !fits {
			continue
		}
		noVCPUs := given.VCPUs == 0 && old.VCPUs > 0 && !p.keepVCPUs(&sizes, old.VCPUs, recorded.VCPUs)
		noMemory := given.Memory == 0 && old.Memory > 0 && !p.keepMemory(&sizes, old.Memory, recorded.Memory)
		// Of choices that all fall short, the last has the most room.
		if lost := len(slices.DeleteFunc([]bool{noVCPUs, noMemory}, func(lost bool) bool { return !lost })); lost <= fewestLost {
			p.intent, fewestLost, lostVCPUs, lostMemory = sizes, lost, noVCPUs, noMemory
		}
		if fewestLost == 0 {
			break
		}
	}
	if lostVCPUs || lostMemory {
		layout, _ := p.try(p.intent)
		p.Notef("--base: host %s cannot hold its %d vCPUs and %s, so it gets the most that fits: %d vCPUs and %s",
			topo.NodeList(layout.HostNodes()), old.VCPUs, old.Memory, layout.VCPUs(), layout.Memory())
	}
	p.spec.Nodes, p.spec.VCPUs, p.spec.Memory = p.intent.Nodes, p.intent.VCPUs, p.intent.Memory
	if given.Nodes == "" && (p.base.Record == nil || p.intent.Nodes != recorded.Nodes) {
		p.noteFarCells()
	}
}

// try lays out cells without a word. The neighbours do not count: if they leave no room, planning says so.
func (p *planner) try(sizes guest.Spec) (layout guest.Compute, fits bool) {
	log := &remark.Log{Tolerates: func(p remark.Problem) bool { return p.Kind == remark.UnknownSize }}
	layout = p.layOut(sizes, tenancy.Promises{}, log)
	return layout, log.Err() == nil
}

// amongNeighbours is the layout that sizes will come to, where a default may be less than on an empty host.
func (p *planner) amongNeighbours(sizes guest.Spec) guest.Compute {
	return p.layOut(sizes, p.others(), &remark.Log{})
}

// keepVCPUs asks for the old number of vCPUs, or the most that fit. It reports whether that is near
// enough: a hand-written guest often has the cores that the host keeps, and may lose a tenth.
func (p *planner) keepVCPUs(sizes *guest.Spec, old, recorded int) bool {
	asked := *sizes
	asked.VCPUs = recorded
	layout, fits := p.try(asked)
	if recorded == 0 {
		layout = p.amongNeighbours(asked)
	}
	if fits && (recorded == old || layout.VCPUs() == old && (recorded > 0 || layout.Pins != nil)) {
		*sizes = asked
		return true
	}
	layout, _ = p.try(*sizes)
	step := len(layout.Cells) * max(1, layout.Threads)
	nearest := max(step, (old+step/2)/step*step)
	limit := cmp.Or(p.spec.MaxVCPUs, p.platform.MaxVCPUs(p.guest.Machine))
	for asked.VCPUs = min(nearest, limit/step*step); asked.VCPUs > 0; asked.VCPUs -= step {
		if _, fits := p.try(asked); fits {
			*sizes = asked
			break
		}
	}
	return asked.VCPUs >= min(nearest, old-old/10)
}

// keepMemory asks for the old size, in whole pages, or for the most that fits. It reports whether it got all.
func (p *planner) keepMemory(sizes *guest.Spec, old, recorded hostscan.Size) bool {
	layout, _ := p.try(*sizes)
	page := max(pageSizeOf(p.host, sizes.Hugepages), 2*hostscan.MiB)
	least := page * hostscan.Size(len(layout.Cells))
	if recorded == 0 && old == p.amongNeighbours(*sizes).Memory() && old > least {
		return true // it is the default
	}
	asked := *sizes
	asked.Memory = max(least, (old+page-1)/page*page)
	_, gotAll := p.try(asked)
	if !gotAll {
		// As much as a guest gets by default on nodes that it has to itself.
		asked.Memory = 0
		for _, id := range layout.HostNodes() {
			asked.Memory += *cmp.Or(p.host.Node(id).Memory, &page) / 10 * 9 / page * page
		}
	}
	if _, fits := p.try(asked); fits {
		*sizes = asked
	}
	return gotAll
}

// nodeChoices lists what to try for --nodes, best first: the base's own nodes, under
// the name that they were asked for, and then ever more room around the devices.
func (p *planner) nodeChoices(recorded, own guest.Nodes) []guest.Nodes {
	if p.intent.Nodes != "" {
		return []guest.Nodes{p.intent.Nodes}
	}
	var all []hostscan.NodeID
	for _, node := range topo.UsableNodes(p.host) {
		all = append(all, node.ID)
	}
	wider := []guest.Nodes{guest.GPUNodes, guest.SocketNodes, guest.Nodes(idset.Format(all))}
	layout, _ := p.try(guest.Spec{Nodes: recorded})
	switch sameNodes := guest.Nodes(idset.Format(layout.HostNodes())) == own; {
	case p.base.Record != nil && (sameNodes || own == recorded || own == ""):
		return append([]guest.Nodes{recorded}, wider...)
	case own != "":
		return append([]guest.Nodes{own}, wider...)
	}
	return wider
}

// noteFarCells warns where a guest spreads to nodes that its base did not have, and that hold none of its devices.
func (p *planner) noteFarCells() {
	layout, _ := p.try(p.intent)
	near, _ := p.try(guest.Spec{Nodes: guest.GPUNodes})
	far := slices.DeleteFunc(layout.HostNodes(), func(node hostscan.NodeID) bool {
		return slices.Contains(near.HostNodes(), node) || slices.Contains(p.base.HostNodes(), node)
	})
	if len(far) > 0 {
		p.Notef("--base: %d of %d vCPUs now lie away from the GPUs, on host %s, since the GPUs' own %s cannot hold the guest; "+
			"--nodes gpus keeps it there, with fewer --vcpus or less --memory",
			layout.VCPUs()/len(layout.Cells)*len(far), layout.VCPUs(), topo.NodeList(far), topo.NodeList(near.HostNodes()))
	}
}
