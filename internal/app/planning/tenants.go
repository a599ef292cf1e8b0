package planning

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Ledger joins a daemon's domains and up's pending plans, in the order of their names.
func Ledger(h *hostscan.Host, domains []libvirtd.Domain, pending map[string][]byte) tenancy.Ledger {
	byName := map[string]tenancy.Tenant{}
	for name, text := range pending {
		t := tenancy.Tenant{Name: name}
		t.Pending, _ = libvirt.Read(text)
		byName[name] = t
	}
	for _, d := range domains {
		t := byName[d.Name]
		t.Name = d.Name
		t.Configured, _ = libvirt.Read(d.Config)
		if d.Running {
			t.Live, _ = libvirt.Read(d.Live)
		}
		byName[d.Name] = t
	}
	ledger := tenancy.Of(h)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		ledger = ledger.With(byName[name])
	}
	return ledger
}
