package explain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

// machine is what all the processes on one host logged.
type machine struct {
	name       string
	started    bool // NCCL got through its start, so that its graph is whole
	networks   map[string]bool
	nics       map[string]bool // the RDMA devices that NCCL may use
	hcas       map[int]string
	withoutGDR map[string]bool
	links      map[string]nccllog.Link
	paths      rows // to NET nodes
	peers      rows // to GPUs
}

func machines(file string, log nccllog.Log) []machine {
	var all []machine
	index := map[string]int{}
	for _, p := range log.Processes {
		if _, seen := index[p.Host]; !seen {
			index[p.Host] = len(all)
			all = append(all, machine{
				name: p.Host + " in " + file, started: log.Started,
				networks: map[string]bool{}, nics: map[string]bool{}, hcas: map[int]string{}, withoutGDR: map[string]bool{},
				links: map[string]nccllog.Link{}, paths: rows{}, peers: rows{},
			})
		}
		all[index[p.Host]].add(p)
	}
	return all
}

func (m machine) add(p nccllog.Process) {
	if p.Network != "" {
		m.networks[p.Network] = true
	}
	for _, nic := range p.NICs {
		m.nics[nic] = true
	}
	maps.Copy(m.hcas, p.HCAs)
	for _, link := range p.Graph.Links {
		link.PortRate = max(link.PortRate, m.links[link.To].PortRate) // a cut may fall between a NIC and its port
		link.Bypassed = link.Bypassed || m.links[link.To].Bypassed
		m.links[link.To] = link
	}
	for _, name := range p.WithoutGDR {
		m.withoutGDR[name] = true
	}
	m.paths.add(p.Graph.Paths)
	m.peers.add(p.Graph.Peers)
}

// rows are the classes of the paths from each GPU, by NCCL's names of the nodes.
type rows map[string]map[string]hostscan.PathClass

// add keeps the longer of two rows, since the other was cut short.
func (r rows) add(more rows) {
	for gpu, row := range more {
		if len(row) > len(r[gpu]) {
			r[gpu] = row
		}
	}
}

// gpus lists the GPUs that have a row, in bus order.
func (m machine) gpus() []string {
	nodes := slices.AppendSeq(slices.Collect(maps.Keys(m.paths)), maps.Keys(m.peers))
	slices.SortFunc(nodes, byNode)
	return slices.Compact(nodes)
}

// socketsOnly says that the machine's "HCAs" are ordinary network interfaces.
func (m machine) socketsOnly() bool { return len(m.networks) == 1 && m.networks["Socket"] }

func (m machine) layout() layout {
	l := layout{name: m.name, origin: fromLog, diverted: len(m.withoutGDR) > 0}
	all := map[string]hostscan.PathClass{}
	for _, paths := range m.paths {
		maps.Copy(all, paths)
	}
	nets := slices.SortedFunc(maps.Keys(all), byNode)
	if m.socketsOnly() {
		nets = nil
	}
	for _, net := range nets {
		l.nics = append(l.nics, m.hcas[nccllog.NodeNumber(net)])
	}
	gpus := m.gpus()
	for _, node := range gpus {
		g := gpu{name: node}
		for _, net := range nets {
			g.toNICs = append(g.toNICs, m.paths[node][net])
		}
		if len(m.peers) > 0 {
			for _, peer := range gpus {
				g.toGPUs = append(g.toGPUs, cmp.Or(m.peers[node][peer], m.peers[peer][node]))
			}
		}
		l.gpus = append(l.gpus, g)
	}
	return l
}

func byNode(a, b string) int {
	return cmp.Or(cmp.Compare(nccllog.NodeNumber(a), nccllog.NodeNumber(b)), cmp.Compare(a, b))
}
