package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// item is a line of a host's outline: a node, root bus, root port, switch or device.
type item struct {
	title    string
	details  []string
	kind     hostscan.Kind // of a device; "" for a node or a root bus
	device   *hostscan.Device
	children []*item
}

// child returns the child that has like's title, adding like if there is none.
func (it *item) child(like *item) *item {
	if i := slices.IndexFunc(it.children, func(c *item) bool { return c.title == like.title }); i >= 0 {
		return it.children[i]
	}
	it.children = append(it.children, like)
	return like
}

// outline arranges the devices that matter to a guest under their nodes. Other
// functions, and downstream ports, are left out.
func outline(h *hostscan.Host, name topo.Names, folding topo.Folding) *item {
	top := &item{}
	gpuOf := topo.MemoryOwners(h)
	for _, n := range h.Nodes {
		if gpu := gpuOf[n.ID]; gpu == nil {
			top.child(nodeItem(h, n))
		} else if n.ID == gpu.MemoryNodes[0] {
			top.child(memoryItem(h, gpu, name))
		}
	}
	for _, d := range folding.Shown(h.Devices) {
		if !isShown(d) {
			continue
		}
		node := &item{title: "NUMA node unknown"}
		if id, known := h.NodeOf(d.Address); known {
			node = &item{title: nodeTitle(id)}
		}
		at := top.child(node)
		if bus := h.RootBus(d.Address); !(hostscan.Address{Domain: bus.Domain}).MadeUp() {
			at = at.child(&item{title: "root bus " + bus.String()})
			if smmu := "SMMU " + d.SMMU; d.SMMU != "" && !slices.Contains(at.details, smmu) {
				at.details = append(at.details, smmu)
			}
		}
		for _, bridge := range h.Bridges(d.Address) {
			if bridge.Port != hostscan.DownstreamPort && !bridge.Address.MadeUp() {
				at = at.child(bridgeItem(bridge))
			}
		}
		at.children = append(at.children, deviceItem(d, name))
	}
	return top
}

func isShown(d hostscan.Device) bool {
	if d.Kind() == hostscan.KindOther {
		return len(d.Uses) > 0 || d.Class == 0 || topo.IsDataDirect(d)
	}
	return d.Kind() != hostscan.KindBridge
}

// memoryItem stands for all the nodes of a GPU's memory.
func memoryItem(h *hostscan.Host, gpu *hostscan.Device, name topo.Names) *item {
	whose := "memory of " + name.Short(gpu.Address)
	if _, lacks := h.Lacks(hostscan.FactMemoryNodes); lacks && len(gpu.MemoryNodes) > 1 {
		whose = "assumed to be " + whose
	}
	it := &item{title: "NUMA " + topo.NodeList(gpu.MemoryNodes), details: []string{whose}}
	switch online, known := topo.OnlineMemory(h, *gpu); {
	case !known:
	case online == 0: // as it is without NVIDIA's driver
		it.details = append(it.details, "none online")
	default:
		it.details = append(it.details, online.String()+" online")
	}
	return it
}

func nodeTitle(id hostscan.NodeID) string { return fmt.Sprintf("NUMA node %d", id) }

func nodeItem(h *hostscan.Host, n hostscan.Node) *item {
	it := &item{title: nodeTitle(n.ID)}
	switch _, lacks := h.Lacks(hostscan.FactCores); {
	case len(n.Cores) > 0:
		it.details = append(it.details, fmt.Sprintf("%s (CPUs %s)", termtext.Count(len(n.Cores), "core"), idset.Format(n.CPUs())))
	case lacks:
		it.details = append(it.details, "cores unknown")
	default:
		it.details = append(it.details, "no cores")
	}
	if n.Memory == nil {
		it.details = append(it.details, "memory unknown")
	} else {
		it.details = append(it.details, n.Memory.String())
	}
	for _, pool := range n.Hugepages {
		if pool.Total > 0 {
			it.details = append(it.details, fmt.Sprintf("%s of %s", termtext.Count(pool.Total, "page"), pool.PageSize))
		}
	}
	return it
}

func bridgeItem(d *hostscan.Device) *item {
	noun := map[hostscan.PortType]string{hostscan.RootPort: "root port", hostscan.UpstreamPort: "switch", hostscan.PCIBridge: "PCI bridge"}[d.Port]
	it := &item{title: noun + " " + d.Address.String(), kind: hostscan.KindBridge, device: d}
	if d.Port != hostscan.RootPort {
		it.details = appendLink(appendID(nil, *d), *d)
	}
	return it
}

func deviceItem(d hostscan.Device, name topo.Names) *item {
	nouns := map[hostscan.Kind]string{
		hostscan.KindGPU: "GPU", hostscan.KindNIC: "NIC", hostscan.KindEthernet: "Ethernet", hostscan.KindFabric: "NVSwitch", hostscan.KindNVMe: "NVMe",
	}
	if d.ManagesFabric {
		nouns[hostscan.KindFabric] = "NVSwitch manager"
	}
	if topo.IsDataDirect(d) {
		nouns[hostscan.KindOther] = "Data Direct"
	}
	it := &item{title: cmp.Or(name[d.Address], nouns[d.Kind()], "device") + " " + d.Address.String(), kind: d.Kind(), device: &d}
	add := func(format string, args ...any) { it.details = append(it.details, fmt.Sprintf(format, args...)) }
	it.details = appendLink(appendID(nil, d), d)
	if d.Kind() == hostscan.KindGPU && len(d.BARs) > 0 {
		add("BAR %s", slices.MaxFunc(d.BARs, func(a, b hostscan.BAR) int { return cmp.Compare(a.Size, b.Size) }).Size)
	}
	if d.PF != nil {
		add("VF of %s", name.Short(*d.PF))
	}
	if d.DataDirectOf != nil {
		add("part of %s", name.Short(*d.DataDirectOf))
	}
	if d.RDMA != nil {
		add("%s", describeRDMA(d.RDMA))
	}
	it.details = append(it.details, d.Interfaces...)
	if d.Driver != "" {
		add("driver %s", d.Driver)
	}
	if len(d.Uses) > 0 {
		add("in use: %s", d.Uses[0].Detail)
	}
	return it
}

func describeRDMA(rdma *hostscan.RDMA) string {
	words := []string{rdma.Name}
	for _, port := range rdma.Ports {
		if port.State != "" && port.State != "ACTIVE" {
			words = append(words, strings.ToLower(port.State))
		} else if port.Gbps > 0 {
			words = append(words, fmt.Sprintf("%g Gb/s", port.Gbps))
		}
	}
	return strings.Join(words, " ")
}

func appendID(details []string, d hostscan.Device) []string {
	if d.ID == (hostscan.ID{}) {
		return details
	}
	id := d.ID.String()
	if d.ID.Device == 0 { // the source names only the vendor
		id = fmt.Sprintf("%04x:?", d.ID.Vendor)
	}
	return append(details, strings.TrimSpace(fmt.Sprintf("%s [%s]", d.Name, id)))
}

// appendLink gives only the rate where the source may have recorded no more than that.
func appendLink(details []string, d hostscan.Device) []string {
	none := hostscan.Link{}
	switch {
	case d.MaxLink == none && d.Link == none:
		return details
	case d.MaxLink == none:
		return append(details, fmt.Sprintf("%.1f GB/s", d.Link.Bandwidth()))
	case d.Link == none || d.Link == d.MaxLink:
		return append(details, d.MaxLink.String())
	}
	return append(details, fmt.Sprintf("%s (of %s)", d.Link, d.MaxLink))
}
