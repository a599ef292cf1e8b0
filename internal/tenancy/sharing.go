package tenancy

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Tie is why two functions belong to one guest.
type Tie int

// The ties, from the weakest.
const (
	NoTie Tie = iota
	// SameCard and DataDirect functions work in different guests, but a plan keeps them together.
	SameCard
	DataDirect
	// ParentAndVF ties a virtual function to its parent, with whose driver it vanishes.
	ParentAndVF
	SameGroup
	SameFunction
)

// Excludes reports whether guests that have two functions with this tie cannot run at the same time.
func (t Tie) Excludes() bool { return t >= ParentAndVF }

// TieOf returns the strongest tie between two functions.
func TieOf(a, b hostscan.Device) Tie { return tieOf(&a, &b) }

// Tied returns the functions of h that have a tie to d, which is among them.
func Tied(h *hostscan.Host, d hostscan.Device) []hostscan.Device {
	var tied []hostscan.Device
	for i := range h.Devices {
		if tieOf(&d, &h.Devices[i]) != NoTie {
			tied = append(tied, h.Devices[i])
		}
	}
	return tied
}

// tieOf takes pointers, since copying a host's hundreds of devices would take longer than comparing them.
func tieOf(a, b *hostscan.Device) Tie {
	is := func(link *hostscan.Address, d *hostscan.Device) bool { return link != nil && *link == d.Address }
	switch {
	case a.Address == b.Address:
		return SameFunction
	case topo.SameGroup(*a, *b):
		return SameGroup
	case is(a.PF, b) || is(b.PF, a):
		return ParentAndVF
	case is(a.DataDirectOf, b) || is(b.DataDirectOf, a):
		return DataDirect
	case a.Address.SameSlot(b.Address) && a.PF == nil && b.PF == nil:
		return SameCard
	}
	return NoTie
}

// Overlap is what one guest cannot have while another runs.
type Overlap struct {
	// Devices are those that the other has too, or cannot do without.
	Devices []hostscan.Address `json:"devices,omitempty"`
	// CPUs are all threads of the cores that both hold.
	CPUs []hostscan.CPU `json:"cpus,omitempty"`
}

// Overlap returns the part of own that it cannot share with other.
func (l Ledger) Overlap(own, other Holding) Overlap {
	cpus := list.Common(own.CPUs, other.CPUs)
	for _, node := range l.Host.Nodes {
		shared := CoresWith(CoresWith(node.Cores, own.CPUs), other.CPUs)
		cpus = append(cpus, hostscan.Node{Cores: shared}.CPUs()...)
	}
	slices.Sort(cpus)
	return Overlap{Devices: l.Contested(own.Devices, other.Devices), CPUs: slices.Compact(cpus)}
}

// Contested returns those of own that a guest cannot have while one with the other devices runs.
func (l Ledger) Contested(own, other []hostscan.Address) []hostscan.Address {
	others := list.Map(other, l.device)
	return list.Filter(own, func(a hostscan.Address) bool {
		d := l.device(a)
		return slices.ContainsFunc(others, func(other hostscan.Device) bool { return TieOf(d, other).Excludes() })
	})
}

// device gives only the address of a function that the host's scan lacks.
func (l Ledger) device(a hostscan.Address) hostscan.Device {
	if d := l.Host.Device(a); d != nil {
		return *d
	}
	return hostscan.Device{Address: a}
}

// CoresWith returns the cores that have any of cpus as a thread.
func CoresWith(cores []hostscan.Core, cpus []hostscan.CPU) []hostscan.Core {
	return list.Filter(cores, func(c hostscan.Core) bool { return len(list.Common(c.Threads, cpus)) > 0 })
}

// Conflict is what a guest and one other tenant both claim.
type Conflict struct {
	With Tenant
	// Running are the guest's devices that the tenant keeps from it now, and Later those that it will once it starts.
	Running, Later []hostscan.Address
	// CPUs are the guest's that the tenant holds in a form that can run beside it.
	CPUs []hostscan.CPU
}

// Conflicts lists the other tenants that claim something of g's. One of g's name is g itself.
func (l Ledger) Conflicts(g *guest.Layout) []Conflict {
	own := HoldingOf(l.Host, g)
	var conflicts []Conflict
	for _, t := range l.Without(g.Name).Tenants {
		c := Conflict{With: t}
		for _, form := range t.All() {
			overlap := l.Overlap(own, HoldingOf(l.Host, form))
			switch {
			case len(overlap.Devices) == 0:
				c.CPUs = list.Distinct(append(c.CPUs, overlap.CPUs...))
			case form == t.Live:
				c.Running = overlap.Devices
			default:
				c.Later = list.Distinct(append(c.Later, list.Without(overlap.Devices, c.Running)...))
			}
		}
		if len(c.Running)+len(c.Later)+len(c.CPUs) > 0 {
			conflicts = append(conflicts, c)
		}
	}
	return conflicts
}
