package split

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// socketWeight counts a guest's GPUs on the socket of a node that has no GPU, if --nodes adds that node.
func (s *splitter) socketWeight(share []hostscan.Device, node hostscan.Node) int {
	listed, _ := s.req.Spec.Nodes.List()
	added := s.req.Spec.Nodes == guest.SocketNodes || slices.Contains(listed, node.ID)
	if !added || s.weight(s.host.OfKind(hostscan.KindGPU), node.ID) > 0 {
		return 0
	}
	gpus := 0
	for _, other := range topo.UsableNodes(s.host) {
		if topo.SameSocket(node, other) {
			gpus += s.weight(topo.GPUs(share), other.ID)
		}
	}
	return gpus
}

// nodesOf returns --nodes for one guest. Of a list, it gets the nodes that it has a claim to.
func (s *splitter) nodesOf(share []hostscan.Device) guest.Nodes {
	listed, _ := s.req.Spec.Nodes.List()
	own := slices.DeleteFunc(listed, func(id hostscan.NodeID) bool {
		node := s.host.Node(id) // planning reports one that does not exist
		return node != nil && s.weight(share, id) == 0 && s.socketWeight(share, *node) == 0
	})
	return cmp.Or(guest.Nodes(idset.Format(own)), s.req.Spec.Nodes)
}
