package shape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// system is all of a shape but its PCI tree.
type system struct {
	labels    [len(labels)]string // "" if unknown
	args      []string            // sorted
	argsKnown bool
	nodes     []node // nil if the source may not list them all
	whole     node   // the sum of the nodes
}

var labels = [...]struct {
	aspect Aspect
	name   string
	read   func(*hostscan.Host) string
}{
	{Product, "maker", func(h *hostscan.Host) string { return h.Maker }},
	{Product, "product name", func(h *hostscan.Host) string { return h.Product }},
	{Processor, "architecture", func(h *hostscan.Host) string { return h.Arch }},
	{Processor, "processor", func(h *hostscan.Host) string { return h.Processor.Model }},
	{BIOS, "BIOS vendor", func(h *hostscan.Host) string { return h.BIOS.Vendor }},
	{BIOS, "BIOS version", func(h *hostscan.Host) string { return h.BIOS.Version }},
}

// node is a NUMA node. Its numbers may be unknown.
type node struct {
	id                     hostscan.NodeID
	cores, threads, memory value
	hugepages              string // "" if unknown
}

func (r *reader) system() system {
	h := r.host
	s := system{whole: r.sum(h.Nodes)}
	var missing []string
	for i, label := range labels {
		if s.labels[i] = label.read(h); s.labels[i] == "" {
			missing = append(missing, label.name)
		}
	}
	for i, label := range labels {
		if s.labels[i] == "" {
			r.missBecause(label.aspect, "the source names no "+strings.Join(missing, ", no "))
		}
	}
	s.argsKnown = h.Kernel != nil && h.Kernel.Args != nil
	if s.argsKnown {
		s.args = slices.Compact(slices.Sorted(slices.Values(h.Kernel.Args)))
	} else {
		r.miss(KernelArgs, hostscan.FactKernel)
	}
	// A source without cores lists only the nodes that have devices.
	if r.lacks(hostscan.FactNodes) || !topo.CoresKnown(h) {
		r.miss(Nodes, hostscan.FactNodes)
		return s
	}
	for i, n := range h.Nodes {
		s.nodes = append(s.nodes, r.sum(h.Nodes[i:i+1]))
		s.nodes[i].id = n.ID
		if r.gpuOf[n.ID] != nil {
			s.nodes[i].memory = irrelevant
		}
	}
	return s
}

func (r *reader) sum(nodes []hostscan.Node) node {
	var sum node
	pages := map[hostscan.Size]int{}
	memoryKnown := len(nodes) > 0 && !r.lacks(hostscan.FactMemory)
	for _, n := range nodes {
		sum.cores += value(len(n.Cores))
		sum.threads += value(len(n.CPUs()))
		switch {
		case r.gpuOf[n.ID] != nil: // its memory comes and goes with the GPU's driver
		case n.Memory == nil:
			memoryKnown = false
		default:
			sum.memory += value(*n.Memory)
		}
		for _, pool := range n.Hugepages {
			pages[pool.PageSize] += pool.Total
		}
	}
	sum.hugepages = describePages(pages)
	if r.lacks(hostscan.FactCores) || !topo.CoresKnown(r.host) {
		sum.cores, sum.threads = unknown, unknown
		r.miss(Cores, hostscan.FactCores)
	}
	if !memoryKnown {
		sum.memory = unknown
		r.miss(Memory, hostscan.FactMemory)
	}
	if r.lacks(hostscan.FactHugepages) {
		sum.hugepages = ""
		r.miss(Hugepages, hostscan.FactHugepages)
	}
	return sum
}

func describePages(totals map[hostscan.Size]int) string {
	var pools []string
	for _, size := range slices.Sorted(maps.Keys(totals)) {
		if totals[size] > 0 {
			pools = append(pools, fmt.Sprintf("%s of %s", termtext.Count(totals[size], "hugepage"), size))
		}
	}
	return cmp.Or(strings.Join(pools, " and "), "no hugepages")
}

// withoutSizes keeps of memory only whether it is known, since no two hosts have quite the same.
func (s system) withoutSizes() system {
	s.whole.memory = min(s.whole.memory, 0)
	s.nodes = slices.Clone(s.nodes)
	for i := range s.nodes {
		s.nodes[i].memory = min(s.nodes[i].memory, 0)
	}
	return s
}

// sameMemory allows for what firmware and the kernel reserve. A lost DIMM of 24 is 4%.
func sameMemory(a, b value) bool {
	return max(a, b)-min(a, b) <= max(max(a, b)/50, value(hostscan.GiB))
}

func (c *comparison) compareLabels() {
	for i, label := range labels {
		if want, got := c.want.system.labels[i], c.got.system.labels[i]; want != "" && got != "" && want != got {
			c.differ(Difference{Aspect: label.aspect, Expected: want, Observed: got}, "its "+label.name+" is")
		}
	}
}

func (c *comparison) compareArgs() {
	want, got := c.want.system, c.got.system
	if !want.argsKnown || !got.argsKnown {
		return
	}
	for _, arg := range want.args {
		if !slices.Contains(got.args, arg) {
			c.add(Difference{Aspect: KernelArgs, SetBy: byBootLoader, Expected: arg, Text: "it lacks the kernel argument " + arg})
		}
	}
	for _, arg := range got.args {
		if !slices.Contains(want.args, arg) {
			c.add(Difference{Aspect: KernelArgs, SetBy: byBootLoader, Observed: arg, Text: "it has the extra kernel argument " + arg})
		}
	}
}

// compareNodes compares node with node where both hosts have the same ones, and otherwise their sums.
func (c *comparison) compareNodes() {
	want, got := c.want.system, c.got.system
	switch {
	case want.nodes == nil || got.nodes == nil:
	case slices.EqualFunc(want.nodes, got.nodes, func(a, b node) bool { return a.id == b.id }):
		for i := range want.nodes {
			c.compareNode(&want.nodes[i].id, want.nodes[i], got.nodes[i])
		}
		return
	default:
		c.otherNodes = true
		c.differ(Difference{Aspect: Nodes, Expected: listNodes(want.nodes), Observed: listNodes(got.nodes)}, "it has NUMA")
	}
	c.compareNode(nil, want.whole, got.whole)
}

func listNodes(nodes []node) string {
	ids := make([]hostscan.NodeID, len(nodes))
	for i, n := range nodes {
		ids[i] = n.id
	}
	return topo.NodeList(ids)
}

func (c *comparison) compareNode(id *hostscan.NodeID, want, got node) {
	differ := func(aspect Aspect, setBy, expected, observed string) {
		subject := "it has"
		if id != nil {
			subject = fmt.Sprintf("node %d has", *id)
		}
		c.differ(Difference{Aspect: aspect, SetBy: setBy, Node: id, Expected: expected, Observed: observed}, subject)
	}
	cores := func(n node) string {
		return termtext.Count(int(n.cores), "core") + " with " + termtext.Count(int(n.threads), "thread")
	}
	memory := func(n node) string { return hostscan.Size(n.memory).String() + " of memory" }
	if bothKnown(want.cores, got.cores) && (want.cores != got.cores || want.threads != got.threads) {
		differ(Cores, "", cores(want), cores(got))
	}
	if bothKnown(want.memory, got.memory) && !sameMemory(want.memory, got.memory) {
		differ(Memory, "", memory(want), memory(got))
	}
	if want.hugepages != "" && got.hugepages != "" && want.hugepages != got.hugepages {
		differ(Hugepages, byPrepare, want.hugepages, got.hugepages)
	}
}
