// Package nccl knows how NCCL sees a machine.
package nccl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// DefaultTopologyPath is where NCCL looks when NCCL_TOPO_FILE is unset, with
// /var/run resolved.
const DefaultTopologyPath = "/run/nvidia-topologyd/virtualTopology.xml"

// Placement says where a guest sees one of the host's functions.
type Placement struct {
	Host, Guest hostscan.Address
	Node        hostscan.NodeID // the guest's; -1 for none, as in sysfs
}

// element is a <cpu> or a <pci>.
type element struct {
	device   *hostscan.Device // nil for a <cpu>
	busID    hostscan.Address
	node     hostscan.NodeID
	children []*element
}

// TopologyFile describes the host's real tree above the placed functions, so
// that NCCL in a guest plans as on bare metal.
//
// The text is written directly because NCCL's parser takes only a subset of
// XML: no declaration, and nothing but single spaces inside a tag. Every value
// is a number or an address. There are no <gpu> and <nic> elements and no CPU
// affinity, since what the file says overrides what NCCL would detect.
func TopologyFile(h *hostscan.Host, placements []Placement) []byte {
	var cpus []*element
	switches := 0
	for _, p := range placements {
		i := slices.IndexFunc(cpus, func(e *element) bool { return e.node == p.Node })
		if i < 0 {
			i, cpus = len(cpus), append(cpus, &element{node: p.Node})
		}
		at := cpus[i]
		for _, sw := range h.Switches(p.Host) {
			j := slices.IndexFunc(at.children, func(e *element) bool { return e.device == sw })
			if j < 0 {
				// No guest has PCI domain ffff, so NCCL finds nothing there to detect.
				switches++
				busID := hostscan.Address{Domain: 0xffff, Bus: uint8(switches), Slot: uint8(switches >> 8)}
				j, at.children = len(at.children), append(at.children, &element{device: sw, busID: busID})
			}
			at = at.children[j]
		}
		at.children = append(at.children, &element{device: h.Device(p.Host), busID: p.Guest})
	}
	slices.SortFunc(cpus, func(a, b *element) int { return cmp.Compare(a.node, b.node) })

	var b strings.Builder
	// Each library refuses the other's version; the format is otherwise the same.
	version := 1
	if slices.ContainsFunc(placements, func(p Placement) bool { return topo.IsAMDGPU(*h.Device(p.Host)) }) {
		version = 2
	}
	fmt.Fprintf(&b, "<system version=\"%d\">\n", version)
	for _, cpu := range cpus {
		fmt.Fprintf(&b, "  <cpu numaid=\"%d\">\n", cpu.node)
		for _, child := range cpu.children {
			child.write(&b, h, "    ")
		}
		b.WriteString("  </cpu>\n")
	}
	b.WriteString("</system>\n")
	return []byte(b.String())
}

func (e *element) write(b *strings.Builder, h *hostscan.Host, indent string) {
	d := e.device
	fmt.Fprintf(b, `%s<pci busid="%s" class="0x%s00"`, indent, e.busID, d.Class)
	if d.ID.Device != 0 {
		fmt.Fprintf(b, ` vendor="0x%04x" device="0x%04x" subsystem_vendor="0x%04x" subsystem_device="0x%04x"`, d.ID.Vendor, d.ID.Device, d.Subsystem.Vendor, d.Subsystem.Device)
	}
	if link := e.link(h); link != (hostscan.Link{}) {
		fmt.Fprintf(b, ` link_speed="%.1f GT/s PCIe" link_width="%d"`, link.Speed, link.Width)
	}
	if len(e.children) == 0 {
		b.WriteString("/>\n")
		return
	}
	b.WriteString(">\n")
	for _, child := range e.children {
		child.write(b, h, indent+"  ")
	}
	fmt.Fprintf(b, "%s</pci>\n", indent)
}

// link is what NCCL would read on the host, or zero to let it detect one.
func (e *element) link(h *hostscan.Host) hostscan.Link {
	d := topo.Card(h, e.device)
	switch {
	case d.MaxLink != hostscan.Link{}:
		return Uplink(h, d)
	case d.Kind() == hostscan.KindGPU:
		// The source saw only the present speed, and an idle GPU lowers that.
		return hostscan.Link{}
	case d.Link != hostscan.Link{}:
		return d.Link
	}
	// NCCL cannot detect an invented switch, and would rate it at 12 GB/s.
	var fastest hostscan.Link
	for _, child := range e.children {
		if link := cmp.Or(child.link(h), child.device.Link); link.Bandwidth() > fastest.Bandwidth() {
			fastest = link
		}
	}
	return fastest
}

// Uplink is the link that NCCL reads for a device or switch: the lesser of its
// own maximum and that of the port above, in speed and in width.
func Uplink(h *hostscan.Host, d *hostscan.Device) hostscan.Link {
	d = topo.Card(h, d)
	link := cmp.Or(d.MaxLink, d.Link)
	if d.Parent != nil {
		if port := h.Device(*d.Parent).MaxLink; port != (hostscan.Link{}) && link != (hostscan.Link{}) {
			link = hostscan.Link{Speed: min(link.Speed, port.Speed), Width: min(link.Width, port.Width)}
		}
	}
	return link
}
