package plan

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// inheritSizes keeps the base's vCPUs and memory, on the first of nodeChoices that can hold them, or else
// refuses. A planned guest that gets other devices keeps only what was asked for.
func (p *planner) inheritSizes() {
	if p.spec.Base == nil {
		return
	}
	old := guest.Spec{VCPUs: p.base.CPU.Count, Memory: p.base.Memory() + p.base.DIMMs}
	old.Nodes = nodesOf(p.base.HostNodes())
	if p.base.Record != nil && !slices.Equal(p.base.Addresses(), topo.Addresses(p.devices)) {
		old = p.recorded()
	}
	given := p.spec
	var hasVCPUs, hasMemory bool
	choices := list.Filter(p.nodeChoices(old.Nodes), func(nodes guest.Nodes) bool {
		asked := given
		asked.Nodes = nodes
		return p.fits(asked)
	})
	if len(choices) == 0 {
		return // the flags themselves ask for too much, and planCells says so
	}
	for _, nodes := range choices {
		p.spec.Nodes, p.spec.VCPUs, p.spec.Memory = nodes, given.VCPUs, given.Memory
		hasVCPUs = given.VCPUs > 0 || old.VCPUs == 0 || p.keepVCPUs(old.VCPUs)
		hasMemory = given.Memory > 0 || old.Memory == 0 || p.keepMemory(old.Memory)
		if hasVCPUs && hasMemory {
			break
		}
	}
	if p.base.Record != nil {
		p.keptSizes.vcpus = given.VCPUs == 0 && p.recorded().VCPUs == 0
		p.keptSizes.memory = given.Memory == 0 && p.recorded().Memory == 0
	}
	layout := p.alone(p.spec)
	nodes := topo.NodeList(layout.HostNodes())
	if !hasVCPUs {
		limit := "host " + nodes
		if old.VCPUs > p.maxVCPUs() {
			limit = fmt.Sprintf("its machine type, which takes %d", p.maxVCPUs())
		}
		p.NoCapacityf("vcpus", "--base has %d vCPUs, too many for %s; "+
			"give fewer, such as its devices' share, --vcpus %d", old.VCPUs, limit, layout.VCPUs())
	}
	if !hasMemory {
		p.NoCapacityf("memory", "--base has %s of memory, too much for host %s; "+
			"give less, such as its devices' share, --memory %dG",
			old.Memory, nodes, max(1, layout.Memory()/hostscan.GiB))
	}
	if given.Nodes == "" && (p.base.Record == nil || p.spec.Nodes != p.recorded().Nodes) {
		p.noteFarCells(layout)
	}
}

// intent is what the plan records of its settings.
func (p *planner) intent() guest.Spec {
	intent := settings.Intent(p.spec)
	if p.keptSizes.vcpus {
		intent.VCPUs = 0
	}
	if p.keptSizes.memory {
		intent.Memory = 0
	}
	return intent
}

func nodesOf(ids []hostscan.NodeID) guest.Nodes { return guest.Nodes(idset.Format(ids)) }

// nodeChoices lists the values for --nodes, best first: the base's own nodes, its GPUs', their sockets', and all.
func (p *planner) nodeChoices(own guest.Nodes) []guest.Nodes {
	if p.spec.Nodes != "" {
		return []guest.Nodes{p.spec.Nodes}
	}
	all := list.Map(topo.UsableNodes(p.host), func(n hostscan.Node) hostscan.NodeID { return n.ID })
	wider := []guest.Nodes{guest.GPUNodes, guest.SocketNodes, nodesOf(all)}
	recorded := p.recorded().Nodes
	if p.base.Record != nil && (own == "" || own == nodesOf(p.alone(guest.Spec{Nodes: recorded}).HostNodes())) {
		return slices.Insert(wider, 0, recorded) // the same nodes, under the name by which they were asked for
	}
	if own != "" {
		return slices.Insert(wider, 0, own)
	}
	return wider
}

// fits reports whether the host could hold such a guest without neighbours. If they leave no room, planCells says so.
func (p *planner) fits(sizes guest.Spec) bool {
	log := &remark.Log{Tolerates: func(p guest.Problem) bool { return p.Kind == guest.UnknownSize }}
	p.layOut(sizes, tenancy.Promises{}, log)
	return log.Err() == nil
}

// alone is what sizes come to on a host without neighbours.
func (p *planner) alone(sizes guest.Spec) guest.Compute {
	return p.layOut(sizes, tenancy.Promises{}, &remark.Log{})
}

// amongNeighbours is what sizes will come to, where a default may be less than on an empty host.
func (p *planner) amongNeighbours(sizes guest.Spec) guest.Compute {
	return p.layOut(sizes, p.others(), &remark.Log{})
}

// keepVCPUs asks for the old number of vCPUs, in whole cores for each cell, and reports whether they fit.
// A hand-written guest often has the cores that the host keeps for itself, so it may give up a tenth.
func (p *planner) keepVCPUs(old int) bool {
	asked := p.spec
	asked.VCPUs = p.recorded().VCPUs
	// The recorded setting stays, even a default, for as long as it gives that number.
	same := asked.VCPUs == old || p.alone(asked).VCPUs() == old
	if asked.VCPUs == 0 {
		byDefault := p.amongNeighbours(asked)
		same = byDefault.VCPUs() == old && byDefault.Pins != nil // without pins the host's cores are not known
	}
	if same && p.fits(asked) {
		p.spec = asked
		return true
	}
	layout := p.alone(p.spec)
	step := len(layout.Cells) * max(1, layout.Threads)
	nearest := max(step, (old+step/2)/step*step)
	fewest := min(nearest, old-old/10)
	for asked.VCPUs = min(nearest, p.maxVCPUs()/step*step); asked.VCPUs >= fewest; asked.VCPUs -= step {
		if p.fits(asked) {
			p.spec = asked
			return true
		}
	}
	return false
}

// keepMemory asks for the old size, in whole pages, and reports whether that fits.
func (p *planner) keepMemory(old hostscan.Size) bool {
	page := max(pageSizeOf(p.host, p.spec.Hugepages), 2*hostscan.MiB)
	byDefault := p.amongNeighbours(p.spec)
	least := page * hostscan.Size(len(byDefault.Cells))
	if p.recorded().Memory == 0 && old == byDefault.Memory() && old > least {
		return true
	}
	asked := p.spec
	asked.Memory = max(least, (old+page-1)/page*page)
	if !p.fits(asked) {
		return false
	}
	p.spec = asked
	return true
}

// noteFarCells warns where a guest spreads to nodes that its base did not have, and that hold none of its devices.
func (p *planner) noteFarCells(layout guest.Compute) {
	near := p.alone(guest.Spec{Nodes: guest.GPUNodes}).HostNodes()
	if far := list.Without(layout.HostNodes(), slices.Concat(near, p.base.HostNodes())); len(far) > 0 {
		p.Notef("--base: %d of %d vCPUs now lie away from the GPUs, on host %s, since the GPUs' own %s cannot hold "+
			"the guest; --nodes gpus keeps it there, with fewer --vcpus or less --memory",
			layout.VCPUs()/len(layout.Cells)*len(far), layout.VCPUs(), topo.NodeList(far), topo.NodeList(near))
	}
}
