package plan

import (
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// neighbours is the ledger less the domain that the guest replaces.
func (p *planner) neighbours() tenancy.Ledger { return p.ledger.Without(p.guest.Name) }

// findFormer returns what the guest has had so far: its base's part of the host, or that of the domain of its name.
func (p *planner) findFormer() tenancy.Holding {
	if len(p.base.Devices) > 0 {
		return tenancy.HoldingOf(p.host, p.base.Layout)
	}
	return p.ledger.Tenant(p.guest.Name).Holding
}

func (p *planner) noteAlternatives() {
	for _, t := range p.neighbours().Tenants {
		if len(p.ledger.Contested(topo.Addresses(p.devices), t.Devices)) > 0 {
			p.Notef("the domain %s has some of the same devices; only one of the two can run at a time", t.Name)
		}
	}
}
