package domainxml

import (
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Models of PCI controller.
const (
	Root           = "pcie-root"
	Expander       = "pcie-expander-bus"
	RootPort       = "pcie-root-port"
	UpstreamPort   = "pcie-switch-upstream-port"
	DownstreamPort = "pcie-switch-downstream-port"
)

// Index identifies a PCI controller within a domain. It is not a bus number.
type Index uint

// Plug is where a device or controller sits: on which controller, and where on its bus.
type Plug struct {
	Controller     Index
	Slot, Function uint8
}

// Address returns the plug as an <address> element.
func (p Plug) Address() *libvirtxml.DomainAddress {
	return &libvirtxml.DomainAddress{PCI: &libvirtxml.DomainAddressPCI{
		Domain: new(uint(0)), Bus: new(uint(p.Controller)), Slot: new(uint(p.Slot)), Function: new(uint(p.Function)),
	}}
}

// PlugOf reads an <address> element. Like libvirt, it takes one that is all
// zeros to leave the choice open.
func PlugOf(a *libvirtxml.DomainAddress) (p Plug, set bool) {
	if a == nil || a.PCI == nil {
		return Plug{}, false
	}
	p = Plug{Index(Value(a.PCI.Bus)), uint8(Value(a.PCI.Slot)), uint8(Value(a.PCI.Function))}
	return p, p != Plug{}
}

// Source returns the element that names a host function.
func Source(a hostscan.Address) *libvirtxml.DomainAddressPCI {
	return &libvirtxml.DomainAddressPCI{
		Domain: new(uint(a.Domain)), Bus: new(uint(a.Bus)), Slot: new(uint(a.Slot)), Function: new(uint(a.Function)),
	}
}

func sourceOf(source *libvirtxml.DomainHostdevSubsysPCISource) (hostscan.Address, bool) {
	if source == nil || source.Address == nil {
		return hostscan.Address{}, false
	}
	a := source.Address
	return hostscan.Address{
		Domain: uint32(Value(a.Domain)), Bus: uint8(Value(a.Bus)), Slot: uint8(Value(a.Slot)), Function: uint8(Value(a.Function)),
	}, true
}

// HostdevSource returns the host function that a <hostdev> passes, if it is a PCI one.
func HostdevSource(h libvirtxml.DomainHostdev) (hostscan.Address, bool) {
	if h.SubsysPCI == nil {
		return hostscan.Address{}, false
	}
	return sourceOf(h.SubsysPCI.Source)
}

// Passthrough is a host function in a domain.
type Passthrough struct {
	Host    hostscan.Address
	Address *libvirtxml.DomainAddress // nil until libvirt assigns one
}

// Passthroughs lists the domain's PCI hostdevs and its interfaces of type hostdev.
func Passthroughs(dom *libvirtxml.Domain) []Passthrough {
	if dom.Devices == nil {
		return nil
	}
	var found []Passthrough
	for _, iface := range dom.Devices.Interfaces {
		if iface.Source != nil && iface.Source.Hostdev != nil {
			if host, ok := sourceOf(iface.Source.Hostdev.PCI); ok {
				found = append(found, Passthrough{host, iface.Address})
			}
		}
	}
	for _, hostdev := range dom.Devices.Hostdevs {
		if host, ok := HostdevSource(hostdev); ok {
			found = append(found, Passthrough{host, hostdev.Address})
		}
	}
	return found
}

// Passed returns the host functions that dom passes through, each once and in order. A nil dom has none.
func Passed(dom *libvirtxml.Domain) []hostscan.Address {
	if dom == nil {
		return nil
	}
	var addresses []hostscan.Address
	for _, p := range Passthroughs(dom) {
		addresses = append(addresses, p.Host)
	}
	slices.SortFunc(addresses, hostscan.Address.Compare)
	return slices.Compact(addresses)
}

// Target returns a PCI controller's <target>, empty where it has none.
func Target(c libvirtxml.DomainController) libvirtxml.DomainControllerPCITarget {
	if c.PCI == nil || c.PCI.Target == nil {
		return libvirtxml.DomainControllerPCITarget{}
	}
	return *c.PCI.Target
}

// Clique is QEMU's property that tells NVIDIA's driver which GPUs may use peer-to-peer DMA.
const Clique = "x-nv-gpudirect-clique"

// IsClique reports whether p sets Clique.
func IsClique(p libvirtxml.DomainQEMUOverrideProperty) bool { return p.Name == Clique }
