package cells

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) chooseNodes() {
	usable, holdsDevice := topo.UsableNodes(p.host), p.deviceNodes()
	if len(usable) == 0 {
		if len(p.host.Nodes) > 0 {
			p.Problemf("none of the host's NUMA nodes has both CPUs and memory; check the scan")
		}
		p.shares = []share{{whole: true}}
		return
	}
	listed, _ := p.req.Nodes.List() // the spec has been checked
	p.checkList(listed, usable, holdsDevice)
	gpus, whole := p.gpusByNode(usable)
	for _, node := range usable {
		s := share{node: node, gpus: gpus[node.ID], whole: whole}
		wanted := slices.Contains(s.gpus, true) || holdsDevice[node.ID] || slices.Contains(listed, node.ID)
		if p.req.Nodes == guest.DefaultNodes {
			wanted = wanted || whole
		} else if len(s.gpus) == 0 {
			// A node without GPUs is divided among those of its socket, so that guests with different GPUs get different cores.
			for _, other := range usable {
				if topo.SameSocket(node, other) {
					s.gpus = append(s.gpus, gpus[other.ID]...)
				}
			}
			wanted = wanted || p.req.Nodes == guest.SocketNodes && slices.Contains(s.gpus, true)
		}
		if wanted {
			p.shares = append(p.shares, s)
		}
	}
	if len(p.shares) == 0 {
		p.shares = []share{{node: usable[0]}}
	}
}

func (p *planner) checkList(listed []hostscan.NodeID, usable []hostscan.Node, holdsDevice map[hostscan.NodeID]bool) {
	if listed == nil {
		return
	}
	var ids, missing []hostscan.NodeID
	for _, node := range usable {
		ids = append(ids, node.ID)
		if holdsDevice[node.ID] && !slices.Contains(listed, node.ID) {
			missing = append(missing, node.ID)
		}
	}
	if slices.ContainsFunc(listed, func(id hostscan.NodeID) bool { return !slices.Contains(ids, id) }) {
		p.Problemf("--nodes %s: a cell needs CPUs and memory, which only the host's %s can give; choose among those", p.req.Nodes, topo.NodeList(ids))
	} else if missing != nil {
		p.Problemf("--nodes %s leaves out %s, where some of the chosen devices are; give --nodes %s, or leave those devices out",
			p.req.Nodes, topo.NodeList(missing), idset.Format(append(missing, listed...)))
	}
}

func (p *planner) deviceNodes() map[hostscan.NodeID]bool {
	holds := map[hostscan.NodeID]bool{}
	var unknown int
	for _, d := range p.req.Devices {
		node, known := p.host.NodeOf(d.Address)
		if !known {
			unknown++
			continue
		}
		home := topo.HomeNode(p.host, node)
		holds[home] = true
		if home != node {
			p.Notef("host node %d lacks CPUs or memory: its devices join the cell of node %d", node, home)
		}
	}
	if unknown > 0 {
		p.Notef("the host reports no NUMA node for %d of the chosen devices: they get none in the guest", unknown)
	}
	return holds
}

// gpusByNode counts a GPU of unknown node on every node.
func (p *planner) gpusByNode(usable []hostscan.Node) (gpus map[hostscan.NodeID][]bool, whole bool) {
	gpus, whole = map[hostscan.NodeID][]bool{}, true
	for _, gpu := range p.host.OfKind(hostscan.KindGPU) {
		chosen := slices.ContainsFunc(p.req.Devices, func(d hostscan.Device) bool { return d.Address == gpu.Address })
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
