package cells

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) planCPUs() {
	if !topo.CoresKnown(p.host) {
		p.planUnpinned()
		return
	}
	usable := p.usableCores()
	threads := threadsPerCore(usable)
	pools, most := make([]pool, len(p.shares)), math.MaxInt32
	for i, s := range p.shares {
		pools[i] = p.poolOf(s, usable[i], threads)
		most = min(most, len(pools[i].cores))
		if most == 0 {
			p.NoCapacityf("", "host node %d has no core left for this guest%s; run fewer guests there, "+
				"or choose devices on another node", s.node.ID, p.pinnedOn(s.node.ID))
			return
		}
	}
	var perCell int
	if p.req.VCPUs > 0 {
		perCell = p.askedCores(threads, most)
	} else {
		perCell = p.defaultCores(pools, threads)
	}
	if perCell == 0 {
		return
	}
	p.numberVCPUs(perCell, threads)
	p.Pins = guest.Pins{}
	for _, pool := range pools {
		cores := pool.cores[:perCell]
		slices.SortFunc(cores, func(a, b hostscan.Core) int { return slices.Compare(a.Threads, b.Threads) })
		for _, core := range cores {
			for _, cpu := range core.Threads[:threads] {
				p.Pins[guest.VCPU(len(p.Pins))] = []hostscan.CPU{cpu}
			}
		}
	}
}

func (p *planner) planUnpinned() {
	if p.req.VCPUs == 0 {
		const text = "the source does not list the host's cores; give --vcpus N, and the vCPUs are left unpinned"
		p.Add(guest.Problem{Kind: guest.UnknownSize, Setting: "vcpus", Text: text})
		p.numberVCPUs(1, 1)
		return
	}
	p.Notef("the source does not list the host's cores: the vCPUs are not pinned")
	if perCell := p.askedCores(1, math.MaxInt32); perCell > 0 {
		p.numberVCPUs(perCell, 1)
	}
}

// usableCores returns the cores of each share's node that may run vCPUs, and settles where QEMU's own threads run.
func (p *planner) usableCores() (usable [][]hostscan.Core) {
	isolates := len(topo.IsolatedCPUs(p.host)) > 0
	for _, s := range p.shares {
		cores := topo.DivideCores(p.host, s.node)
		usable = append(usable, cores.Guest)
		p.Housekeeping = append(p.Housekeeping, cores.Host...)
		switch {
		case cores.Isolated:
			p.Notef("host node %d isolates CPUs %s: its vCPUs run only there",
				s.node.ID, idset.Format(hostscan.Node{Cores: cores.Guest}.CPUs()))
		case len(cores.Host) == 0 || isolates:
			p.Notef("host node %d has no isolated core: the vCPUs there run beside the host's tasks", s.node.ID)
		}
	}
	if len(p.Housekeeping) == 0 && isolates { // every core of the guest's nodes is isolated
		for _, node := range p.host.Nodes {
			p.Housekeeping = append(p.Housekeeping, topo.DivideCores(p.host, node).Host...)
		}
	}
	slices.Sort(p.Housekeeping)
	return usable
}

// threadsPerCore is the commonest count, so that one offline sibling does not halve the guest.
func threadsPerCore(nodes [][]hostscan.Core) int {
	count, common := map[int]int{}, 1
	for _, core := range slices.Concat(nodes...) {
		n := len(core.Threads)
		count[n]++
		if count[n] > count[common] {
			common = n
		}
	}
	for _, cores := range nodes {
		if list.All(cores, func(c hostscan.Core) bool { return len(c.Threads) < common }) {
			return 1
		}
	}
	return common
}

// pool holds the cores of one node that the guest may have.
type pool struct {
	node  hostscan.NodeID
	cores []hostscan.Core // those that it has had first, and then its own share
	share int             // 0 where it has no GPU
}

// poolOf assigns a node's cores to its GPUs in order, so that guests with
// different GPUs get different cores without knowing of each other.
func (p *planner) poolOf(s share, cores []hostscan.Core, threads int) pool {
	var own, rest []hostscan.Core
	perGPU := len(cores) / max(1, len(s.gpus))
	for i, core := range cores {
		switch {
		case len(core.Threads) < threads || !p.req.isFree(core):
		case s.whole || i < perGPU*len(s.gpus) && s.gpus[i/perGPU]:
			own = append(own, core)
		default:
			rest = append(rest, core)
		}
	}
	slices.Reverse(rest) // the last cores are the likeliest to be nobody's share
	all := slices.Concat(own, rest)
	isFormer := func(c hostscan.Core) bool { return slices.Contains(p.req.FormerCPUs, c.Threads[0]) }
	former := list.Filter(all, isFormer)
	result := pool{node: s.node.ID, cores: append(former, slices.DeleteFunc(all, isFormer)...)}
	if s.fraction() > 0 {
		result.share = max(1, len(own), perGPU*s.ownGPUs())
	}
	return result
}

// defaultCores returns the cores of each cell, or 0 after a problem. Without a GPU on any node, that is one.
func (p *planner) defaultCores(pools []pool, threads int) int {
	offer := func(pl pool) int { return min(len(pl.cores), cmp.Or(pl.share, math.MaxInt)) }
	limit := slices.MinFunc(pools, func(a, b pool) int { return offer(a) - offer(b) })
	least, largest := offer(limit), 1
	for _, pool := range pools {
		largest = max(largest, min(pool.share, len(pool.cores)))
	}
	if others := p.pinnedOn(limit.node); others != "" && least < cmp.Or(limit.share, largest) {
		p.Notef("each cell gets only %s, all that host node %d has left%s",
			termtext.Count(least, "core"), limit.node, others)
	} else if least < largest*3/4 {
		p.Notef("cells get equally many cores, and host node %d offers this guest only %d where another offers %d",
			limit.node, least, largest)
	}
	step := threads * len(pools)
	allowed := min(least, largest, p.req.MaxVCPUs/step)
	if allowed == 0 {
		p.Unsupportedf("machine", "a core for each of %d cells makes %d vCPUs, beyond the machine type's %d; "+
			"choose fewer devices, or give --machine", len(pools), step, p.req.MaxVCPUs)
		return 0
	}
	perCell := allowed
	for perCell > 1 && p.req.NeedsIOMMU(p.topology(perCell, threads)) {
		perCell--
	}
	if perCell < allowed {
		p.Notef("the guest gets %d vCPUs, the most that need no guest IOMMU; --vcpus %d adds the IOMMU and the rest",
			perCell*step, allowed*step)
	}
	return perCell
}

// askedCores returns the cores of each cell for --vcpus, or 0 after a problem.
func (p *planner) askedCores(threads, most int) int {
	asked, step, before := p.req.VCPUs, threads*len(p.shares), len(p.Problems)
	shape := termtext.Count(len(p.shares), "cell") + " of whole cores with " + termtext.Count(threads, "thread")
	if asked < step {
		p.BadSettingf("vcpus", "--vcpus %d is too few for %s; give at least %d", asked, shape, step)
	}
	if asked/step > most {
		p.NoCapacityf("vcpus", "--vcpus %d is more than the %d that host %s can give in equal cells%s; "+
			"give at most %[2]d", asked, most*step, topo.NodeList(p.nodeIDs()), p.pinnedOn(p.nodeIDs()...))
	}
	if asked > p.req.MaxVCPUs {
		p.Unsupportedf("vcpus", "--vcpus %d is beyond the machine type's limit of %d; %s",
			asked, p.req.MaxVCPUs, p.req.MoreVCPUs)
	}
	if len(p.Problems) > before {
		return 0
	}
	if asked%step != 0 {
		p.Notef("--vcpus %d does not divide into %s: the guest gets %d", asked, shape, asked/step*step)
	}
	return asked / step
}

// topology follows the host's sockets where each holds as many cells in a row. Otherwise each cell is a socket.
func (p *planner) topology(perCell, threads int) guest.Topology {
	var runs []int
	for i, s := range p.shares {
		if i == 0 || !topo.SameSocket(p.shares[i-1].node, s.node) {
			runs = append(runs, 0)
		}
		runs[len(runs)-1]++
	}
	if slices.Min(runs) != slices.Max(runs) {
		return guest.Topology{Sockets: len(p.shares), Cores: perCell, Threads: threads}
	}
	return guest.Topology{Sockets: len(runs), Cores: perCell * runs[0], Threads: threads}
}

func (p *planner) numberVCPUs(perCell, threads int) {
	p.Topology = p.topology(perCell, threads)
	for v := range p.VCPUs() {
		cell := &p.Cells[v/(perCell*threads)]
		cell.VCPUs = append(cell.VCPUs, guest.VCPU(v))
	}
}

// FitsHostCaches reports whether a guest that is shown the host's caches groups its vCPUs rightly.
// On AMD processors it learns only how many threads share an L3 cache, and takes each aligned run of
// that many APIC ids for one. So each run must be pinned to one of the host's caches, and to its own.
func FitsHostCaches(h *hostscan.Host, l guest.Compute) bool {
	if !platform.IsAMD(h) {
		return true
	}
	// With one thread a core, the processor may still count the siblings that are offline.
	if len(l.Pins) == 0 || l.Threads < 2 {
		return false
	}
	cacheOf, size, sharers := map[hostscan.CPU]hostscan.CPU{}, map[hostscan.CPU]int{}, 0
	for _, node := range h.Nodes {
		for _, core := range list.Filter(node.Cores, func(c hostscan.Core) bool { return c.L3 != nil }) {
			for _, cpu := range core.Threads {
				cacheOf[cpu] = *core.L3
			}
			size[*core.L3] += len(core.Threads)
			sharers = max(sharers, size[*core.L3])
		}
	}
	runs, caches, pairs := map[int]bool{}, map[hostscan.CPU]bool{}, map[[2]int]bool{}
	for vcpu, cpus := range l.Pins {
		cache, known := cacheOf[cpus[0]]
		if !known {
			return false
		}
		run := platform.APICID(l.Topology, vcpu) >> bits.Len(uint(sharers-1))
		runs[run], caches[cache], pairs[[2]int{run, int(cache)}] = true, true, true
	}
	return len(runs) == len(pairs) && len(caches) == len(pairs)
}
