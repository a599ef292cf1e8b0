package cells

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// defaultShare is how much of its share of a node a guest gets. The rest is for
// the host's kernel, QEMU and the IOMMU's tables.
const defaultShare = 0.9

// neverFreePages is how many hugepages of a node cannot be had, however large they are. They
// hold the firmware's holes, the kernel and its tables. It counts only on a small node.
const neverFreePages = 4

// forGuests is how much of a node all guests together get by default.
func (p *planner) forGuests(node hostscan.Size) hostscan.Size {
	return min(hostscan.Size(defaultShare*float64(node)), node-min(node, neverFreePages*p.unit()))
}

// unit is the step in which cells are sized.
func (p *planner) unit() hostscan.Size { return max(p.req.PageSize, 2*hostscan.MiB) }

func (p *planner) planMemory() {
	before := len(p.Problems)
	switch {
	case p.req.Memory > 0:
		p.askedMemory()
	case slices.ContainsFunc(p.shares, func(s share) bool { return s.node.Memory == nil }):
		p.Add(remark.Problem{Kind: remark.UnknownSize, Text: "the source does not give the host's memory; give --memory SIZE"})
		for i := range p.Cells {
			p.Cells[i].Memory = p.unit()
		}
	default:
		p.defaultMemory()
		p.capMemory()
	}
	if len(p.Problems) == before && p.req.PageSize > 0 {
		p.noteShortfall()
	}
}

func (p *planner) defaultMemory() {
	for i, s := range p.shares {
		fraction := s.fraction()
		if fraction == 0 { // a cell without GPUs gets memory in step with its cores
			fraction = float64(len(p.Pins)/len(p.Cells)) / float64(max(1, len(s.node.CPUs())))
		}
		if p.req.Others.Unsized {
			fraction = min(fraction, p.unclaimed(s.node))
		}
		size, step := hostscan.Size(fraction*float64(p.forGuests(*s.node.Memory))), p.unit()
		if size >= 8*hostscan.GiB {
			step = hostscan.GiB
		}
		p.Cells[i].Memory = max(size/step*step, p.unit())
		p.keepSize(&p.Cells[i], s.node.ID)
		if p.Cells[i].Memory > p.forGuests(*s.node.Memory) {
			p.Problemf("host node %d has %s of memory, too little for a page of %s; give --hugepages 2M or none", s.node.ID, *s.node.Memory, p.unit())
		} else if p.req.Others.Memory[s.node.ID].Size > 0 {
			p.yieldToOthers(&p.Cells[i], s.node)
		}
	}
}

// capMemory shrinks all cells by the same factor, to whole GiB, until they are within the cap.
func (p *planner) capMemory() {
	share, most := p.Memory(), p.req.MaxDefaultMemory
	if most == 0 || share <= most {
		return
	}
	factor := float64(most) / float64(share)
	for i, cell := range p.Cells {
		size := hostscan.Size(factor * float64(cell.Memory))
		p.Cells[i].Memory = max(size-size%hostscan.GiB, p.unit())
	}
	p.Notef("the guest gets %s of memory, where its share is %s: %s", p.Memory(), share, p.req.WhyNoMoreMemory)
}

// keepSize stops a cell from growing into hugepages that nobody has reserved for it.
func (p *planner) keepSize(cell *guest.Cell, node hostscan.NodeID) {
	former := p.req.FormerMemory[node]
	if former == 0 || former >= cell.Memory || former%p.unit() != 0 || float64(cell.Memory-former) > p.req.ForgoneGrowth*float64(cell.Memory) {
		return
	}
	if former < cell.Memory/10*9 {
		p.Notef("the guest keeps its %s of host node %d, where its share is %s; --memory sets another size", former, node, cell.Memory)
	}
	cell.Memory = former
}

// yieldToOthers shrinks a default cell until all guests together leave the host its usual part
// of the node. What the guest has had already, it keeps for as long as that fits at all.
func (p *planner) yieldToOthers(cell *guest.Cell, node hostscan.Node) {
	kept := min(p.req.FormerMemory[node.ID], p.left(node.ID, topo.Room(*node.Memory)))
	most := max(kept, p.left(node.ID, p.forGuests(*node.Memory))) / p.unit() * p.unit()
	switch promise := p.req.Others.Memory[node.ID]; {
	case most == 0:
		p.Problemf("host node %d has no memory left for this guest: of its %s, %s; give those less --memory, or choose devices on another node", node.ID, *node.Memory, promise)
	case most < cell.Memory:
		p.Notef("the guest gets %s of host node %d, where its share is %s, since %s", most, node.ID, cell.Memory, promise)
		cell.Memory = most
	}
}

// unclaimed is the part of a node's cores, beyond the host's own, that no other
// guest is pinned to. Other guests are taken to have that node's memory in step.
func (p *planner) unclaimed(node hostscan.Node) float64 {
	if len(node.Cores) < 2 {
		return 1
	}
	free := slices.DeleteFunc(slices.Clone(node.Cores[1:]), p.avoided)
	return float64(len(free)) / float64(len(node.Cores)-1)
}

// askedMemory divides --memory evenly, as far as each node has room.
func (p *planner) askedMemory() {
	asked, unit := p.req.Memory, p.unit()
	least := unit * hostscan.Size(len(p.shares))
	room := make([]hostscan.Size, len(p.shares))
	var most hostscan.Size
	var has []string
	for i, s := range p.shares {
		room[i] = asked
		if s.node.Memory != nil {
			room[i] = p.left(s.node.ID, topo.Room(*s.node.Memory)) / unit * unit
			has = append(has, fmt.Sprintf("node %d has %s", s.node.ID, *s.node.Memory))
			if promise := p.req.Others.Memory[s.node.ID]; promise.Size > 0 {
				has[len(has)-1] += ", of which " + promise.String()
			}
		}
		most += room[i]
	}
	switch {
	case slices.Min(room) == 0:
		p.Problemf("--memory %s: one of the guest's host nodes cannot spare a page of %s (%s); give smaller --hugepages, or choose devices on another node",
			asked, unit, strings.Join(has, ", "))
		return
	case asked > most:
		if most > hostscan.GiB {
			most -= most % hostscan.GiB // a fraction would be printed rounded, and perhaps up
		}
		p.Problemf("--memory %s is more than the guest's host nodes can spare (%s); give at most %s", asked, strings.Join(has, ", "), most)
		return
	case asked < least:
		p.Problemf("--memory %s is less than a page of %s for each of %d cells; give at least %s, or smaller --hugepages", asked, unit, len(p.shares), least)
		return
	case asked%unit != 0:
		p.Problemf("--memory %s is not a whole number of %s pages; give %s, or smaller --hugepages", asked, unit, asked/unit*unit)
		return
	}
	// The smallest node goes first, so that what it cannot take falls to the others.
	order := make([]int, len(room))
	for i := range order {
		order[i] = len(room) - 1 - i
	}
	slices.SortStableFunc(order, func(a, b int) int { return int(min(room[a], asked)/unit) - int(min(room[b], asked)/unit) })
	left := asked
	for done, i := range order {
		p.Cells[i].Memory = min(room[i], left/unit/hostscan.Size(len(order)-done)*unit)
		left -= p.Cells[i].Memory
	}
}

func (p *planner) noteShortfall() {
	if _, lacks := p.host.Lacks(hostscan.FactHugepages); lacks || len(p.host.Nodes) == 0 {
		p.Notef("the guest needs pages of %s, and whether the host has reserved them is not known", p.req.PageSize)
		return
	}
	var short []string
	for i, s := range p.shares {
		if others := topo.OtherPageSizes(&s.node, p.req.PageSize); others != "" {
			p.Notef("the guest cannot start: the host's kernel has no pages of %s, only of %s; give other --hugepages", p.req.PageSize, others)
			return
		}
		pool, _ := topo.Pool(&s.node, p.req.PageSize)
		need, have := int(p.Cells[i].Memory/p.req.PageSize), *cmp.Or(pool.Free, &pool.Total)
		if have < need {
			short = append(short, fmt.Sprintf("node %d has %d of %d", s.node.ID, have, need))
		}
	}
	if len(short) > 0 {
		p.NoteOnf(remark.ShortOfPages,
			"too few free pages of %s for the guest to start: %s; 'vmtopo prepare' reserves them, or give --hugepages none",
			p.req.PageSize, strings.Join(short, ", "))
	}
}
