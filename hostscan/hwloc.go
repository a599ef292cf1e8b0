package hostscan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// ReadHwloc reads the XML of "lstopo --of xml", in versions 1 to 3. That
// records a link's rate but not its speed and width, so [Device.Link] is the
// widest link that has the rate.
func ReadHwloc(r io.Reader) (*Host, error) {
	text, err := input.Read(r)
	if err != nil {
		return nil, err
	}
	t, err := parseHwloc(text)
	if err != nil {
		return nil, err
	}
	root := t.Root
	h := &Host{
		Maker:   root.info("DMISysVendor"),
		Product: root.info("DMIProductName"),
		BIOS:    BIOS{root.info("DMIBIOSVendor"), root.info("DMIBIOSVersion"), root.info("DMIBIOSDate")},
		Arch:    root.info("Architecture"),
	}
	im := hwlocImport{t, h, map[CPU]NodeID{}, map[NodeID]bool{}}
	for _, o := range root.all("Machine", "Package", "Socket") {
		h.Processor.Vendor = cmp.Or(h.Processor.Vendor, o.info("CPUVendor"))
		h.Processor.Model = cmp.Or(h.Processor.Model, o.info("CPUModel"))
		if implementer := o.info("CPUImplementer"); implementer != "" {
			h.Processor = armProcessor(implementer, o.info("CPUPart"))
		}
		if family, err := strconv.Atoi(o.info("CPUFamilyNumber")); err == nil {
			h.Processor.Family = family
			h.Processor.ModelNumber, _ = strconv.Atoi(o.info("CPUModelNumber"))
		}
	}
	if h.Arch == "" {
		h.AddGap("the hwloc file does not name it", FactArch)
	}
	if err := im.nodes(); err != nil {
		return nil, err
	}
	if err := im.walk(root, hwlocPlace{}); err != nil {
		return nil, err
	}
	if len(h.nodesWithoutCores()) == len(h.Nodes) {
		h.AddGap("the hwloc file lists no cores", FactCores)
	}
	h.AddGap("hwloc XML does not record it",
		FactBARs, FactConfig, FactVPD, FactDrivers, FactIOMMUGroups, FactSRIOV, FactUses, FactKernel)
	im.memoryNodes()
	return normalized(h)
}

const hwlocGPUMemory = "GPUMemory"

// memoryNodes reads the mark that hwloc puts on each GPU's first node while NVIDIA's driver is bound.
func (im *hwlocImport) memoryNodes() {
	h := im.host
	h.sort()
	for _, o := range im.Root.all("NUMANode") {
		gpu, err := ParseAddress(o.info("PCIBusID"))
		if err == nil && o.Subtype == hwlocGPUMemory && o.OSIndex != nil {
			h.claimNodes(gpu, NodeID(*o.OSIndex))
		}
	}
	const why = "hwloc marks at most each GPU's first node"
	h.assumeMemoryNodes(why, nil)
	if len(h.coherentGPUs()) > 0 { // it may have left out every one of their nodes
		h.AddGap(why+", and leaves some nodes out", FactMemoryNodes)
	}
}

type hwlocImport struct {
	*hwlocFile
	host      *Host
	nodeOfCPU map[CPU]NodeID
	// withCPUs holds the nodes that own CPUs. A memory-only node, such as HBM
	// or CXL, repeats the cpuset of the node beside it.
	withCPUs map[NodeID]bool
}

// hwlocPlace is what an object inherits from those above it.
type hwlocPlace struct {
	socket  int
	nodeSet string
	bridge  *Address
	l3      map[NodeID]*CPU // the first thread of each node below the L3 cache; nil outside one
}

func (im *hwlocImport) nodes() error {
	objects := im.Root.all("NUMANode")
	if err := checkNodeCount(len(objects)); err != nil {
		return err
	}
	if len(objects) == 0 {
		objects = []*hwlocObject{im.Root}
		im.host.AddGap("the hwloc file lists no NUMA node", FactNodes)
	}
	distances := im.distances()
	if distances == nil && len(objects) > 1 {
		im.host.AddGap("the hwloc file holds no latency matrix", FactDistances)
	}
	for _, o := range objects {
		node := Node{Memory: new(Size(o.Memory))}
		if o.OSIndex != nil {
			node.ID = NodeID(*o.OSIndex)
		}
		for _, pages := range o.PageTypes[min(1, len(o.PageTypes)):] {
			node.Hugepages = append(node.Hugepages, HugepagePool{PageSize: Size(pages.Size), Total: pages.Count})
		}
		node.Distances = distances[node.ID]
		cpus, err := idset.ParseMask[CPU](o.CPUSet)
		if err != nil {
			return fmt.Errorf("NUMA node %d: %w", node.ID, err)
		}
		for _, cpu := range cpus {
			if _, taken := im.nodeOfCPU[cpu]; !taken && o.Subtype != hwlocGPUMemory {
				im.nodeOfCPU[cpu], im.withCPUs[node.ID] = node.ID, true
			}
		}
		im.host.Nodes = append(im.host.Nodes, node)
	}
	im.noteEmptyNodes()
	return nil
}

// noteEmptyNodes tells an export without memory figures from nodes that have no memory.
func (im *hwlocImport) noteEmptyNodes() {
	h := im.host
	if !slices.ContainsFunc(h.Nodes, func(n Node) bool { return len(n.Hugepages) > 0 }) {
		h.AddGap("the hwloc file lists no page sizes", FactHugepages)
	}
	if !slices.ContainsFunc(h.Nodes, func(n Node) bool { return *n.Memory > 0 }) {
		h.AddGap("the hwloc file gives no memory sizes", FactMemory)
		h.Nodes = edited(h.Nodes, func(n *Node) { n.Memory = nil })
	}
}

func (im *hwlocImport) walk(o *hwlocObject, place hwlocPlace) error {
	place.nodeSet = cmp.Or(o.NodeSet, place.nodeSet)
	switch {
	case (o.Type == "Package" || o.Type == "Socket") && o.OSIndex != nil:
		place.socket = *o.OSIndex
	case o.Type == "L3Cache", o.Type == "Cache" && o.Depth == 3:
		place.l3 = map[NodeID]*CPU{}
	case o.Type == "Core":
		im.core(o, place)
	case o.BusID != "":
		d, err := im.device(o, place)
		if err != nil {
			return err
		}
		im.host.Devices = append(im.host.Devices, d)
		place.bridge = nil
		if o.Type == "Bridge" {
			place.bridge = &d.Address
		}
	}
	for _, child := range o.Children {
		if err := im.walk(child, place); err != nil {
			return err
		}
	}
	return nil
}

func (im *hwlocImport) core(o *hwlocObject, place hwlocPlace) {
	core := Core{Socket: place.socket}
	for _, pu := range o.all("PU") {
		if pu.OSIndex != nil {
			core.Threads = append(core.Threads, CPU(*pu.OSIndex))
		}
	}
	if len(core.Threads) == 0 {
		return
	}
	id, ok := im.nodeOfCPU[core.Threads[0]]
	if !ok {
		return
	}
	if place.l3 != nil && place.l3[id] == nil {
		place.l3[id] = new(core.Threads[0]) // hwloc lists cores in ascending order
	}
	core.L3 = place.l3[id]
	node := im.host.Node(id)
	node.Cores = append(node.Cores, core)
}

var hwlocPCIType = lazy.Regexp(`^(\w{4}) \[(\w{4}:\w{4})\] \[(\w{4}:\w{4})\]`)

func (im *hwlocImport) device(o *hwlocObject, place hwlocPlace) (Device, error) {
	address, err := ParseAddress(o.BusID)
	if err != nil {
		return Device{}, err
	}
	d := Device{Address: address, Parent: place.bridge, Name: o.info("PCIDevice"), Link: linkOfBandwidth(o.LinkSpeed)}
	m := hwlocPCIType().FindSubmatch([]byte(o.PCIType))
	if m != nil {
		err = cmp.Or(d.Class.UnmarshalText(m[1]), d.ID.UnmarshalText(m[2]), d.Subsystem.UnmarshalText(m[3]))
	}
	if m == nil || err != nil {
		const example = "0302 [10de:2335] [10de:18bf] a1"
		return Device{}, fmt.Errorf("device %s has the pci_type %.60q, not one like %q", address, o.PCIType, example)
	}
	nodes, err := idset.ParseMask[NodeID](place.nodeSet)
	if err := cmp.Or(err, checkNodeCount(len(nodes))); err != nil {
		return Device{}, fmt.Errorf("device %s: %w", address, err)
	}
	nodes = slices.DeleteFunc(nodes, func(id NodeID) bool { return !im.withCPUs[id] })
	if len(nodes) == 1 {
		d.Node = &nodes[0]
	}
	for _, child := range o.Children {
		switch rdma, network := im.osDevice(child); {
		case rdma:
			d.RDMA = hwlocRDMA(child)
		case network:
			d.Interfaces = append(d.Interfaces, child.Name)
		}
	}
	return d, nil
}

func hwlocRDMA(o *hwlocObject) *RDMA {
	states := map[string]string{"1": "DOWN", "2": "INIT", "3": "ARMED", "4": "ACTIVE"}
	rdma := &RDMA{Name: o.Name, GUID: o.info("NodeGUID")}
	for n := 1; ; n++ {
		state := o.info("Port" + strconv.Itoa(n) + "State")
		if state == "" {
			return rdma
		}
		rdma.Ports = append(rdma.Ports, RDMAPort{Number: n, State: states[state]})
	}
}
