// Package ncclxml reads and writes the topology XML of NCCL and RCCL: what they dump, and
// the hint files that cloud providers write for them.
package ncclxml

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// element is the device that a <pci> element describes, with those below it.
type element struct {
	device   hostscan.Device
	children []element
	first    hostscan.Address // of the lowest endpoint in it
}

// Parse reads a topology. The file leaves out root buses, root ports and
// downstream ports; they get addresses for which [hostscan.Address.MadeUp] holds.
func Parse(text []byte) (*hostscan.Host, error) {
	s, err := decode(text)
	if err != nil {
		return nil, err
	}
	h := &hostscan.Host{}
	var tops []element
	for _, c := range s.CPUs {
		node, err := addNode(h, c)
		if err != nil {
			return nil, err
		}
		elements, err := readElements(h, c.Children, node)
		if err != nil {
			return nil, err
		}
		tops = append(tops, elements...)
	}
	if err := addTrees(h, tops); err != nil {
		return nil, err
	}
	noteGaps(h)
	if err := h.Normalize(); err != nil {
		return nil, err
	}
	return h, nil
}

func addNode(h *hostscan.Host, c *CPU) (*hostscan.NodeID, error) {
	h.Arch = cmp.Or(strings.ReplaceAll(c.Arch, "arm64", "aarch64"), h.Arch)
	h.Processor.Vendor = cmp.Or(c.Vendor, h.Processor.Vendor)
	if c.Family != "" && c.Model != "" {
		h.Processor.Model = "family " + c.Family + " model " + c.Model
		h.Processor.Family, _ = strconv.Atoi(c.Family)
		h.Processor.ModelNumber, _ = strconv.Atoi(c.Model)
	}
	number, err := strconv.Atoi(strings.TrimSpace(c.Node))
	if err != nil {
		return nil, fmt.Errorf("a <cpu> has the numaid %.20q, which is not a NUMA node's number", c.Node)
	}
	if number < 0 {
		h.AddGap("the NCCL topology has numaid -1", hostscan.FactNodes)
		return nil, nil
	}
	id := hostscan.NodeID(number)
	if h.Node(id) == nil {
		h.Nodes = append(h.Nodes, hostscan.Node{ID: id})
	}
	return &id, nil
}

func readElements(h *hostscan.Host, list []*PCI, node *hostscan.NodeID) ([]element, error) {
	var elements []element
	for _, p := range list {
		d, err := p.device(h)
		if err != nil {
			return nil, err
		}
		d.Node = node
		e := element{device: d, first: d.Address}
		e.children, err = readElements(h, p.Children, node)
		if err != nil {
			return nil, err
		}
		if len(e.children) > 0 {
			e.first = slices.MinFunc(e.children, hostOrder).first
		}
		elements = append(elements, e)
	}
	return elements, nil
}

func hostOrder(a, b element) int { return a.first.Compare(b.first) }

// addTrees gives each tree a root bus of its own, since the file does not say which trees share one.
func addTrees(h *hostscan.Host, tops []element) error {
	for i, card := range cards(tops) {
		if d := card[0].device; d.Address.Bus == 0 && d.Port == "" { // bus 0 is always a root bus
			for _, e := range card {
				h.Devices = append(h.Devices, e.device)
			}
			continue
		}
		t := tree{host: h, bus: uint8(i)}
		t.add(card, nil, hostscan.RootPort)
		if i > math.MaxUint8 || t.ports > 256 {
			return fmt.Errorf("the NCCL topology has more than 256 trees, or ports in one, near %s",
				card[0].device.Address)
		}
	}
	return nil
}

// cards groups, in address order, the elements that share a port: the functions of one card.
func cards(elements []element) [][]element {
	var groups [][]element
	for _, e := range slices.SortedStableFunc(slices.Values(elements), hostOrder) {
		if n := len(groups) - 1; n >= 0 && sameCard(groups[n][0].device, e.device) {
			groups[n] = append(groups[n], e)
		} else {
			groups = append(groups, []element{e})
		}
	}
	return groups
}

// sameCard also holds for virtual functions beyond their parent's slot: an endpoint in slot 0
// has its bus to itself, unless that is a root bus, as bus 0 is.
func sameCard(first, d hostscan.Device) bool {
	a, b := first.Address, d.Address
	ownsBus := first.Port == "" && d.Port == "" && a.Bus != 0 && a.Slot == 0
	return a.SameSlot(b) || ownsBus && a.Domain == b.Domain && a.Bus == b.Bus
}

// tree numbers the ports below one made-up root bus.
type tree struct {
	host  *hostscan.Host
	bus   uint8
	ports int
}

func (t *tree) add(card []element, parent *hostscan.Address, role hostscan.PortType) {
	const classPCIBridge = 0x0604
	slot, function := uint8(t.ports>>3), uint8(t.ports&7)
	port := hostscan.Address{Domain: math.MaxUint32, Bus: t.bus, Slot: slot, Function: function}
	t.ports++
	t.host.Devices = append(t.host.Devices,
		hostscan.Device{Address: port, Parent: parent, Class: classPCIBridge, Port: role, Node: card[0].device.Node})
	for _, e := range card {
		e.device.Parent = &port
		t.host.Devices = append(t.host.Devices, e.device)
		for _, below := range cards(e.children) {
			t.add(below, &e.device.Address, hostscan.DownstreamPort)
		}
	}
}

func noteGaps(h *hostscan.Host) {
	if h.Arch == "" {
		h.AddGap("the NCCL topology does not name it", hostscan.FactArch)
	}
	if !slices.ContainsFunc(h.Devices, func(d hostscan.Device) bool { return d.MaxLink != hostscan.Link{} }) {
		h.AddGap("the NCCL topology gives no link's speed and width", hostscan.FactLinks)
	}
	if slices.ContainsFunc(h.Devices, func(d hostscan.Device) bool { return d.Address.MadeUp() }) {
		h.AddGap("an NCCL topology leaves out root buses and ports, so it cannot tell PHB from NODE, "+
			"and addresses in domain ffffffff are made up", hostscan.FactRootBuses)
	}
	h.AddGap("an NCCL topology lists only the GPUs and NICs of one job, and their nodes", hostscan.FactDevices)
	h.AddGap("an NCCL topology does not record it",
		hostscan.FactCores, hostscan.FactMemory, hostscan.FactHugepages, hostscan.FactDistances, hostscan.FactBARs,
		hostscan.FactConfig, hostscan.FactVPD, hostscan.FactDrivers, hostscan.FactIOMMUGroups, hostscan.FactSRIOV,
		hostscan.FactUses, hostscan.FactKernel)
}
