package status

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Resource is what a pool holds.
type Resource string

// The resources.
const (
	Cores     Resource = "cores"
	Hugepages Resource = "hugepages"
)

// Pool is a node's cores, or its hugepages of one size.
type Pool struct {
	Node     hostscan.NodeID `json:"node"`
	Resource Resource        `json:"resource"`
	PageSize hostscan.Size   `json:"page_size,omitempty"`
	Total    int             `json:"total"`
	// Unassigned is how many no known holder has. It is nil where the domains are not known.
	Unassigned *int `json:"unassigned"`
	// Free is the same number where every kind of holder was looked for, and otherwise nil.
	Free    *int     `json:"free"`
	Holders []Holder `json:"holders"`
}

func (s survey) pools() []Pool {
	pools := []Pool{}
	for _, node := range s.Host.Nodes {
		if len(node.Cores) > 0 {
			pools = append(pools, s.cores(node))
		}
	}
	if _, unknown := s.Host.Lacks(hostscan.FactHugepages); unknown {
		return pools
	}
	for _, size := range s.pageSizes() {
		for _, node := range s.Host.Nodes {
			if pool := s.pages(node, size); pool.Total > 0 || len(pool.Holders) > 0 {
				pools = append(pools, pool)
			}
		}
	}
	return pools
}

// leave records how much of a pool is left, as far as that is known.
func (s survey) leave(p *Pool, left int, certain bool) {
	if s.NoDomains == nil {
		p.Unassigned = &left
	}
	if s.NoPlans == nil && certain {
		p.Free = p.Unassigned
	}
}

// cores counts a core as held where any of its threads is, as the planner does.
func (s survey) cores(node hostscan.Node) Pool {
	pool := Pool{Node: node.ID, Resource: Cores, Total: len(node.Cores), Holders: []Holder{}}
	var held []hostscan.CPU
	for _, t := range s.Tenants {
		holder := holderOf(t)
		holder.CPUs = list.Common(t.CPUs, node.CPUs())
		holder.Count = len(tenancy.CoresWith(node.Cores, holder.CPUs))
		if holder.Count > 0 {
			pool.Holders = append(pool.Holders, holder)
		}
		held = append(held, holder.CPUs...)
	}
	forGuests := hostscan.Node{Cores: topo.DivideCores(s.Host, node).Guest}.CPUs()
	host, left := Holder{Kind: ByHost}, 0
	for _, core := range node.Cores {
		switch {
		case len(list.Common(core.Threads, held)) > 0:
		case len(list.Common(core.Threads, forGuests)) > 0:
			left++
		default:
			host.Count++
			host.CPUs = append(host.CPUs, core.Threads...)
		}
	}
	if host.Count > 0 {
		slices.Sort(host.CPUs)
		pool.Holders = append(pool.Holders, host)
	}
	s.leave(&pool, left, true)
	return pool
}

// pageSizes lists the sizes of hugepage that the host has or that a domain asks for.
func (s survey) pageSizes() []hostscan.Size {
	sizes := map[hostscan.Size]bool{}
	for _, node := range s.Host.Nodes {
		for _, pool := range node.Hugepages {
			sizes[pool.PageSize] = true
		}
	}
	for _, t := range s.Tenants {
		for _, g := range t.All() {
			for _, cell := range g.Cells {
				sizes[cell.PageSize] = true
			}
		}
	}
	delete(sizes, 0)
	return slices.Sorted(maps.Keys(sizes))
}

// pages takes from the kernel's free pages those that domains will need when they start.
func (s survey) pages(node hostscan.Node, size hostscan.Size) Pool {
	kernel, _ := topo.Pool(&node, size)
	pool := Pool{Node: node.ID, Resource: Hugepages, PageSize: size, Total: kernel.Total, Holders: []Holder{}}
	var claims []tenancy.Tenant
	mapped := 0
	for _, t := range s.Tenants {
		holder := holderOf(t)
		holder.Count = s.pagesOf(node.ID, size, t.All()...)
		if holder.Count > 0 {
			pool.Holders = append(pool.Holders, holder)
		}
		claim := t
		claim.Memory = map[hostscan.NodeID]hostscan.Size{node.ID: hostscan.Size(holder.Count) * size}
		claims = append(claims, claim)
		if t.State() == tenancy.Running {
			mapped += s.pagesOf(node.ID, size, t.Live)
		}
	}
	// Domains that cannot run together use the same pages.
	claimed := max(int(tenancy.Ledger{Host: s.Host, Tenants: claims}.Beside(nil).Memory[node.ID].Size/size), mapped)
	if kernel.Free != nil && s.NoDomains == nil {
		if others := kernel.Total - *kernel.Free - mapped; others > 0 {
			pool.Holders = append(pool.Holders, Holder{Kind: ByHost, Count: others})
			claimed += others
		}
	}
	s.leave(&pool, max(kernel.Total-claimed, 0), kernel.Free != nil || kernel.Total == 0)
	return pool
}

// pagesOf counts the pages of one size that a domain takes from a node, in the largest of its forms.
func (s survey) pagesOf(node hostscan.NodeID, size hostscan.Size, forms ...*guest.Layout) int {
	var most hostscan.Size
	for _, g := range forms {
		part := *g
		part.Cells = list.Filter(g.Cells, func(c guest.Cell) bool { return c.PageSize == size })
		most = max(most, tenancy.HoldingOf(s.Host, &part).Memory[node])
	}
	return guest.Claim{PageSize: size, Size: most}.Pages()
}
