package plan

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// usesMemfd decides where hugepages come from. memfd needs no mount, but libvirt's AppArmor
// profile denies it. So a new guest gets it only on a host that is known to have no AppArmor.
func (p *planner) usesMemfd() bool {
	if p.spec.Hugetlbfs != "" {
		return p.spec.Hugetlbfs == guest.Off
	}
	apparmor, known := topo.AppArmor(p.host)
	if slices.ContainsFunc(p.base.Cells, func(c guest.Cell) bool { return c.PageSize > 0 }) {
		return p.base.Backing.Memfd && (!apparmor.DeniesMemfd || p.base.Unconfined)
	}
	return known && !apparmor.Enabled
}
