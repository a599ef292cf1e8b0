package guest

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Model is a kind of PCI controller, by libvirt's name.
type Model string

// The models that a plan uses.
const (
	Root           Model = "pcie-root"
	Expander       Model = "pcie-expander-bus"
	RootPort       Model = "pcie-root-port"
	UpstreamPort   Model = "pcie-switch-upstream-port"
	DownstreamPort Model = "pcie-switch-downstream-port"
)

// IsRoot reports whether m is bus 0, of PCI Express or of conventional PCI.
func (m Model) IsRoot() bool { return m == Root || m == "pci-root" }

// IsExpander reports whether m is a further root bus.
func (m Model) IsExpander() bool { return m == Expander || m == "pci-expander-bus" }

// IsPort reports whether m holds one card.
func (m Model) IsPort() bool { return m == RootPort || m == DownstreamPort }

// ControllerIndex identifies a PCI controller within a guest. It is not a bus number.
type ControllerIndex int

// Plug is where a device or controller sits: on which controller, and where on its bus.
type Plug struct {
	Controller ControllerIndex `json:"controller"`
	Slot       uint8           `json:"slot"`
	Function   uint8           `json:"function"`
}

// IsSet is false for the zero Plug, which leaves the place to libvirt.
func (p Plug) IsSet() bool { return p != Plug{} }

// Compare orders the plugs of one controller as firmware visits them.
func (p Plug) Compare(q Plug) int {
	return cmp.Or(cmp.Compare(p.Slot, q.Slot), cmp.Compare(p.Function, q.Function))
}

// Controller is a root bus or a bridge.
type Controller struct {
	Index ControllerIndex `json:"index"`
	Model Model           `json:"model"`
	Plug  Plug            `json:"plug,omitzero"`

	BusNr int     `json:"first_bus,omitempty"` // an expander's first bus number
	Cell  *CellID `json:"cell,omitempty"`      // an expander's NUMA node
	SMMU  *SMMU   `json:"smmu,omitempty"`      // the guest IOMMU of a root bus; nil for none

	Chassis   int  `json:"chassis,omitempty"`    // a port's; QEMU needs it unique, and libvirt does not check
	NoHotplug bool `json:"no_hotplug,omitempty"` // a port's

	// Generic is set on a switch port of QEMU's generic model, whose link can be set. A plan has none.
	Generic bool          `json:"generic,omitempty"`
	Link    hostscan.Link `json:"link,omitzero"` // a generic port's; zero if the domain's setting is not understood
}

// SMMU is an Arm guest's IOMMU for one root bus.
type SMMU struct {
	// Accelerated is set where the host's SMMU does the work.
	// Only bridges and devices on iommufd may then lie below it.
	Accelerated bool `json:"accelerated,omitempty"`

	ATS               bool `json:"ats,omitempty"`
	RangeInvalidation bool `json:"range_invalidation,omitempty"`
	SubstreamBits     int  `json:"substream_bits,omitempty"` // the width of a PASID; 0 for none
	OutputBits        int  `json:"output_bits,omitempty"`    // the width of its addresses; 0 for QEMU's default
}

// Controller returns the PCI controller with an index, or the zero Controller if there is none.
func (g *Layout) Controller(index ControllerIndex) Controller {
	found, _ := list.Find(g.Controllers, func(c Controller) bool { return c.Index == index })
	return found
}

// RootAbove returns the root bus that a controller leads to, or the zero Controller in a tree that is not sound.
func (g *Layout) RootAbove(index ControllerIndex) Controller {
	for range g.Controllers { // a hand-written tree may be circular
		c := g.Controller(index)
		if c.Model == "" || c.Model.IsRoot() || c.Model.IsExpander() {
			return c
		}
		index = c.Plug.Controller
	}
	return Controller{}
}

// SMMUs returns the guest IOMMU of each root bus that has one.
func (g *Layout) SMMUs() []SMMU {
	var all []SMMU
	for _, c := range g.Controllers {
		if c.SMMU != nil {
			all = append(all, *c.SMMU)
		}
	}
	return all
}

// HasAcceleratedSMMU reports whether the host's SMMUs do the work of any of the guest's.
func (g *Layout) HasAcceleratedSMMU() bool {
	return slices.ContainsFunc(g.SMMUs(), func(s SMMU) bool { return s.Accelerated })
}
