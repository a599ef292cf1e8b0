package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// share is the part of one host node that the guest may have.
type share struct {
	node hostscan.Node
	// gpus has an entry for each GPU that the node is divided among, true for the guest's.
	gpus      []bool
	hasDevice bool // one of the guest's devices is on the node
	whole     bool // the guest has every GPU of the host
}

func (s share) ownGPUs() int { return len(list.Common(s.gpus, []bool{true})) }

// fraction is 0 on a node where the guest has only other devices.
func (s share) fraction() float64 {
	if s.whole {
		return 1
	}
	return float64(s.ownGPUs()) / float64(max(1, len(s.gpus)))
}

func (p *planner) chooseNodes() {
	usable, withDevices := topo.UsableNodes(p.host), p.deviceNodes()
	if len(usable) == 0 {
		if len(p.host.Nodes) > 0 {
			p.Unsupportedf("", "none of the host's NUMA nodes has both CPUs and memory; check the scan")
		}
		p.shares = []share{{whole: true}}
		return
	}
	listed, _ := p.req.Nodes.List() // the spec has been checked
	if listed != nil {
		p.checkList(listed, usable, withDevices)
	}
	gpus, whole := p.gpusByNode(usable)
	for _, node := range usable {
		s := share{node, gpus[node.ID], slices.Contains(withDevices, node.ID), whole}
		wanted := s.ownGPUs() > 0 || s.hasDevice || slices.Contains(listed, node.ID)
		if p.req.Nodes == guest.DefaultNodes {
			wanted = wanted || whole
		} else if len(s.gpus) == 0 {
			// A node without GPUs is divided among those of its socket, so that their guests get different cores.
			for _, other := range usable {
				if topo.SameSocket(node, other) {
					s.gpus = append(s.gpus, gpus[other.ID]...)
				}
			}
			wanted = wanted || p.req.Nodes == guest.SocketNodes && s.ownGPUs() > 0
		}
		if wanted {
			p.shares = append(p.shares, s)
		}
	}
	if len(p.shares) == 0 {
		p.shares = []share{{node: usable[0]}}
	}
}

func (p *planner) checkList(listed []hostscan.NodeID, usable []hostscan.Node, withDevices []hostscan.NodeID) {
	ids := list.Map(usable, func(n hostscan.Node) hostscan.NodeID { return n.ID })
	missing := list.Without(list.Common(ids, withDevices), listed)
	if len(list.Without(listed, ids)) > 0 {
		p.BadSettingf("nodes", "--nodes %s: only the host's %s can give a cell its CPUs and memory",
			p.req.Nodes, topo.NodeList(ids))
	} else if len(missing) > 0 {
		p.BadSettingf("nodes", "--nodes %s leaves out %s, where chosen devices are; give --nodes %s",
			p.req.Nodes, topo.NodeList(missing), idset.Format(append(missing, listed...)))
	}
}

// deviceNodes returns the node of each device that has one.
func (p *planner) deviceNodes() (nodes []hostscan.NodeID) {
	for _, d := range p.req.Devices {
		if node, known := p.host.NodeOf(d.Address); known {
			home := topo.HomeNode(p.host, node)
			nodes = append(nodes, home)
			if home != node {
				p.Notef("host node %d lacks CPUs or memory: its devices join the cell of node %d", node, home)
			}
		}
	}
	if unknown := len(p.req.Devices) - len(nodes); unknown > 0 {
		p.Notef("the host reports no NUMA node for %d of the chosen devices: they get none in the guest", unknown)
	}
	return nodes
}

// gpusByNode counts a GPU of unknown node on every node.
func (p *planner) gpusByNode(usable []hostscan.Node) (gpus map[hostscan.NodeID][]bool, whole bool) {
	gpus, whole = map[hostscan.NodeID][]bool{}, true
	passed := topo.Addresses(p.req.Devices)
	for _, gpu := range p.host.OfKind(hostscan.KindGPU) {
		chosen := slices.Contains(passed, gpu.Address)
		if !chosen && (gpu.PF != nil || topo.IsHostDisplay(p.host, gpu)) {
			continue
		}
		whole = whole && chosen
		node, known := p.host.NodeOf(gpu.Address)
		home := topo.HomeNode(p.host, node)
		for _, n := range usable {
			if !known || n.ID == home {
				gpus[n.ID] = append(gpus[n.ID], chosen)
			}
		}
	}
	return gpus, whole
}
