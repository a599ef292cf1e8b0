package generator

import (
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) applyPCI() {
	devices := p.dom.Devices
	devices.Controllers = append(slices.Clone(p.tree.Controllers), devices.Controllers...)
	for _, d := range p.devices {
		hostdev := p.hostdev(d.Address)
		if p.spec.GPUDirectClique && takesClique(d) {
			p.joinClique(&hostdev, d.Address)
		}
		devices.Hostdevs = append(devices.Hostdevs, hostdev)
	}
	p.dropStaleOverrides()
}

// hostdev starts from the base's element, if it has one, for its alias, driver and boot order.
func (p *planner) hostdev(host hostscan.Address) libvirtxml.DomainHostdev {
	element, kept := p.base.Hostdevs[host]
	if !kept {
		element = libvirtxml.DomainHostdev{Managed: "yes", SubsysPCI: &libvirtxml.DomainHostdevSubsysPCI{
			Source: &libvirtxml.DomainHostdevSubsysPCISource{Address: domainxml.Source(host)},
		}}
	}
	// An option ROM can stall the firmware, and only a device that boots needs it.
	if element.ROM == nil && element.Boot == nil {
		element.ROM = &libvirtxml.DomainROM{Enabled: "no"}
	}
	plug := p.tree.Plugs[host]
	element.Address = plug.Address()
	for _, other := range p.tree.Plugs {
		if plug.Function == 0 && other == (domainxml.Plug{Controller: plug.Controller, Function: 1}) {
			element.Address.PCI.MultiFunction = "on"
		}
	}
	return element
}

// compareWithBase says how the choice of devices differs from the base's.
func (p *planner) compareWithBase() {
	chosen, before := topo.Addresses(p.devices), p.base.Passed()
	for _, iface := range domainxml.Passthroughs(p.dom) {
		if slices.Contains(chosen, iface.Host) {
			p.problem("--base passes %s as an <interface>, and it is chosen as a device too; remove the interface, or give --exclude %s", p.name.Full(iface.Host), iface.Host)
		}
	}
	if len(before) == 0 {
		return
	}
	if gone := without(before, chosen); len(gone) > 0 {
		p.note("--base: no longer passed through, being excluded, not chosen or not on this host: %s", p.name.List(gone))
	}
	if added := without(chosen, before); len(added) > 0 {
		p.note("--base: newly passed through: %s; --device base keeps to the old devices", p.name.List(added))
	}
}

func without(all, some []hostscan.Address) []hostscan.Address {
	return slices.DeleteFunc(slices.Clone(all), func(a hostscan.Address) bool { return slices.Contains(some, a) })
}

// dropStaleOverrides removes the base's QEMU overrides for devices that are
// gone, and warns of raw arguments that may name them.
func (p *planner) dropStaleOverrides() {
	dom := p.dom
	if raw := dom.QEMUCommandline; raw != nil {
		for _, arg := range raw.Args {
			if strings.Contains(arg.Value, "pci.") || strings.Contains(arg.Value, "hostdev") {
				p.note("--base: the QEMU argument %q is kept, but the buses and hostdevs that it may name are renumbered; check it", arg.Value)
			}
		}
	}
	if dom.QEMUOverride == nil {
		return
	}
	overrides := dom.QEMUOverride
	dom.QEMUOverride = nil
	rest, _ := dom.Marshal()
	overrides.Devices = slices.DeleteFunc(overrides.Devices, func(d libvirtxml.DomainQEMUOverrideDevice) bool {
		stale := !strings.Contains(rest, `<alias name="`+d.Alias+`"`)
		if stale {
			p.note("--base: the QEMU override for %s is dropped: no device has that alias any more", d.Alias)
		}
		return stale
	})
	if len(overrides.Devices) > 0 {
		dom.QEMUOverride = overrides
	}
}
