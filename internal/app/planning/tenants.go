package planning

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// TenantState says how far a tenant has come.
type TenantState string

// The states.
const (
	Running TenantState = "running"
	Defined TenantState = "defined"
	Planned TenantState = "planned" // by up, and libvirt does not know it yet
)

// Tenant is a domain that has, or is promised, a part of the host. Of a damaged domain, each guest holds what could be read.
type Tenant struct {
	Name  string
	State TenantState

	Live       *plan.Guest // as it runs; nil unless it is Running
	Configured *plan.Guest // as its next start has it; nil if it is only Planned
	Pending    *plan.Guest // as up is about to define it; nil for none
}

// Tenants joins a daemon's domains and up's pending plans, in the order of their names.
func Tenants(domains []libvirtd.Domain, pending map[string][]byte) []Tenant {
	byName := map[string]Tenant{}
	for name, text := range pending {
		t := Tenant{Name: name, State: Planned}
		t.Pending, _ = libvirt.Read(text)
		byName[name] = t
	}
	for _, d := range domains {
		t := Tenant{Name: d.Name, State: Defined, Pending: byName[d.Name].Pending}
		t.Configured, _ = libvirt.Read(d.Config)
		if d.Running {
			t.State = Running
			t.Live, _ = libvirt.Read(d.Live)
		}
		byName[d.Name] = t
	}
	var tenants []Tenant
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tenants = append(tenants, byName[name])
	}
	return tenants
}

// Guests returns those of Live, Configured and Pending that the tenant has.
func (t Tenant) Guests() []*plan.Guest {
	return slices.DeleteFunc([]*plan.Guest{t.Live, t.Configured, t.Pending}, func(g *plan.Guest) bool { return g == nil })
}

// Neighbour returns all that the tenant holds of h, in any of its forms.
func (t Tenant) Neighbour(h *hostscan.Host) plan.Neighbour {
	return plan.NeighbourOf(h, t.Name, t.Guests()...)
}
