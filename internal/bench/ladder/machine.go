package ladder

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Hardware is what really lies under a machine. A guest's own tree may be flat or wrong, and its links invented.
type Hardware struct {
	Host *hostscan.Host
	// Live says that Host shows ACS and ATS as they are now, which a saved scan does not.
	Live bool
	// OnHost gives the host's address for each of the guest's. It is nil on bare metal.
	OnHost map[hostscan.Address]hostscan.Address
	// Pairs gives GPUs their NICs, by the machine's own addresses. It may be nil.
	Pairs map[hostscan.Address]hostscan.Address
}

// Device returns the host's record of one of the machine's functions, or nil.
func (h Hardware) Device(own hostscan.Address) *hostscan.Device {
	if h.OnHost == nil {
		return h.Host.Device(own)
	}
	onHost, passed := h.OnHost[own]
	if !passed {
		return nil
	}
	return h.Host.Device(onHost)
}

// Source is what is known of a machine.
type Source struct {
	Name      string
	Scan      *hostscan.Host
	Hardware  *Hardware // nil in a guest whose host is unknown
	Inventory messages.Inventory
	NICs      []hostscan.Device // the rails, in order; they need not be in Scan
}

// Machine is a machine's GPUs and rails, and which of them belong together.
type Machine struct {
	name  string
	gpus  []gpu
	rails []rail
	pairs []pair

	tree                  *hostscan.Host // the host's where that is known, and otherwise the machine's own
	cudaError, verbsError string
}

// place is where a device sits.
type place struct {
	address hostscan.Address // on the machine itself
	device  *hostscan.Device // in the machine's tree; nil if it is not there
	link    float64          // GB/s of the narrowest PCIe link between it and the CPU; 0 if unknown
}

type gpu struct {
	place
	name   string
	number messages.GPUNumber
}

func (g gpu) String() string { return fmt.Sprintf("%s (%s)", g.name, g.address) }

type rail struct {
	place
	name    string
	port    messages.Port
	problem string // why it cannot carry traffic
}

// inSoftware holds for Soft-RoCE and its like, whose rate is that of a busy CPU.
func (r rail) inSoftware() bool { return r.port.Address == "" }

// pair is a GPU and a NIC beside it, by position from 1.
type pair struct{ gpu, nic int }

// Describe matches what the runner found with the scan.
func Describe(s Source) Machine {
	hardware := cmp.Or(s.Hardware, &Hardware{Host: s.Scan})
	m := Machine{name: s.Name, tree: hardware.Host, cudaError: s.Inventory.CUDAError, verbsError: s.Inventory.VerbsError}
	locate := func(address hostscan.Address) place {
		p := place{address: address, device: hardware.Device(address)}
		if p.device != nil && s.Hardware != nil {
			p.link = narrowestLink(m.tree, p.device)
		}
		return p
	}
	for number, found := range s.Inventory.GPUs {
		address, _ := hostscan.ParseAddress(found.Address) // the runner formats it from numbers
		m.gpus = append(m.gpus, gpu{place: locate(address), number: messages.GPUNumber(number)})
	}
	slices.SortStableFunc(m.gpus, func(a, b gpu) int { return a.address.Compare(b.address) })
	names := topo.NamesOf(s.Scan)
	for i := range m.gpus {
		m.gpus[i].name = cmp.Or(names[m.gpus[i].address], fmt.Sprint("GPU", i))
	}
	for _, nic := range s.NICs {
		r := railOf(nic, s.Inventory.Ports)
		r.name = cmp.Or(r.name, names.Full(nic.Address))
		if nic.Kind() == hostscan.KindNIC {
			r.place = locate(nic.Address)
		}
		m.rails = append(m.rails, r)
	}
	m.pairUp(hardware.Pairs)
	return m
}

// narrowestLink goes by what the links can do, so that one that trained lower shows as slow.
// It is 0 for a virtual function, which may have been given only a part of its card, and for a Grace GPU, whose data takes NVLink.
func narrowestLink(h *hostscan.Host, d *hostscan.Device) float64 {
	if d.PF != nil || topo.IsCoherentGPU(*d) {
		return 0
	}
	narrowest := d.MaxLink.Bandwidth()
	for _, bridge := range h.Bridges(d.Address) {
		narrowest = min(narrowest, bridge.MaxLink.Bandwidth())
	}
	return narrowest
}

// railOf takes the first active port of a NIC.
func railOf(nic hostscan.Device, offered []messages.Port) rail {
	if nic.RDMA == nil {
		return rail{problem: "it has no RDMA device"}
	}
	r := rail{name: nic.RDMA.Name, problem: "libibverbs does not offer it"}
	for _, port := range offered {
		chosen := slices.ContainsFunc(nic.RDMA.Ports, func(p hostscan.RDMAPort) bool { return p.Number == port.Number })
		if port.Device != r.name || !chosen {
			continue
		}
		if port.State == "ACTIVE" {
			return rail{name: r.name, port: port}
		}
		r.problem = fmt.Sprintf("it has no active port: port %d is %s", port.Number, port.State)
	}
	return r
}

// path is the class of the way between a GPU and a NIC.
func (m Machine) path(p pair) hostscan.PathClass {
	gpu, nic := m.gpus[p.gpu-1].device, m.rails[p.nic-1].device
	if gpu == nil || nic == nil {
		return hostscan.PathUnknown
	}
	return m.tree.Path(gpu.Address, nic.Address)
}

// sharesSwitch reports whether the traffic of p need not pass through the CPU.
func (m Machine) sharesSwitch(p pair) bool {
	return m.path(p) == hostscan.PIX || m.path(p) == hostscan.PXB
}

// links lists the bridges between the GPU and the NIC of p that are above only one of them. Each stands for a PCIe link.
func (m Machine) links(p pair) []*hostscan.Device {
	gpu, nic := m.gpus[p.gpu-1].device, m.rails[p.nic-1].device
	if gpu == nil || nic == nil {
		return nil
	}
	aboveGPU, aboveNIC := m.tree.Bridges(gpu.Address), m.tree.Bridges(nic.Address)
	return slices.DeleteFunc(slices.Concat(aboveGPU, aboveNIC), func(bridge *hostscan.Device) bool {
		return slices.Contains(aboveGPU, bridge) && slices.Contains(aboveNIC, bridge)
	})
}

// pairUp gives each GPU a NIC, and then each working NIC that is left over a GPU.
// A GPU gets a NIC that is down only if none as near is up.
func (m *Machine) pairUp(given map[hostscan.Address]hostscan.Address) {
	if len(m.gpus) == 0 || len(m.rails) == 0 {
		return
	}
	for g, gpu := range m.gpus {
		var choices []pair
		for n, rail := range m.rails {
			choices = append(choices, pair{g + 1, n + 1})
			if nic, isGiven := given[gpu.address]; isGiven && nic == rail.address && rail.problem == "" {
				choices = choices[n:]
				break
			}
		}
		m.pairs = append(m.pairs, slices.MinFunc(choices, m.byMerit))
	}
	for n, rail := range m.rails {
		if rail.problem != "" || m.gpuOf(n+1) > 0 {
			continue
		}
		var choices []pair
		for g := range m.gpus {
			choices = append(choices, pair{g + 1, n + 1})
		}
		m.pairs = append(m.pairs, slices.MinFunc(choices, m.byMerit))
	}
	slices.SortFunc(m.pairs, func(a, b pair) int { return cmp.Or(a.gpu-b.gpu, a.nic-b.nic) })
}

// byMerit puts the nearer pair first, then one whose NIC is up, then the one whose devices are in fewer pairs so far.
func (m *Machine) byMerit(a, b pair) int {
	merit := func(p pair) []int {
		var hops, down, load int
		if m.sharesSwitch(p) {
			hops = len(m.links(p))
		}
		if m.rails[p.nic-1].problem != "" {
			down = 1
		}
		for _, other := range m.pairs {
			if other.gpu == p.gpu || other.nic == p.nic {
				load++
			}
		}
		return []int{topo.Rank(m.path(p)), hops, down, load}
	}
	return slices.Compare(merit(a), merit(b))
}

// gpuOf returns the nearest GPU that is paired with a NIC, or 0.
func (m Machine) gpuOf(nic int) int {
	own := slices.DeleteFunc(slices.Clone(m.pairs), func(p pair) bool { return p.nic != nic })
	if len(own) == 0 {
		return 0
	}
	return slices.MinFunc(own, func(a, b pair) int { return topo.Rank(m.path(a)) - topo.Rank(m.path(b)) }).gpu
}
