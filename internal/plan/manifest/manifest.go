// Package manifest is the record of a plan that a domain carries in its
// <metadata>: what it promises, and for which hardware.
package manifest

import (
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const (
	namespace = "https://github.com/vmtopo/vmtopo"
	version   = 1
)

// Manifest is the <plan> element.
type Manifest struct {
	XMLName     xml.Name     `xml:"https://github.com/vmtopo/vmtopo plan"`
	Version     int          `xml:"version,attr"`
	Switches    pcitree.Mode `xml:"switches,attr"`
	Fingerprint string       `xml:"fingerprint,attr"`
	Cells       []Cell       `xml:"cell"`
	Devices     []Device     `xml:"device"`
}

// Cell maps a guest cell to its host node.
type Cell struct {
	ID   cells.ID         `xml:"id,attr"`
	Node *hostscan.NodeID `xml:"node,attr,omitempty"`
}

// Device maps a host function to its guest address.
type Device struct {
	Host  hostscan.Address  `xml:"host,attr"`
	Guest hostscan.Address  `xml:"guest,attr"`
	Kind  hostscan.Kind     `xml:"kind,attr"`
	ID    hostscan.ID       `xml:"id,attr"`
	NIC   *hostscan.Address `xml:"nic,attr,omitempty"` // a GPU's, by host address
	// Forced is set where the user took a device although the host depends on it.
	Forced bool `xml:"forced,attr,omitempty"`
}

// Fingerprint digests what a plan for the given functions rests on: their
// addresses, ids and nodes, the bridges above them, and the host's nodes. It
// holds no driver, name or serial number, and no other device, so it outlasts
// rebinding, a like-for-like replacement and a new disk elsewhere.
func Fingerprint(h *hostscan.Host, functions []hostscan.Address) string {
	var facts strings.Builder
	for _, n := range topo.UsableNodes(h) {
		fmt.Fprintf(&facts, "node %d\n", n.ID)
	}
	for _, a := range functions {
		fmt.Fprintf(&facts, "function %s", a)
		if d := h.Device(a); d != nil {
			fmt.Fprintf(&facts, " %s", d.ID)
		}
		if node, known := h.NodeOf(a); known {
			fmt.Fprintf(&facts, " node %d", node)
		}
		for _, bridge := range h.Bridges(a) {
			fmt.Fprintf(&facts, " below %s %s", bridge.Address, bridge.ID)
		}
		facts.WriteByte('\n')
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(facts.String())))
}

// Hosts lists the plan's functions by host address.
func (m *Manifest) Hosts() []hostscan.Address {
	hosts := make([]hostscan.Address, len(m.Devices))
	for i, d := range m.Devices {
		hosts[i] = d.Host
	}
	return hosts
}

// Write puts m into the domain in place of any earlier one. Other programs' metadata stays as it is.
func Write(dom *libvirtxml.Domain, m Manifest) error {
	m.Version = version
	element, err := xml.MarshalIndent(m, "    ", "  ")
	if err != nil {
		return err
	}
	others := ""
	if dom.Metadata != nil {
		start, end, err := locate(dom.Metadata.XML)
		if err != nil {
			return err
		}
		const space = " \t\n"
		others = strings.TrimRight(strings.TrimRight(dom.Metadata.XML[:start], space)+dom.Metadata.XML[end:], space)
	}
	compact := strings.NewReplacer("></cell>", "/>", "></device>", "/>").Replace(string(element))
	dom.Metadata = &libvirtxml.DomainMetadata{XML: others + "\n" + compact + "\n  "}
	return nil
}

// Read returns the domain's manifest, or nil if vmtopo did not write the domain.
func Read(dom *libvirtxml.Domain) (*Manifest, error) {
	if dom.Metadata == nil {
		return nil, nil
	}
	start, end, err := locate(dom.Metadata.XML)
	if err != nil || start == end {
		return nil, err
	}
	var m Manifest
	err = xml.Unmarshal([]byte(dom.Metadata.XML[start:end]), &m)
	switch {
	case m.Version > version:
		return nil, fmt.Errorf("the domain's plan has format version %d, and this vmtopo reads version %d; upgrade vmtopo", m.Version, version)
	case err == nil && (m.Version < 1 || m.Switches != pcitree.Auto && m.Switches != pcitree.Mirror && m.Switches != pcitree.None):
		err = errors.New("it lacks its version or its switch mode")
	}
	if err != nil {
		return nil, fmt.Errorf("the plan in the domain's metadata is damaged: %w; 'vmtopo generate --base' writes it anew", err)
	}
	return &m, nil
}

// locate returns the span of the manifest in metadata, which is empty if there is none.
func locate(metadata string) (start, end int64, err error) {
	dec := xml.NewDecoder(strings.NewReader(metadata))
	for {
		start = dec.InputOffset()
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return start, start, nil
		}
		element, isElement := token.(xml.StartElement)
		if isElement {
			err = dec.Skip()
		}
		if err != nil {
			return 0, 0, fmt.Errorf("the domain's metadata: %w", err)
		}
		if isElement && element.Name.Space == namespace {
			return start, dec.InputOffset(), nil
		}
	}
}
