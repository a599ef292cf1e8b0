package devices

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Blockers returns the ids of the active partitions that keep the one of these GPUs from being activated.
func Blockers(partitions []guest.Partition, gpus []hostscan.Address) []int {
	var ids []int
	for _, p := range partitions {
		if p.Active && !slices.Equal(p.GPUs, gpus) && len(among(p.GPUs, gpus)) > 0 {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// Shortfall returns the percentage of its cores or memory that a guest would lack
// on the nodes of gpus, and more than 100 if it does not fit there at all.
type Shortfall func(gpus []hostscan.Address) int

func (s Shortfall) of(gpus []hostscan.Address) int {
	if s == nil {
		return 0
	}
	return s(gpus)
}

// shortfallStep is the loss, in percent, that outweighs the GPUs' nearness to each other.
const shortfallStep = 25

// PartitionOf returns the partition that has exactly these GPUs, which are in address order, or nil.
func PartitionOf(partitions []guest.Partition, gpus []hostscan.Address) *guest.Partition {
	if i := slices.IndexFunc(partitions, func(p guest.Partition) bool { return slices.Equal(p.GPUs, gpus) }); i >= 0 {
		return &partitions[i]
	}
	return nil
}

// Pool is the GPUs that a guest can be given.
type Pool struct {
	Host       *hostscan.Host
	Free       []hostscan.Address // in address order
	Partitions []guest.Partition  // if there are any, a guest gets one of them
	Own        []hostscan.Address // what the guest has had so far
	Shortfall  Shortfall          // may be nil
}

// Pick returns n of the free GPUs in address order, or nil if no n of them can go together.
//
// A guest that has n keeps them. Otherwise the GPUs are ones that it can run on, and as near to each other
// as can be. Among sets that are equally so, the best fit wins: the one that leaves the other free GPUs
// farthest from it, so that a switch or node is filled before the next is begun.
func (p Pool) Pick(n int) []hostscan.Address {
	if own := among(p.Free, p.Own); len(own) == n && p.allows(own) {
		return own
	}
	distance := p.distances()
	var best *candidate
	for _, gpus := range p.sets(n, distance) {
		if c := p.rate(gpus, distance); best == nil || c.compare(*best) < 0 {
			best = &c
		}
	}
	if best == nil {
		return nil
	}
	return best.gpus
}

// allows reports whether gpus part no IOMMU group, and are a partition where they must be.
func (p Pool) allows(gpus []hostscan.Address) bool {
	parted := slices.ContainsFunc(gpus, func(gpu hostscan.Address) bool { return len(outside(p.groupOf(gpu), gpus)) > 0 })
	return !parted && (len(p.Partitions) == 0 || PartitionOf(p.Partitions, gpus) != nil)
}

// groupOf returns gpu with the free GPUs of its IOMMU group.
func (p Pool) groupOf(gpu hostscan.Address) []hostscan.Address {
	return slices.DeleteFunc(slices.Clone(p.Free), func(other hostscan.Address) bool {
		return other != gpu && !topo.SameGroup(*p.Host.Device(gpu), *p.Host.Device(other))
	})
}

func (p Pool) freePartitions() []guest.Partition {
	return slices.DeleteFunc(slices.Clone(p.Partitions), func(part guest.Partition) bool { return len(outside(part.GPUs, p.Free)) > 0 })
}

// sets lists the sets of n that are worth rating: the free partitions, or else the one that grows from each GPU.
func (p Pool) sets(n int, distance distances) [][]hostscan.Address {
	var sets [][]hostscan.Address
	for _, part := range p.freePartitions() {
		sets = append(sets, part.GPUs)
	}
	if len(p.Partitions) == 0 {
		// Growth by nearness alone may lead every set onto a crowded node.
		roomy := p
		roomy.Free = slices.DeleteFunc(slices.Clone(p.Free), func(gpu hostscan.Address) bool {
			return p.Shortfall.of([]hostscan.Address{gpu}) >= shortfallStep
		})
		pools := []Pool{p}
		if len(roomy.Free) < len(p.Free) {
			pools = append(pools, roomy)
		}
		for _, pool := range pools {
			for _, seed := range pool.Free {
				sets = append(sets, pool.growFrom(seed, n, distance))
			}
		}
	}
	return slices.DeleteFunc(sets, func(gpus []hostscan.Address) bool { return len(gpus) != n || !p.allows(gpus) })
}

// growFrom adds the nearest GPU until there are n, or none fits. Of equally near ones it takes the one whose
// switch or node best fits what is still missing.
func (p Pool) growFrom(seed hostscan.Address, n int, distance distances) []hostscan.Address {
	gpus := p.groupOf(seed)
	for len(gpus) < n {
		missing, rest := n-len(gpus), outside(p.Free, gpus)
		var next []hostscan.Address
		var best []int
		for _, gpu := range rest {
			away := distance.to(gpu, gpus)
			mates := 0
			for _, other := range rest {
				if distance[pair{gpu, other}] < away[0] {
					mates++
				}
			}
			cost := append(farthestFirst(away), max(0, missing-mates), mates)
			if group := p.groupOf(gpu); len(group) <= missing && (next == nil || slices.Compare(cost, best) < 0) {
				next, best = group, cost
			}
		}
		if next == nil {
			break
		}
		gpus = append(gpus, next...)
	}
	slices.SortFunc(gpus, hostscan.Address.Compare)
	return gpus
}

// candidate is a set of GPUs with its merits, the weightiest first.
type candidate struct {
	gpus    []hostscan.Address
	unfit   int   // 1 if its nodes cannot hold the guest
	blocked int   // 1 if an active partition is in its way
	short   int   // its Shortfall, which weighs here in whole steps, and in full after kept
	spread  []int // the distance within each pair, the farthest first
	kept    int   // how many the guest has had
	broken  int   // the free partitions that it cuts into
	gaps    []int // the distance to each GPU that stays free, the nearest first
	toNICs  int   // the sum of the ranks of the paths to the nearest NICs
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(c.unfit-other.unfit, c.blocked-other.blocked, c.short/shortfallStep-other.short/shortfallStep,
		slices.Compare(c.spread, other.spread), other.kept-c.kept, c.short-other.short, c.broken-other.broken,
		slices.Compare(other.gaps, c.gaps), c.toNICs-other.toNICs)
}

func (p Pool) rate(gpus []hostscan.Address, distance distances) candidate {
	c := candidate{gpus: gpus, kept: len(among(gpus, p.Own)), short: p.Shortfall.of(gpus), blocked: min(1, len(Blockers(p.Partitions, gpus)))}
	if c.short > 100 {
		c.unfit = 1
	}
	nics := topo.Physical(p.Host.OfKind(hostscan.KindNIC))
	for i, gpu := range gpus {
		c.spread = append(c.spread, distance.to(gpu, gpus[:i])...)
		if nearest := topo.Nearest(p.Host, gpu, nics); len(nearest) > 0 {
			c.toNICs += topo.Rank(p.Host.Path(gpu, nearest[0].Address))
		}
	}
	c.spread = farthestFirst(c.spread)
	for _, part := range p.freePartitions() {
		c.broken += min(1, len(among(part.GPUs, gpus)))
	}
	for _, other := range outside(p.Free, gpus) {
		c.gaps = append(c.gaps, distance.to(other, gpus)[0])
	}
	slices.Sort(c.gaps)
	return c
}

type (
	pair      [2]hostscan.Address
	distances map[pair]int
)

// distances orders the pairs of free GPUs by their path class. Beyond the farthest class
// come GPUs on different sockets, and last GPUs of different models.
func (p Pool) distances() distances {
	h, all, farthest := p.Host, distances{}, topo.Rank(hostscan.SYS)
	nodeOf := func(gpu hostscan.Address) *hostscan.Node {
		if id, known := h.NodeOf(gpu); known {
			return h.Node(topo.HomeNode(h, id))
		}
		return nil
	}
	for i, a := range p.Free {
		all[pair{a, a}] = -1
		for _, b := range p.Free[:i] {
			d := topo.Rank(h.Path(a, b))
			if x, y := nodeOf(a), nodeOf(b); x != nil && y != nil && x.ID != y.ID && !topo.SameSocket(*x, *y) {
				d = farthest + 1
			}
			if h.Device(a).ID != h.Device(b).ID {
				d += farthest + 2
			}
			all[pair{a, b}], all[pair{b, a}] = d, d
		}
	}
	return all
}

// to returns the distances from gpu to others, the nearest first.
func (d distances) to(gpu hostscan.Address, others []hostscan.Address) []int {
	var each []int
	for _, other := range others {
		each = append(each, d[pair{gpu, other}])
	}
	slices.Sort(each)
	return each
}

func farthestFirst(distances []int) []int {
	return slices.SortedFunc(slices.Values(distances), func(a, b int) int { return b - a })
}

// among returns those of all that are in some, and outside the others.
func among(all, some []hostscan.Address) []hostscan.Address {
	return slices.DeleteFunc(slices.Clone(all), func(a hostscan.Address) bool { return !slices.Contains(some, a) })
}

func outside(all, some []hostscan.Address) []hostscan.Address {
	return slices.DeleteFunc(slices.Clone(all), func(a hostscan.Address) bool { return slices.Contains(some, a) })
}
