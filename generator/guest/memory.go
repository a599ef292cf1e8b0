package guest

import (
	"reflect"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Claim is how much memory a guest takes from one place in pages of one size.
type Claim struct {
	Node     *hostscan.NodeID // nil where the guest is not bound to one node
	PageSize hostscan.Size    // 0 for ordinary pages
	Size     hostscan.Size
}

// Pages counts the hugepages.
func (c Claim) Pages() int { return int((c.Size + c.PageSize - 1) / c.PageSize) }

// Claims sums the cells' memory by host node and page size.
func (g *Layout) Claims(h *hostscan.Host) []Claim {
	var claims []Claim
	for _, cell := range g.Cells {
		claim := Claim{PageSize: cell.PageSize, Size: cell.Memory}
		if len(cell.Nodes) == 1 {
			claim.Node = &cell.Nodes[0]
		} else if len(h.Nodes) == 1 {
			claim.Node = &h.Nodes[0].ID
		}
		i := slices.IndexFunc(claims, func(other Claim) bool {
			return other.PageSize == claim.PageSize && reflect.DeepEqual(other.Node, claim.Node)
		})
		if i >= 0 {
			claims[i].Size += claim.Size
		} else if claim.Size > 0 {
			claims = append(claims, claim)
		}
	}
	return claims
}

// PageSizes lists the sizes of the guest's hugepages, each once.
func (g *Layout) PageSizes(h *hostscan.Host) (sizes []hostscan.Size) {
	for _, m := range g.Claims(h) {
		if m.PageSize > 0 && !slices.Contains(sizes, m.PageSize) {
			sizes = append(sizes, m.PageSize)
		}
	}
	return sizes
}
