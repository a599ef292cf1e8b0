// Package tenancy knows who holds what on a host, and what two guests cannot share.
//
// Start at [Ledger]. [TieOf] is the rule for two devices, and [Ledger.Overlap] that for two guests.
package tenancy

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Ledger is a host and all guests that hold something on it.
type Ledger struct {
	Host    *hostscan.Host
	Tenants []Tenant
	// NoDomains and NoPlans say why libvirt's domains, or up's pending plans, could not all be listed.
	NoDomains, NoPlans error
	// Abandoned are the guests in up's care that were undefined without down.
	Abandoned []string
}

// Of returns the ledger of a host that has no guests.
func Of(h *hostscan.Host) Ledger { return Ledger{Host: h} }

// State says how far a tenant has come.
type State string

// The states.
const (
	Running State = "running"
	Defined State = "defined"
	Planned State = "planned" // by up, and libvirt does not know it yet
)

// Tenant is a guest that has, or is promised, a part of the host.
type Tenant struct {
	Name string
	Forms
	// Holding is all that it holds in any of its forms. [Ledger.With] fills it in.
	Holding
	// Disks are those of all its forms.
	Disks []Disk
	// Managed is set for a guest that is in up's care.
	Managed bool
	// Damage says why a form could be read only in part. The tenant holds what could be read.
	Damage error
}

// Forms are the layouts that one guest can have at a time. Each is nil if the guest lacks it.
type Forms struct {
	Live       *guest.Layout // as it runs
	Configured *guest.Layout // as its next start has it
	Pending    *guest.Layout // as up is about to define it
}

// All returns the forms that are there.
func (f Forms) All() []*guest.Layout {
	return list.Without([]*guest.Layout{f.Live, f.Configured, f.Pending}, []*guest.Layout{nil})
}

// State says how far the guest has come.
func (f Forms) State() State {
	switch {
	case f.Live != nil:
		return Running
	case f.Configured != nil:
		return Defined
	}
	return Planned
}

// Holding is a guest's part of a host.
type Holding struct {
	Devices []hostscan.Address
	CPUs    []hostscan.CPU
	Memory  map[hostscan.NodeID]hostscan.Size // in pages of any size
}

// HoldingOf returns what a guest holds of h in any of the given forms.
func HoldingOf(h *hostscan.Host, forms ...*guest.Layout) Holding {
	held := Holding{Memory: map[hostscan.NodeID]hostscan.Size{}}
	for _, g := range forms {
		held.Devices = append(held.Devices, g.Addresses()...)
		held.CPUs = append(held.CPUs, g.HeldCPUs()...)
		for node, size := range memoryOf(h, g) {
			held.Memory[node] = max(held.Memory[node], size)
		}
	}
	slices.SortFunc(held.Devices, hostscan.Address.Compare)
	slices.Sort(held.CPUs)
	held.Devices, held.CPUs = slices.Compact(held.Devices), slices.Compact(held.CPUs)
	return held
}

// memoryOf divides each cell evenly among the nodes that it may lie on. It leaves out
// memory that the host may move or swap: ordinary pages, bound to no node, that no device locks.
func memoryOf(h *hostscan.Host, g *guest.Layout) map[hostscan.NodeID]hostscan.Size {
	held := map[hostscan.NodeID]hostscan.Size{}
	for _, cell := range g.Cells {
		nodes := cell.Nodes
		locked := cell.PageSize > 0 || len(g.Devices) > 0 || g.Backing.Locked
		if len(nodes) == 0 && locked {
			nodes = list.Map(topo.UsableNodes(h), func(n hostscan.Node) hostscan.NodeID { return n.ID })
		}
		for _, node := range nodes {
			held[node] += cell.Memory / hostscan.Size(len(nodes))
		}
	}
	return held
}

// With returns the ledger with one more tenant, which holds what its forms do.
func (l Ledger) With(t Tenant) Ledger {
	t.Holding = HoldingOf(l.Host, t.All()...)
	l.Tenants = append(slices.Clip(l.Tenants), t)
	return l
}

// Without returns the ledger less the tenant of a name.
func (l Ledger) Without(name string) Ledger {
	l.Tenants = list.Filter(l.Tenants, func(t Tenant) bool { return t.Name != name })
	l.Abandoned = list.Without(l.Abandoned, []string{name})
	return l
}

// Tenant returns the one of a name, or the zero Tenant.
func (l Ledger) Tenant(name string) Tenant {
	t, _ := list.Find(l.Tenants, func(t Tenant) bool { return t.Name == name })
	return t
}

// Damages has a note for each tenant that could be read only in part.
func (l Ledger) Damages() []string {
	damaged := list.Filter(l.Tenants, func(t Tenant) bool { return t.Damage != nil })
	return list.Map(damaged, func(t Tenant) string {
		return fmt.Sprintf("the domain %s may hold more than is known: %v", t.Name, t.Damage)
	})
}

// Notes are [Ledger.Damages], and a note for each guest that is abandoned.
func (l Ledger) Notes() []string {
	notes := l.Damages()
	for _, name := range l.Abandoned {
		notes = append(notes, fmt.Sprintf("%s is no longer defined, but the host is still prepared for it, and will "+
			"be at each boot; to end that: vmtopo down --apply -- %s", name, shellword.Quote(name)))
	}
	return notes
}

// Holders gives the name of the tenant that passes each device through.
func (l Ledger) Holders() map[hostscan.Address]string {
	holders := map[hostscan.Address]string{}
	for _, t := range l.Tenants {
		for _, a := range t.Devices {
			holders[a] = t.Name
		}
	}
	return holders
}
