package ncclmap

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// A <cpu>'s numaid does two things in NCCL. Paths between two of them are SYS, and not PHB. And NCCL keeps a
// GPU's threads on the CPUs of the guest's node of that number, or leaves them alone if there is no such node.
// So a host node without a counterpart in the guest must not get a number that the guest has.
const (
	noNode      hostscan.NodeID = -1  // as in sysfs
	firstAbsent hostscan.NodeID = 100 // stands for host node 0
)

func (m Map) hostNode(p pair) hostscan.NodeID {
	if node, known := m.host.NodeOf(p.host.Address); known {
		return node
	}
	return noNode
}

func guestNode(p pair) hostscan.NodeID {
	if p.guest.Node == nil {
		return noNode
	}
	return *p.guest.Node
}

// nodes lists the distinct nodes of the pairs.
func (m Map) nodes(nodeOf func(pair) hostscan.NodeID) []hostscan.NodeID {
	return slices.Sorted(slices.Values(list.Distinct(list.Map(m.pairs, nodeOf))))
}

// numbering gives each pair its numaid.
func (m Map) numbering() func(pair) hostscan.NodeID {
	onHost := m.nodes(m.hostNode)
	// Nodes that the guest does not show are safe only with their processor stated.
	if onHost[0] == noNode || len(onHost) > 1 && !nccl.KnowsProcessor(m.machine()) {
		return guestNode
	}
	numbers := m.boundCells(onHost)
	bound := slices.Collect(maps.Values(numbers))
	for _, node := range onHost {
		if _, done := numbers[node]; done {
			continue
		}
		numbers[node] = firstAbsent + node
		if shown, ok := m.shownAs(node); ok && !slices.Contains(bound, shown) {
			numbers[node] = shown
		}
	}
	return func(p pair) hostscan.NodeID { return numbers[m.hostNode(p)] }
}

// failsOnVirtualInterface reports whether the file has several nodes, and cannot state their processor.
func (m Map) failsOnVirtualInterface() bool {
	return !nccl.KnowsProcessor(m.machine()) && len(m.nodes(m.numbering())) > 1
}

// boundCells gives a host node the cell whose memory it alone backs, if the domain has several cells and one such.
func (m Map) boundCells(onHost []hostscan.NodeID) map[hostscan.NodeID]hostscan.NodeID {
	numbers := map[hostscan.NodeID]hostscan.NodeID{}
	if m.domain == nil || len(m.domain.Cells) < 2 {
		return numbers
	}
	for _, node := range onHost {
		backed := list.Filter(m.domain.Cells, func(c guest.Cell) bool {
			return slices.Equal(c.Nodes, []hostscan.NodeID{node})
		})
		if len(backed) == 1 {
			numbers[node] = hostscan.NodeID(backed[0].ID)
		}
	}
	return numbers
}

// shownAs returns the node on which the guest shows all the devices of a host node, unless it shows far ones there too.
func (m Map) shownAs(node hostscan.NodeID) (shown hostscan.NodeID, ok bool) {
	shown = guestNode(m.pairs[slices.IndexFunc(m.pairs, func(p pair) bool { return m.hostNode(p) == node })])
	// The nodes of one socket may share a number where that is what places their threads.
	placesThreads := shown != noNode && len(m.guest.Nodes) > 1
	return shown, list.All(m.pairs, func(p pair) bool {
		if m.hostNode(p) == node {
			return guestNode(p) == shown
		}
		own, other := m.host.Node(node), m.host.Node(m.hostNode(p))
		return guestNode(p) != shown || placesThreads && own != nil && other != nil && topo.SameSocket(*own, *other)
	})
}
