package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

func (p *planner) avoided(core hostscan.Core) bool {
	return slices.ContainsFunc(core.Threads, func(t hostscan.CPU) bool {
		_, held := p.req.Others.CPUs[t]
		return held
	})
}

// pinnedOn returns a clause that names the domains that are pinned on the nodes of shares, or "".
func (p *planner) pinnedOn(shares ...share) string {
	var names []string
	for _, s := range shares {
		for _, cpu := range s.node.CPUs() {
			if name := p.req.Others.CPUs[cpu]; name != "" {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " (cores there are promised to " + tenancy.DomainList(names) + ")"
}

// left returns what remains of limit on a node once the others have theirs.
func (p *planner) left(node hostscan.NodeID, limit hostscan.Size) hostscan.Size {
	return limit - min(limit, p.req.Others.Memory[node].Size)
}
