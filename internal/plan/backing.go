package plan

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// pageSizeOf returns the size of the pages, or 0 for ordinary ones. The default is 1 GiB,
// or 512 MiB on a host that has those instead: one whose kernel has pages of 64 KiB.
func pageSizeOf(h *hostscan.Host, pages guest.Hugepages) hostscan.Size {
	offers := func(size hostscan.Size) bool {
		return slices.ContainsFunc(h.Nodes, func(n hostscan.Node) bool {
			_, has := topo.Pool(&n, size)
			return has
		})
	}
	switch {
	case pages == guest.HugepagesNone:
		return 0
	case pages == guest.Hugepages2M:
		return 2 * hostscan.MiB
	case pages == guest.Hugepages512M, pages == "" && offers(512*hostscan.MiB) && !offers(hostscan.GiB):
		return 512 * hostscan.MiB
	}
	return hostscan.GiB
}

func (p *planner) planBacking() {
	if p.spec.Hugepages == guest.HugepagesNone {
		return
	}
	g := p.guest
	g.Backing.Memfd = p.usesMemfd()
	// One thread would take minutes to clear a terabyte of hugepages.
	if threads := len(g.Housekeeping); threads > 1 && libvirtMeets(p.spec, libvirtForThreads) {
		g.Backing.Threads = threads
	}
}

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
