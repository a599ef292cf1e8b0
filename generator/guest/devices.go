package guest

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Device is a host function that is passed through.
type Device struct {
	Host  hostscan.Address `json:"host"`
	Guest hostscan.Address `json:"guest"` // zero in a tree that is not sound
	Plug  Plug             `json:"plug"`
	Found int              `json:"scan_order"` // how many passed functions Linux finds before this one
	// Initiators are those of the guest's InitiatorCells that belong to this GPU.
	Initiators []CellID `json:"initiators,omitempty"`

	Managed   bool `json:"managed,omitempty"`    // libvirt binds it to vfio-pci at the start
	PlainVFIO bool `json:"plain_vfio,omitempty"` // it is held to vfio-pci itself, and to no variant of that
	IOMMUFD   bool `json:"iommufd,omitempty"`    // it is mapped through iommufd, and not through a VFIO container
	NoROM     bool `json:"no_rom,omitempty"`     // its option ROM is hidden from the firmware
	Interface bool `json:"interface,omitempty"`  // it is an <interface>, with a MAC address and perhaps a VLAN
	Clique    bool `json:"clique,omitempty"`     // NVIDIA's driver is told that it may use peer-to-peer DMA
}

// Device returns the passed function with a host address, or nil.
func (g *Layout) Device(host hostscan.Address) *Device {
	if i := slices.IndexFunc(g.Devices, func(d Device) bool { return d.Host == host }); i >= 0 {
		return &g.Devices[i]
	}
	return nil
}

// Passes reports whether a host function is passed through.
func (g *Layout) Passes(host hostscan.Address) bool { return g.Device(host) != nil }

// Addresses lists the passed functions by host address, each once.
func (g *Layout) Addresses() []hostscan.Address {
	addresses := make([]hostscan.Address, len(g.Devices))
	for i, d := range g.Devices {
		addresses[i] = d.Host
	}
	return slices.Compact(addresses)
}

// InScanOrder returns the devices in the order in which Linux finds them.
func (g *Layout) InScanOrder() []Device {
	return slices.SortedFunc(slices.Values(g.Devices), func(a, b Device) int { return a.Found - b.Found })
}

// HostDevices returns the passed functions that h has.
func (g *Layout) HostDevices(h *hostscan.Host) []hostscan.Device {
	var found []hostscan.Device
	for _, a := range g.Addresses() {
		if d := h.Device(a); d != nil {
			found = append(found, *d)
		}
	}
	return found
}

// GroupMates returns the functions that are not passed but share an IOMMU group with one that is.
func (g *Layout) GroupMates(h *hostscan.Host) []hostscan.Device {
	passed := g.HostDevices(h)
	return list.Filter(h.Devices, func(other hostscan.Device) bool {
		sharesGroup := slices.ContainsFunc(passed, func(d hostscan.Device) bool {
			vanishes := topo.BehindVMD(other) && !topo.BehindVMD(d) // when its controller is unbound
			return topo.SameGroup(d, other) && !vanishes
		})
		return sharesGroup && !g.Passes(other.Address) && other.Kind() != hostscan.KindBridge
	})
}

// OnPassedCard reports whether d is another physical function of a card that is passed.
func (g *Layout) OnPassedCard(d hostscan.Device) bool {
	return d.PF == nil && slices.ContainsFunc(g.Addresses(), d.Address.SameSlot)
}

// UsesIOMMUFD reports whether any device is mapped through iommufd.
func (g *Layout) UsesIOMMUFD() bool {
	return slices.ContainsFunc(g.Devices, func(d Device) bool { return d.IOMMUFD })
}

// BARsKnown reports whether h gives the sizes that decide the window: those of the passed GPUs' BARs.
func (g *Layout) BARsKnown(h *hostscan.Host) bool {
	passed := g.HostDevices(h)
	return len(passed) > 0 && list.All(topo.GPUs(passed), topo.BARsKnown)
}

// InGuest returns what seen, a scan or a prediction of the guest, has in the place of a host function, or nil.
func (g *Layout) InGuest(seen *hostscan.Host, host hostscan.Address) *hostscan.Device {
	if d := g.Device(host); d != nil {
		return seen.Device(d.Guest)
	}
	return nil
}
