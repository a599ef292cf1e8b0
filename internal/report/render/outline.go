package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// item is a line of a host's outline: a node, root bus, root port, switch or device.
type item struct {
	// noun and place make its title, as in "switch 0000:01:00.0".
	noun, place string
	details     []string
	device      *hostscan.Device // nil for a node or a root bus
	children    []*item
}

func (it *item) add(format string, args ...any) {
	it.details = append(it.details, fmt.Sprintf(format, args...))
}

func (it *item) title() string { return it.noun + " " + it.place }

// child returns the child that has like's title, adding like if there is none.
func (it *item) child(like *item) *item {
	isLike := func(c *item) bool { return c.noun == like.noun && c.place == like.place }
	if c, found := list.Find(it.children, isLike); found {
		return c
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
		node := &item{noun: "NUMA node", place: "unknown"}
		if id, known := h.NodeOf(d.Address); known {
			node.place = fmt.Sprint(id)
		}
		at := top.child(node)
		if bus := h.RootBus(d.Address); !(hostscan.Address{Domain: bus.Domain}).MadeUp() {
			at = at.child(&item{noun: "root bus", place: bus.String()})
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
	it := &item{noun: "NUMA node", place: idset.Format(gpu.MemoryNodes), details: []string{whose}}
	if len(gpu.MemoryNodes) > 1 {
		it.noun += "s"
	}
	switch online, known := topo.OnlineMemory(h, *gpu); {
	case !known:
	case online == 0: // as it is without NVIDIA's driver
		it.add("none online")
	default:
		it.add("%s online", online)
	}
	return it
}

func nodeItem(h *hostscan.Host, n hostscan.Node) *item {
	it := &item{noun: "NUMA node", place: fmt.Sprint(n.ID)}
	switch _, lacks := h.Lacks(hostscan.FactCores); {
	case len(n.Cores) > 0:
		it.add("%s (CPUs %s)", termtext.Count(len(n.Cores), "core"), idset.Format(n.CPUs()))
	case lacks:
		it.add("cores unknown")
	default:
		it.add("no cores")
	}
	if n.Memory == nil {
		it.add("memory unknown")
	} else {
		it.add("%s", n.Memory)
	}
	for _, pool := range n.Hugepages {
		if pool.Total > 0 {
			it.add("%s of %s", termtext.Count(pool.Total, "page"), pool.PageSize)
		}
	}
	return it
}

func bridgeItem(d *hostscan.Device) *item {
	nouns := map[hostscan.PortType]string{
		hostscan.RootPort: "root port", hostscan.UpstreamPort: "switch", hostscan.PCIBridge: "PCI bridge",
	}
	it := &item{noun: nouns[d.Port], place: d.Address.String(), device: d}
	if d.Port != hostscan.RootPort {
		it.addIDAndLink(*d)
	}
	return it
}

func deviceNoun(d hostscan.Device) string {
	switch kind := d.Kind(); {
	case kind == hostscan.KindFabric && d.ManagesFabric:
		return "NVSwitch manager"
	case kind == hostscan.KindOther && topo.IsDataDirect(d):
		return "Data Direct"
	}
	nouns := map[hostscan.Kind]string{
		hostscan.KindGPU: "GPU", hostscan.KindNIC: "NIC", hostscan.KindEthernet: "Ethernet",
		hostscan.KindFabric: "NVSwitch", hostscan.KindNVMe: "NVMe",
	}
	return cmp.Or(nouns[d.Kind()], "device")
}

func deviceItem(d hostscan.Device, name topo.Names) *item {
	it := &item{noun: cmp.Or(name[d.Address], deviceNoun(d)), place: d.Address.String(), device: &d}
	it.addIDAndLink(d)
	if d.Kind() == hostscan.KindGPU && len(d.BARs) > 0 {
		it.add("BAR %s", slices.Max(list.Map(d.BARs, func(bar hostscan.BAR) hostscan.Size { return bar.Size })))
	}
	if d.PF != nil {
		it.add("VF of %s", name.Short(*d.PF))
	}
	if d.DataDirectOf != nil {
		it.add("part of %s", name.Short(*d.DataDirectOf))
	}
	if d.RDMA != nil {
		it.add("%s", describeRDMA(d.RDMA))
	}
	it.details = append(it.details, d.Interfaces...)
	if d.Driver != "" {
		it.add("driver %s", d.Driver)
	}
	if len(d.Uses) > 0 {
		it.add("in use: %s", d.Uses[0].Detail)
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

func (it *item) addIDAndLink(d hostscan.Device) {
	id := d.ID.String()
	if d.ID.Device == 0 { // the source names only the vendor
		id = fmt.Sprintf("%04x:?", d.ID.Vendor)
	}
	if d.ID != (hostscan.ID{}) {
		it.add("%s", strings.TrimSpace(d.Name+" ["+id+"]"))
	}
	switch none := (hostscan.Link{}); {
	case d.MaxLink == none && d.Link == none:
	case d.MaxLink == none: // the source may have recorded no more than the rate
		it.add("%.1f GB/s", d.Link.Bandwidth())
	case d.Link == none || d.Link == d.MaxLink:
		it.add("%s", d.MaxLink)
	default:
		it.add("%s (of %s)", d.Link, d.MaxLink)
	}
}
