package cells

import (
	"fmt"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) planCPUs() {
	if !topo.CoresKnown(p.host) {
		p.planUnpinned()
		return
	}
	divided := p.divideCores()
	threads := threadsPerCore(divided)
	pools := make([]pool, len(p.shares))
	for i, s := range p.shares {
		pools[i] = p.poolOf(s, divided[i].Guest, threads)
		if len(pools[i].cores) == 0 {
			p.Problemf("host node %d has no core left for this guest, of its %d: the host keeps %d, and other guests have the rest%s; run fewer guests there, or choose devices on another node",
				s.node.ID, len(s.node.Cores), len(s.node.Cores)-len(divided[i].Guest), p.pinnedOn(s))
			return
		}
	}
	perCell := p.coresPerCell(pools, threads)
	if perCell == 0 {
		return
	}
	p.number(p.topology(perCell, threads))
	slices.Sort(p.Housekeeping)
	p.Pins = guest.Pins{}
	for _, pool := range pools {
		for _, core := range pool.take(perCell) {
			for _, cpu := range core.Threads[:threads] {
				p.Pins[guest.VCPU(len(p.Pins))] = []hostscan.CPU{cpu}
			}
		}
	}
}

func (p *planner) planUnpinned() {
	if p.req.VCPUs == 0 {
		const text = "the source does not list the host's cores; give --vcpus N, and the vCPUs are left unpinned"
		p.Add(remark.Problem{Kind: remark.UnknownSize, Text: text})
		p.number(p.topology(1, 1))
		return
	}
	p.Notef("the source does not list the host's cores: the vCPUs are not pinned")
	if perCell := p.askedCores(1, math.MaxInt32); perCell > 0 {
		p.number(p.topology(perCell, 1))
	}
}

// divideCores settles which cores of each share's node may run vCPUs, and where QEMU's own threads run.
func (p *planner) divideCores() []topo.NodeCores {
	isolated := topo.IsolatedCPUs(p.host)
	var divided []topo.NodeCores
	for _, s := range p.shares {
		cores := topo.DivideCores(p.host, s.node)
		divided, p.Housekeeping = append(divided, cores), append(p.Housekeeping, cores.Host...)
		switch {
		case cores.Isolated:
			p.Notef("host node %d isolates CPUs %s: its vCPUs run only there, and QEMU's own threads on CPUs that are not isolated",
				s.node.ID, idset.Format(hostscan.Node{Cores: cores.Guest}.CPUs()))
		case len(cores.Host) == 0:
			p.Notef("host node %d has a single core: the guest shares it with the host", s.node.ID)
		case len(isolated) > 0:
			p.Notef("the host isolates CPUs, but none on node %d: the vCPUs there share their CPUs with the host's tasks", s.node.ID)
		}
	}
	if len(p.Housekeeping) == 0 && len(isolated) > 0 {
		// Every core of the guest's nodes is isolated.
		for _, node := range p.host.Nodes {
			p.Housekeeping = append(p.Housekeeping, topo.DivideCores(p.host, node).Host...)
		}
	}
	return divided
}

// threadsPerCore is the commonest count, so that one offline sibling does not halve the guest.
func threadsPerCore(nodes []topo.NodeCores) int {
	cores, common := map[int]int{}, 1
	for _, node := range nodes {
		for _, core := range node.Guest {
			n := len(core.Threads)
			cores[n]++
			if cores[n] > cores[common] {
				common = n
			}
		}
	}
	for _, node := range nodes {
		if !slices.ContainsFunc(node.Guest, func(c hostscan.Core) bool { return len(c.Threads) >= common }) {
			return 1
		}
	}
	return common
}

// pool holds the cores of one node that the guest may have.
type pool struct {
	cores []hostscan.Core // those that it has had first, and then its own share
	share int
}

// poolOf assigns a node's cores to its GPUs in order, so that guests with
// different GPUs get different cores without knowing of each other.
func (p *planner) poolOf(s share, cores []hostscan.Core, threads int) pool {
	var result pool
	whole := func(c hostscan.Core) bool { return len(c.Threads) >= threads }
	var rest []hostscan.Core
	perGPU := len(cores) / max(1, len(s.gpus))
	for i, core := range cores {
		switch {
		case !whole(core) || p.avoided(core):
		case s.whole || i < perGPU*len(s.gpus) && s.gpus[i/perGPU]:
			result.cores = append(result.cores, core)
		default:
			rest = append(rest, core)
		}
	}
	// The last cores are the likeliest to be nobody's share.
	slices.Reverse(rest)
	if fraction := s.fraction(); fraction > 0 {
		result.share = max(1, len(result.cores), perGPU*int(math.Round(fraction*float64(len(s.gpus)))))
	}
	all := slices.Concat(result.cores, rest)
	isNew := func(c hostscan.Core) bool { return !slices.Contains(p.req.FormerCPUs, c.Threads[0]) }
	former := slices.DeleteFunc(slices.Clone(all), isNew)
	result.cores = slices.Concat(former, slices.DeleteFunc(all, func(c hostscan.Core) bool { return !isNew(c) }))
	return result
}

func (pl pool) take(n int) []hostscan.Core {
	taken := slices.Clone(pl.cores[:n])
	slices.SortFunc(taken, func(a, b hostscan.Core) int { return slices.Compare(a.Threads, b.Threads) })
	return taken
}

func (p *planner) coresPerCell(pools []pool, threads int) int {
	most, fair := math.MaxInt32, math.MaxInt32
	for _, pool := range pools {
		most = min(most, len(pool.cores))
		if pool.share > 0 {
			fair = min(fair, pool.share)
		}
	}
	p.noteUneven(pools, most, threads)
	if p.req.VCPUs > 0 {
		return p.askedCores(threads, most)
	}
	if fair == math.MaxInt32 {
		fair = 1
	}
	if others := p.pinnedOn(p.shares...); most < fair && others != "" {
		p.Notef("each cell gets %s, where the guest's share of host %s is %d%s", termtext.Count(most, "core"), p.nodeList(), fair, others)
	}
	full := min(fair, most)
	perCell := full
	for perCell > 1 && (p.req.NeedsIOMMU(p.topology(perCell, threads)) || p.topology(perCell, threads).VCPUs() > p.req.MaxVCPUs) {
		perCell--
	}
	step := threads * len(pools)
	if perCell*step > p.req.MaxVCPUs {
		p.Problemf("a core for each of %d cells makes %d vCPUs, beyond the machine type's %d; choose fewer devices, or give --machine", len(pools), step, p.req.MaxVCPUs)
		return 0
	}
	if could := min(full, p.req.MaxVCPUs/step); perCell < could {
		p.Notef("the guest gets %d vCPUs, the most that need no guest IOMMU; --vcpus %d adds the IOMMU and the rest", perCell*step, could*step)
	}
	return perCell
}

// noteUneven names the node that holds the others' cells well below their share.
// most is the largest number of cores that every cell can have.
func (p *planner) noteUneven(pools []pool, most, threads int) {
	least, largest, limiting := math.MaxInt32, 0, 0
	for i, pool := range pools {
		offer := len(pool.cores)
		if pool.share > 0 {
			offer = min(offer, pool.share)
			largest = max(largest, offer)
		}
		if offer < least {
			least, limiting = offer, i
		}
	}
	if p.req.VCPUs > 0 || least >= largest*3/4 {
		return
	}
	step, wayOut := threads*len(pools), ""
	if could := min(most, p.req.MaxVCPUs/step); could > least {
		wayOut = fmt.Sprintf("; --vcpus may take up to %d", could*step)
	}
	p.Notef("all cells get the same number of cores, and host node %d offers this guest only %d where another offers %d%s",
		p.shares[limiting].node.ID, least, largest, wayOut)
}

// askedCores returns the cores a cell for --vcpus, or 0 after a problem.
func (p *planner) askedCores(threads, most int) int {
	asked, step, before := p.req.VCPUs, threads*len(p.shares), len(p.Problems)
	shape := termtext.Count(len(p.shares), "cell") + " of whole cores with " + termtext.Count(threads, "thread")
	if asked < step {
		p.Problemf("--vcpus %d is too few for %s; give at least %d", asked, shape, step)
	}
	if asked/step > most {
		p.Problemf("--vcpus %d is more than the %d that host %s can give: cells are alike, and the node with the fewest has %s to spare%s; give at most %[2]d",
			asked, most*step, p.nodeList(), termtext.Count(most, "core"), p.pinnedOn(p.shares...))
	}
	if asked > p.req.MaxVCPUs {
		p.Problemf("--vcpus %d is beyond the machine type's limit of %d; %s", asked, p.req.MaxVCPUs, p.req.MoreVCPUs)
	}
	if len(p.Problems) > before {
		return 0
	}
	if asked%step != 0 {
		p.Notef("--vcpus %d does not divide into %s: the guest gets %d", asked, shape, asked/step*step)
	}
	return asked / step
}

// topology follows the host's sockets where each holds the same run of cells.
func (p *planner) topology(perCell, threads int) guest.Topology {
	var runs []int
	var sockets []int
	for i, s := range p.shares {
		socket := -1 - i
		if len(s.node.Cores) > 0 {
			socket = s.node.Cores[0].Socket
		}
		if len(sockets) == 0 || sockets[len(sockets)-1] != socket {
			runs, sockets = append(runs, 0), append(sockets, socket)
		}
		runs[len(runs)-1]++
	}
	if slices.Min(runs) != slices.Max(runs) {
		return guest.Topology{len(p.shares), perCell, threads}
	}
	return guest.Topology{len(runs), perCell * runs[0], threads}
}

func (p *planner) number(t guest.Topology) {
	p.Topology = t
	perCell := t.VCPUs() / len(p.Cells)
	for v := range t.VCPUs() {
		cell := &p.Cells[v/perCell]
		cell.VCPUs = append(cell.VCPUs, guest.VCPU(v))
	}
}
