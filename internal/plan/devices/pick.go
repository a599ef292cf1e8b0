package devices

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Shortfall returns the percentage of its cores or memory that a guest would lack
// on the nodes of gpus, and more than 100 if it does not fit there at all.
type Shortfall func(gpus []hostscan.Address) int

// tolerated is the most Shortfall that weighs less than the GPUs' nearness to each other.
const tolerated = 24

// Pool is the GPUs that a guest can be given.
type Pool struct {
	Host       *hostscan.Host
	Free       []hostscan.Address // in address order
	Partitions []guest.Partition  // if there are any, a guest gets one of them
	Own        []hostscan.Address // what the guest has had so far
	Shortfall  Shortfall          // may be nil
	IgnoreNICs bool               // otherwise their nearness decides between sets that are equal in all else
}

// Pick returns the best n of the free GPUs in address order, or nil if no n of them can go together.
// A guest that has n keeps them.
func (p Pool) Pick(n int) []hostscan.Address {
	if own := list.Common(p.Free, p.Own); len(own) == n && p.allows(own) {
		return own
	}
	if p.Shortfall == nil {
		p.Shortfall = func([]hostscan.Address) int { return 0 }
	}
	distance := p.distances()
	var rated []candidate
	for _, gpus := range p.sets(n, distance) {
		if len(gpus) == n && p.allows(gpus) {
			rated = append(rated, p.rate(gpus, distance))
		}
	}
	if len(rated) == 0 {
		return nil
	}
	return slices.MinFunc(rated, func(a, b candidate) int { return slices.Compare(a.cost, b.cost) }).gpus
}

// allows reports whether gpus part no IOMMU group, and are a partition where they must be.
func (p Pool) allows(gpus []hostscan.Address) bool {
	whole := list.All(gpus, func(gpu hostscan.Address) bool { return len(list.Without(p.groupOf(gpu), gpus)) == 0 })
	return whole && (len(p.Partitions) == 0 || PartitionOf(p.Partitions, gpus) != nil)
}

// groupOf returns gpu with the free GPUs that no other guest could then have.
func (p Pool) groupOf(gpu hostscan.Address) []hostscan.Address {
	return tenancy.Of(p.Host).Contested(p.Free, []hostscan.Address{gpu})
}

func (p Pool) freePartitions() [][]hostscan.Address {
	all := list.Map(p.Partitions, func(part guest.Partition) []hostscan.Address { return part.GPUs })
	return list.Filter(all, func(gpus []hostscan.Address) bool { return len(list.Without(gpus, p.Free)) == 0 })
}

// sets lists those that are worth rating: the free partitions, or else the set that grows from each GPU.
func (p Pool) sets(n int, distance distances) [][]hostscan.Address {
	if len(p.Partitions) > 0 {
		return p.freePartitions()
	}
	sets := list.Map(p.Free, func(seed hostscan.Address) []hostscan.Address { return p.growFrom(seed, n, distance) })
	// Growth by nearness alone may lead every set onto a crowded node, so it is repeated without those nodes.
	roomy := list.Filter(p.Free, func(a hostscan.Address) bool {
		return p.Shortfall([]hostscan.Address{a}) <= tolerated
	})
	if len(roomy) < len(p.Free) {
		p.Free = roomy
		sets = append(sets, p.sets(n, distance)...)
	}
	return sets
}

// growFrom adds the nearest GPU until there are n, or none fits. Of equally near ones it takes the one whose
// switch or node best fits what is still missing.
func (p Pool) growFrom(seed hostscan.Address, n int, distance distances) []hostscan.Address {
	gpus := p.groupOf(seed)
	for len(gpus) < n {
		missing, rest := n-len(gpus), list.Without(p.Free, gpus)
		var next []hostscan.Address
		var best []int
		for _, gpu := range rest {
			away := distance.to(gpu, gpus)
			// Those that are nearer to gpu than the set is share its switch or node.
			mates, _ := slices.BinarySearch(distance.to(gpu, rest), away[0])
			cost := append(largestFirst(away), max(0, missing-mates), mates)
			if next != nil && slices.Compare(cost, best) >= 0 {
				continue
			}
			if group := p.groupOf(gpu); len(group) <= missing {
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

// candidate is a set of GPUs with its costs, the weightiest first.
type candidate struct {
	gpus []hostscan.Address
	cost []int
}

func (p Pool) rate(gpus []hostscan.Address, distance distances) candidate {
	var spread []int // the distance within each pair
	toNICs, nics := 0, topo.Physical(p.Host.OfKind(hostscan.KindNIC))
	for i, gpu := range gpus {
		spread = append(spread, distance.to(gpu, gpus[:i])...)
		if nearest := topo.Nearest(p.Host, gpu, nics); len(nearest) > 0 && !p.IgnoreNICs {
			toNICs += topo.Rank(p.Host.Path(gpu, nearest[0].Address))
		}
	}
	// The best fit leaves the other GPUs far away, so that a switch or node is filled before the next is begun.
	nearness := list.Map(list.Without(p.Free, gpus), func(a hostscan.Address) int { return -distance.to(a, gpus)[0] })
	cutInto := list.Filter(p.freePartitions(), func(part []hostscan.Address) bool {
		return len(list.Common(part, gpus)) > 0
	})
	lack := p.Shortfall(gpus)
	unfit, blocked := max(0, lack-100), min(1, len(Blockers(p.Partitions, gpus)))
	crowding := max(0, lack-tolerated)
	return candidate{gpus, slices.Concat(
		[]int{unfit, blocked, crowding}, largestFirst(spread),
		[]int{len(list.Without(gpus, p.Own)), lack, len(cutInto)}, largestFirst(nearness), []int{toNICs},
	)}
}

func largestFirst(costs []int) []int {
	slices.SortFunc(costs, func(a, b int) int { return b - a })
	return costs
}

type (
	pair      [2]hostscan.Address
	distances map[pair]int
)

// distances orders the pairs of free GPUs by their path class. Beyond the farthest class
// come GPUs on different sockets, and last GPUs of different models.
func (p Pool) distances() distances {
	h, all, farthest := p.Host, distances{}, topo.Rank(hostscan.SYS)
	nodes := map[hostscan.Address]*hostscan.Node{}
	for i, a := range p.Free {
		if id, known := h.NodeOf(a); known {
			nodes[a] = h.Node(topo.HomeNode(h, id))
		}
		all[pair{a, a}] = -1
		for _, b := range p.Free[:i] {
			d := topo.Rank(h.Path(a, b))
			if x, y := nodes[a], nodes[b]; x != nil && y != nil && x.ID != y.ID && !topo.SameSocket(*x, *y) {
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
	each := list.Map(others, func(other hostscan.Address) int { return d[pair{gpu, other}] })
	slices.Sort(each)
	return each
}

// PartitionOf returns the partition that has exactly these GPUs, which are in address order, or nil.
func PartitionOf(partitions []guest.Partition, gpus []hostscan.Address) *guest.Partition {
	if p, found := list.Find(partitions, func(p guest.Partition) bool { return slices.Equal(p.GPUs, gpus) }); found {
		return &p
	}
	return nil
}

// Blockers returns the ids of the active partitions that keep the one of these GPUs from being activated.
func Blockers(partitions []guest.Partition, gpus []hostscan.Address) []int {
	var ids []int
	for _, p := range partitions {
		if p.Active && !slices.Equal(p.GPUs, gpus) && len(list.Common(p.GPUs, gpus)) > 0 {
			ids = append(ids, p.ID)
		}
	}
	return ids
}
