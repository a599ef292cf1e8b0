package plan

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) neighbours() []Neighbour {
	return slices.DeleteFunc(slices.Clone(p.spec.Neighbours), func(n Neighbour) bool { return n.Name == p.guest.Name })
}

// heldDevices maps the neighbours' devices to their names.
func (p *planner) heldDevices() map[hostscan.Address]string {
	held := map[hostscan.Address]string{}
	for _, n := range p.neighbours() {
		for _, a := range n.Devices {
			held[a] = n.Name
		}
	}
	return held
}

// heldCPUs lists the CPUs of the neighbours that can run beside this guest.
func (p *planner) heldCPUs() []hostscan.CPU {
	var cpus []hostscan.CPU
	chosen := topo.Addresses(p.devices)
	for _, n := range p.neighbours() {
		if slices.ContainsFunc(n.Devices, func(a hostscan.Address) bool { return slices.Contains(chosen, a) }) {
			p.Notef("the domain %s has some of the same devices; only one of the two can run at a time", n.Name)
		} else {
			cpus = append(cpus, n.CPUs...)
		}
	}
	return cpus
}
