package topo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// CoresKnown reports whether the source lists any core of h.
func CoresKnown(h *hostscan.Host) bool {
	return slices.ContainsFunc(h.Nodes, func(n hostscan.Node) bool { return len(n.Cores) > 0 })
}

// UsableNodes lists the nodes that can back a cell: those with both CPUs and memory.
// The others are GPU or CXL memory, or cores without a memory channel of their own.
func UsableNodes(h *hostscan.Host) []hostscan.Node {
	known, gpuOf := CoresKnown(h), MemoryOwners(h)
	return list.Filter(h.Nodes, func(n hostscan.Node) bool {
		lacksCores, lacksMemory := known && len(n.Cores) == 0, n.Memory != nil && *n.Memory == 0
		return gpuOf[n.ID] == nil && !lacksCores && !lacksMemory
	})
}

// HomeNode returns id if that node is usable, and otherwise the nearest that is.
func HomeNode(h *hostscan.Host, id hostscan.NodeID) hostscan.NodeID {
	usable := list.Map(UsableNodes(h), func(n hostscan.Node) hostscan.NodeID { return n.ID })
	if len(usable) == 0 || h.Node(id) == nil || slices.Contains(usable, id) {
		return id
	}
	distances := h.Node(id).Distances
	return slices.MinFunc(usable, func(a, b hostscan.NodeID) int { return cmp.Compare(distances[a], distances[b]) })
}

// Pool returns a node's pool of hugepages of one size, if it has one.
func Pool(node *hostscan.Node, size hostscan.Size) (hostscan.HugepagePool, bool) {
	if node == nil {
		return hostscan.HugepagePool{}, false
	}
	return list.Find(node.Hugepages, func(p hostscan.HugepagePool) bool { return p.PageSize == size })
}

// Room is the most of a node's memory that guests may have together. Beyond it
// the host's kernel starts to kill processes.
func Room(memory hostscan.Size) hostscan.Size { return memory / 100 * 97 }

// RoomInPages returns how much of a node, whose memory is known, guests may have in pages
// of one size. Hugepages of any other size are lost to them.
func RoomInPages(node hostscan.Node, pageSize hostscan.Size) hostscan.Size {
	room := Room(*node.Memory)
	for _, pool := range node.Hugepages {
		if pool.PageSize != pageSize {
			room -= min(room, pool.PageSize*hostscan.Size(pool.Total))
		}
	}
	return room
}

// SameSocket reports whether two nodes are known to be parts of one processor.
func SameSocket(a, b hostscan.Node) bool {
	return len(a.Cores) > 0 && len(b.Cores) > 0 && a.Cores[0].Socket == b.Cores[0].Socket
}

// OtherPageSizes names the sizes of a node's hugepages, if it is known to have none of size. It is empty otherwise.
func OtherPageSizes(node *hostscan.Node, size hostscan.Size) string {
	if _, has := Pool(node, size); has {
		return ""
	}
	var sizes []string
	for _, pool := range node.Hugepages {
		sizes = append(sizes, pool.PageSize.String())
	}
	return strings.Join(sizes, ", ")
}
