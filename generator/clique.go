package generator

import (
	"cmp"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
)

// takesClique reports whether QEMU accepts the clique property on d.
func takesClique(d hostscan.Device) bool {
	const display = 0x03
	return d.ID.Vendor == hostscan.VendorNVIDIA && d.Class>>8 == display
}

func (p *planner) checkClique() {
	if p.spec.GPUDirectClique && !slices.ContainsFunc(p.devices, takesClique) {
		p.problem("--gpudirect-clique is for NVIDIA GPUs, and none is chosen; leave it out")
	}
}

// joinClique puts a GPU into clique 0. An override finds its device by a user alias.
func (p *planner) joinClique(hostdev *libvirtxml.DomainHostdev, host hostscan.Address) {
	if hostdev.Alias == nil || !strings.HasPrefix(hostdev.Alias.Name, "ua-") {
		hostdev.Alias = &libvirtxml.DomainAlias{Name: "ua-gpu-" + strings.NewReplacer(":", "-", ".", "-").Replace(host.String())}
	}
	p.dom.QEMUOverride = cmp.Or(p.dom.QEMUOverride, &libvirtxml.DomainQEMUOverride{})
	overrides := p.dom.QEMUOverride
	i := slices.IndexFunc(overrides.Devices, func(d libvirtxml.DomainQEMUOverrideDevice) bool { return d.Alias == hostdev.Alias.Name })
	if i < 0 {
		i, overrides.Devices = len(overrides.Devices), append(overrides.Devices, libvirtxml.DomainQEMUOverrideDevice{Alias: hostdev.Alias.Name})
	}
	if frontend := &overrides.Devices[i].Frontend; !slices.ContainsFunc(frontend.Properties, domainxml.IsClique) {
		frontend.Properties = append(frontend.Properties, libvirtxml.DomainQEMUOverrideProperty{Name: domainxml.Clique, Type: "unsigned", Value: "0"})
	}
}
