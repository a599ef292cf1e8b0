// Package cells divides a host's cores and memory into a guest's NUMA cells.
package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Request is what the guest needs. Zero counts and sizes take their default.
type Request struct {
	Devices   []hostscan.Device
	Nodes     guest.Nodes
	VCPUs     int
	MaxVCPUs  int    // the machine type's
	MoreVCPUs string // the way out beyond MaxVCPUs
	Memory    hostscan.Size
	PageSize  hostscan.Size // 0 for ordinary pages
	Others    tenancy.Promises
	// MaxDefaultMemory caps a default, unless it is 0. WhyNoMoreMemory is then added to the note.
	MaxDefaultMemory hostscan.Size
	WhyNoMoreMemory  string
	// What the guest has had so far, which it keeps where the others leave it free.
	FormerCPUs   []hostscan.CPU
	FormerMemory map[hostscan.NodeID]hostscan.Size
	// ForgoneGrowth is the largest part of its share, from 0 to 1, that a cell does without so as to stay at FormerMemory.
	ForgoneGrowth float64
	// NeedsIOMMU is the platform's rule. A default keeps below it.
	NeedsIOMMU func(guest.Topology) bool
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
	guest.Compute
	*remark.Log
	host   *hostscan.Host
	req    Request
	shares []share
}

// Plan lays out the guest. After a problem, the cells are still there, without
// the CPUs or the memory that could not be had.
func Plan(h *hostscan.Host, req Request, log *remark.Log) guest.Compute {
	p := &planner{Log: log, host: h, req: req}
	p.chooseNodes()
	_, nodesUnknown := h.Lacks(hostscan.FactNodes)
	for i, s := range p.shares {
		cell := guest.Cell{ID: guest.CellID(i), PageSize: req.PageSize, Distances: distances(h, s.node.ID, p.nodeIDs())}
		if !nodesUnknown && len(h.Nodes) > 0 {
			cell.Nodes = []hostscan.NodeID{s.node.ID}
		}
		p.Cells = append(p.Cells, cell)
	}
	if p.Cells[0].Nodes == nil {
		p.Notef("the host's NUMA nodes are not known: the guest gets one cell, whose memory is not bound")
	}
	if len(p.Cells) > 1 && slices.ContainsFunc(p.Cells, func(c guest.Cell) bool { return c.Distances == nil }) {
		p.Notef("the distances between the host's nodes are not known: the guest will see QEMU's default of 20")
		for i := range p.Cells {
			p.Cells[i].Distances = nil
		}
	}
	p.planCPUs()
	p.planMemory()
	return p.Compute
}

// distances gives a cell's row of the table, or nil. It keeps to what libvirt accepts: 10 to itself, 11 to 255 to the others.
func distances(h *hostscan.Host, from hostscan.NodeID, all []hostscan.NodeID) []int {
	node := h.Node(from)
	if len(all) == 1 || node == nil {
		return nil
	}
	row := make([]int, len(all))
	for i, to := range all {
		distance, known := node.Distances[to]
		if !known {
			return nil
		}
		row[i] = min(max(distance, 11), 255)
		if to == from {
			row[i] = 10
		}
	}
	return row
}

func (p *planner) nodeIDs() []hostscan.NodeID {
	ids := make([]hostscan.NodeID, len(p.shares))
	for i, s := range p.shares {
		ids[i] = s.node.ID
	}
	return ids
}

// nodeList names the guest's nodes in a message.
func (p *planner) nodeList() string { return topo.NodeList(p.nodeIDs()) }
