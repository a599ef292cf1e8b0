// Package needs reads from a domain what it asks of its host.
package needs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/plan/manifest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Needs is one domain's demands on one host.
type Needs struct {
	Host   *hostscan.Host
	Domain *libvirtxml.Domain
	Plan   *manifest.Manifest // nil for a domain that vmtopo did not write

	// Drafted is set for a domain that was planned on Host just now, and so cannot be out of date.
	Drafted bool

	Addresses []hostscan.Address // of all passed functions, in order
	Devices   []hostscan.Device  // those of them that the host has
	Memory    []Memory
}

// Memory is how much a guest takes from one place in pages of one size.
type Memory struct {
	Node     *hostscan.NodeID // nil where the domain does not bind it to one node
	PageSize hostscan.Size    // 0 for ordinary pages
	Size     hostscan.Size
}

// Pages counts the hugepages.
func (m Memory) Pages() int { return int((m.Size + m.PageSize - 1) / m.PageSize) }

// OfXML reads a named domain that passes PCI devices through.
func OfXML(h *hostscan.Host, text []byte) (*Needs, error) {
	dom, err := domainxml.Parse(text)
	if err == nil && len(domainxml.Passthroughs(dom)) == 0 {
		err = errors.New("it passes no PCI device through")
	}
	if err == nil && dom.Name == "" {
		err = errors.New("it has no <name>")
	}
	if err != nil {
		return nil, fmt.Errorf("the domain: %w", err)
	}
	return Of(h, dom)
}

// Of reads dom.
func Of(h *hostscan.Host, dom *libvirtxml.Domain) (*Needs, error) {
	n := &Needs{Host: h, Domain: dom, Addresses: domainxml.Passed(dom)}
	var err error
	if n.Plan, err = manifest.Read(dom); err != nil {
		return nil, err
	}
	for _, a := range n.Addresses {
		if d := h.Device(a); d != nil {
			n.Devices = append(n.Devices, *d)
		}
	}
	return n, n.readMemory()
}

func (n *Needs) readMemory() error {
	cells, err := guestview.Nodes(n.Domain)
	if err != nil {
		return err
	}
	binding := layoutcheck.BindingOf(n.Domain, &hostscan.Host{Nodes: cells})
	for _, cell := range cells {
		if cell.Memory == nil || *cell.Memory == 0 {
			continue
		}
		m := Memory{Size: *cell.Memory}
		if m.PageSize, err = n.pageSize(cell.ID); err != nil {
			return err
		}
		if nodes := binding[cell.ID]; len(nodes) == 1 {
			m.Node = &nodes[0]
		} else if len(n.Host.Nodes) == 1 {
			m.Node = &n.Host.Nodes[0].ID
		}
		i := slices.IndexFunc(n.Memory, func(other Memory) bool {
			return other.PageSize == m.PageSize && (other.Node == m.Node || other.Node != nil && m.Node != nil && *other.Node == *m.Node)
		})
		if i < 0 {
			n.Memory = append(n.Memory, m)
		} else {
			n.Memory[i].Size += m.Size
		}
	}
	return nil
}

// pageSize follows libvirt: a <page> that names the cell wins over one that names none.
func (n *Needs) pageSize(cell hostscan.NodeID) (hostscan.Size, error) {
	backing := n.Domain.MemoryBacking
	if backing == nil || backing.MemoryHugePages == nil {
		return 0, nil
	}
	if len(backing.MemoryHugePages.Hugepages) == 0 {
		return 2 * hostscan.MiB, nil // x86-64's default
	}
	var size hostscan.Size
	for _, page := range backing.MemoryHugePages.Hugepages {
		cells, err := idset.ParseList[hostscan.NodeID](page.Nodeset)
		if err != nil {
			return 0, fmt.Errorf("<hugepages>: %w", err)
		}
		if own := domainxml.Size(uint64(page.Size), page.Unit); slices.Contains(cells, cell) {
			return hugeOnly(own), nil
		} else if len(cells) == 0 {
			size = cmp.Or(size, own)
		}
	}
	return hugeOnly(size), nil
}

func hugeOnly(size hostscan.Size) hostscan.Size {
	if size <= 4*hostscan.KiB {
		return 0
	}
	return size
}

// Passes reports whether the domain passes a function through.
func (n *Needs) Passes(a hostscan.Address) bool { return slices.Contains(n.Addresses, a) }

// Forced reports whether the plan takes a device although the host depends on it.
func (n *Needs) Forced(a hostscan.Address) bool {
	return n.Plan != nil && slices.ContainsFunc(n.Plan.Devices, func(d manifest.Device) bool { return d.Host == a && d.Forced })
}

// GroupMates returns the functions that are not passed but share an IOMMU group with one that is.
func (n *Needs) GroupMates() []hostscan.Device {
	return slices.DeleteFunc(slices.Clone(n.Host.Devices), func(other hostscan.Device) bool {
		return n.Passes(other.Address) || other.Kind() == hostscan.KindBridge ||
			!slices.ContainsFunc(n.Devices, func(d hostscan.Device) bool { return topo.SameGroup(d, other) })
	})
}

// OnPassedCard reports whether d is another physical function of a card that is passed.
func (n *Needs) OnPassedCard(d hostscan.Device) bool {
	return d.PF == nil && slices.ContainsFunc(n.Addresses, d.Address.SameSlot)
}

// Settings returns host-settings.json: what the host must provide that a domain cannot say.
func (n *Needs) Settings() ([]byte, error) {
	type acs struct {
		Port    hostscan.Address `json:"port"`
		NIC     hostscan.Address `json:"nic"`
		Control string           `json:"control"`
	}
	type pages struct {
		Node     *hostscan.NodeID `json:"node,omitempty"`
		PageSize hostscan.Size    `json:"page_size"`
		Count    int              `json:"count"`
	}
	file := struct {
		Format    string             `json:"format"`
		Version   int                `json:"version"`
		Domain    string             `json:"domain"`
		VFIO      []hostscan.Address `json:"vfio"`
		ATS       []hostscan.Address `json:"ats"`
		ACS       []acs              `json:"acs"`
		Hugepages []pages            `json:"hugepages"`
	}{"vmtopo-host-settings", 1, n.Domain.Name, n.Addresses, topo.Addresses(topo.NICs(n.Devices)), []acs{}, []pages{}}
	for _, port := range topo.DirectPorts(n.Host, n.Devices) {
		file.ACS = append(file.ACS, acs{port.Address, port.NIC, fmt.Sprintf("%#02x", uint16(topo.WantedACS))})
	}
	for _, m := range n.Memory {
		if m.PageSize > 0 {
			file.Hugepages = append(file.Hugepages, pages{m.Node, m.PageSize, m.Pages()})
		}
	}
	text, err := json.MarshalIndent(file, "", "  ")
	return append(text, '\n'), err
}
