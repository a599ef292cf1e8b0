package topo

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// CoresKnown reports whether the source lists any core of h.
func CoresKnown(h *hostscan.Host) bool {
	return slices.ContainsFunc(h.Nodes, func(n hostscan.Node) bool { return len(n.Cores) > 0 })
}

// UsableNodes lists the nodes that can back a cell: those with both CPUs and memory.
// The others are GPU or CXL memory, or cores without a memory channel of their own.
func UsableNodes(h *hostscan.Host) []hostscan.Node {
	known, gpuOf := CoresKnown(h), MemoryOwners(h)
	return list.Filter(h.Nodes, func(n hostscan.Node) bool {
		lacksCores, lacksMemory := known && len(n.Cores) == 0, n.Memory != nil && *n.Memory == 0
		return gpuOf[n.ID] == nil && !lacksCores && !lacksMemory
	})
}

// HomeNode returns id if that node is usable, and otherwise the nearest that is.
func HomeNode(h *hostscan.Host, id hostscan.NodeID) hostscan.NodeID {
	usable := list.Map(UsableNodes(h), func(n hostscan.Node) hostscan.NodeID { return n.ID })
	if len(usable) == 0 || h.Node(id) == nil || slices.Contains(usable, id) {
		return id
	}
	distances := h.Node(id).Distances
	return slices.MinFunc(usable, func(a, b hostscan.NodeID) int { return cmp.Compare(distances[a], distances[b]) })
}

// Pool returns a node's pool of hugepages of one size, if it has one.
func Pool(node *hostscan.Node, size hostscan.Size) (hostscan.HugepagePool, bool) {
	if node == nil {
		return hostscan.HugepagePool{}, false
	}
	return list.Find(node.Hugepages, func(p hostscan.HugepagePool) bool { return p.PageSize == size })
}

// Room is the most of a node's memory that guests may have together. Beyond it
// the host's kernel starts to kill processes.
func Room(memory hostscan.Size) hostscan.Size { return memory / 100 * 97 }

// RoomInPages returns how much of a node, whose memory is known, guests may have in pages
// of one size. Hugepages of any other size are lost to them.
func RoomInPages(node hostscan.Node, pageSize hostscan.Size) hostscan.Size {
	room := Room(*node.Memory)
	for _, pool := range node.Hugepages {
		if pool.PageSize != pageSize {
			room -= min(room, pool.PageSize*hostscan.Size(pool.Total))
		}
	}
	return room
}

// SameSocket reports whether two nodes are known to be parts of one processor.
func SameSocket(a, b hostscan.Node) bool {
	return len(a.Cores) > 0 && len(b.Cores) > 0 && a.Cores[0].Socket == b.Cores[0].Socket
}

// OtherPageSizes names the sizes of a node's hugepages, if it is known to have none of size. It is empty otherwise.
func OtherPageSizes(node *hostscan.Node, size hostscan.Size) string {
	if _, has := Pool(node, size); has {
		return ""
	}
	sizes := list.Map(node.Hugepages, func(p hostscan.HugepagePool) string { return p.PageSize.String() })
	return strings.Join(sizes, ", ")
}

// IsolatedCPUs returns the CPUs that the kernel lists as isolated or that isolcpus names.
// The kernel's list leaves out those that isolcpus only shields from interrupts or the tick.
func IsolatedCPUs(h *hostscan.Host) map[hostscan.CPU]bool {
	if h.Kernel == nil {
		return nil
	}
	cpus := slices.Clone(h.Kernel.IsolatedCPUs)
	for _, arg := range h.Kernel.Args {
		value, found := strings.CutPrefix(arg, "isolcpus=")
		if !found {
			continue
		}
		isFlag := func(r rune) bool { return !unicode.IsDigit(r) } // flags come before the numbers
		numbers := strings.TrimLeftFunc(strings.Trim(value, `"`), isFlag)
		named, _ := idset.ParseList[hostscan.CPU](numbers) // the kernel's list serves for rarer forms, as 0-15:2/4
		cpus = append(cpus, named...)
	}
	isolated := map[hostscan.CPU]bool{}
	for _, cpu := range cpus {
		isolated[cpu] = true
	}
	return isolated
}

// NodeCores is a node's cores, divided between guests and the host.
type NodeCores struct {
	Guest    []hostscan.Core // for vCPUs, with only the threads that those may have
	Host     []hostscan.CPU  // for the host and for QEMU's own threads
	Isolated bool            // the kernel's isolation decided
}

// DivideCores gives guests a node's isolated CPUs. Where it has none, they get all cores
// but the first, or its only one.
func DivideCores(h *hostscan.Host, node hostscan.Node) NodeCores {
	isolated := IsolatedCPUs(h)
	divided := NodeCores{Isolated: true}
	for _, core := range node.Cores {
		threads := list.Filter(core.Threads, func(cpu hostscan.CPU) bool { return isolated[cpu] })
		if len(threads) == 0 {
			divided.Host = append(divided.Host, core.Threads...)
			continue
		}
		core.Threads = threads
		divided.Guest = append(divided.Guest, core)
	}
	if len(divided.Host) == 0 {
		divided.Host = slices.DeleteFunc(node.CPUs(), func(cpu hostscan.CPU) bool { return isolated[cpu] })
	}
	switch {
	case len(divided.Guest) > 0:
		return divided
	case len(node.Cores) > 1:
		return NodeCores{Guest: node.Cores[1:], Host: node.Cores[0].Threads}
	}
	return NodeCores{Guest: node.Cores}
}
