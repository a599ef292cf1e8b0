// Package cells divides a host's cores and memory into a guest's NUMA cells.
package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ID numbers a guest's NUMA cells from 0.
type ID int

// VCPU numbers a guest's CPUs: by socket, core and thread, so that siblings are adjacent.
type VCPU int

// Request is what the guest needs. Zero counts and sizes take their default.
type Request struct {
	Devices  []hostscan.Device
	VCPUs    int
	MaxVCPUs int // the machine type's
	Memory   hostscan.Size
	PageSize hostscan.Size  // 0 for ordinary pages
	Avoid    []hostscan.CPU // other guests'
	// NeedsIOMMU is the platform's rule. A default keeps below it.
	NeedsIOMMU func(Topology) bool
}

// Layout is a guest's CPUs and memory, and where on the host they lie.
type Layout struct {
	Topology
	Cells []Cell
	Pins  Pins // nil where the host's cores are not known
	// Housekeeping holds the host CPUs on which QEMU's own threads run.
	Housekeeping []hostscan.CPU
}

// Pins gives the host CPUs that each vCPU may run on.
type Pins map[VCPU][]hostscan.CPU

// Cell is one guest NUMA node.
type Cell struct {
	ID        ID
	Nodes     []hostscan.NodeID // the host nodes that its memory is bound to; nil for any
	LooseMode string            // libvirt's memory mode, where that lets pages lie outside Nodes
	VCPUs     []VCPU
	Memory    hostscan.Size
	PageSize  hostscan.Size // 0 for ordinary pages
	Distances []int         // by cell; nil where not known
}

// Memory is the guest's total.
func (l Layout) Memory() hostscan.Size {
	var total hostscan.Size
	for _, c := range l.Cells {
		total += c.Memory
	}
	return total
}

// CellOf returns the cell that stands for a host device's node.
func (l Layout) CellOf(h *hostscan.Host, a hostscan.Address) (ID, bool) {
	node, known := h.NodeOf(a)
	if !known {
		return 0, false
	}
	home := topo.HomeNode(h, node)
	i := slices.IndexFunc(l.Cells, func(c Cell) bool { return c.Nodes == nil || slices.Contains(c.Nodes, home) })
	return ID(i), i >= 0
}

// share is the part of one host node that the guest may have.
type share struct {
	node hostscan.Node
	// gpus has an entry for each GPU on the node, true for the guest's.
	gpus []bool
	// whole is set when the guest has every GPU of the host.
	whole bool
}

// fraction is 0 on a node where the guest has only other devices.
func (s share) fraction() float64 {
	if s.whole {
		return 1
	}
	own := 0
	for _, chosen := range s.gpus {
		if chosen {
			own++
		}
	}
	return float64(own) / float64(max(1, len(s.gpus)))
}

type planner struct {
	Layout
	*remark.Log
	host   *hostscan.Host
	req    Request
	shares []share
}

// Plan lays out the guest. After a problem, the cells are still there, without
// the CPUs or the memory that could not be had.
func Plan(h *hostscan.Host, req Request, log *remark.Log) Layout {
	p := &planner{Log: log, host: h, req: req}
	p.chooseNodes()
	_, nodesUnknown := h.Lacks(hostscan.FactNodes)
	for i, s := range p.shares {
		cell := Cell{ID: ID(i), PageSize: req.PageSize, Distances: p.distances(s.node)}
		if !nodesUnknown && len(h.Nodes) > 0 {
			cell.Nodes = []hostscan.NodeID{s.node.ID}
		}
		p.Cells = append(p.Cells, cell)
	}
	if p.Cells[0].Nodes == nil {
		p.Notef("the host's NUMA nodes are not known: the guest gets one cell, whose memory is not bound")
	}
	if len(p.Cells) > 1 && slices.ContainsFunc(p.Cells, func(c Cell) bool { return c.Distances == nil }) {
		p.Notef("the distances between the host's nodes are not known: the guest will see QEMU's default of 20")
		for i := range p.Cells {
			p.Cells[i].Distances = nil
		}
	}
	p.planCPUs()
	p.planMemory()
	return p.Layout
}

func (p *planner) chooseNodes() {
	h := p.host
	usable, holdsDevice := topo.UsableNodes(h), p.deviceNodes()
	if len(usable) == 0 {
		if len(h.Nodes) > 0 {
			p.Problemf("none of the host's NUMA nodes has both CPUs and memory; check the scan")
		}
		p.shares = []share{{whole: true}}
		return
	}
	gpus, whole := p.gpusByNode(usable)
	for _, node := range usable {
		s := share{node: node, gpus: gpus[node.ID], whole: whole}
		if s.fraction() > 0 || holdsDevice[node.ID] {
			p.shares = append(p.shares, s)
		}
	}
	if len(p.shares) == 0 {
		p.shares = []share{{node: usable[0]}}
	}
}

func (p *planner) deviceNodes() map[hostscan.NodeID]bool {
	holds := map[hostscan.NodeID]bool{}
	var unknown int
	for _, d := range p.req.Devices {
		node, known := p.host.NodeOf(d.Address)
		if !known {
			unknown++
			continue
		}
		home := topo.HomeNode(p.host, node)
		holds[home] = true
		if home != node {
			p.Notef("host node %d lacks CPUs or memory: its devices join the cell of node %d", node, home)
		}
	}
	if unknown > 0 {
		p.Notef("the host reports no NUMA node for %d of the chosen devices: they get none in the guest", unknown)
	}
	return holds
}

// gpusByNode counts a GPU of unknown node on every node.
func (p *planner) gpusByNode(usable []hostscan.Node) (gpus map[hostscan.NodeID][]bool, whole bool) {
	gpus, whole = map[hostscan.NodeID][]bool{}, true
	for _, gpu := range p.host.OfKind(hostscan.KindGPU) {
		chosen := slices.ContainsFunc(p.req.Devices, func(d hostscan.Device) bool { return d.Address == gpu.Address })
		if gpu.PF != nil && !chosen {
			continue
		}
		whole = whole && chosen
		node, known := p.host.NodeOf(gpu.Address)
		home := topo.HomeNode(p.host, node)
		for _, n := range usable {
			if !known || n.ID == home {
				gpus[n.ID] = append(gpus[n.ID], chosen)
			}
		}
	}
	return gpus, whole
}

// distances keeps to what libvirt accepts: 10 to itself, 11 to 255 to the others.
func (p *planner) distances(from hostscan.Node) []int {
	if len(p.shares) == 1 {
		return nil
	}
	row := make([]int, len(p.shares))
	for i, to := range p.shares {
		distance, known := from.Distances[to.node.ID]
		if !known {
			return nil
		}
		row[i] = min(max(distance, 11), 255)
		if to.node.ID == from.ID {
			row[i] = 10
		}
	}
	return row
}

// nodeList names the guest's nodes in a message.
func (p *planner) nodeList() string {
	ids := make([]hostscan.NodeID, len(p.shares))
	for i, s := range p.shares {
		ids[i] = s.node.ID
	}
	return topo.NodeList(ids)
}
