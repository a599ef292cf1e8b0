package hostcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// sources returns the nodes that m may come from, and their name.
func (c checker) sources(m guest.Claim) (nodes []hostscan.Node, name string) {
	if m.Node == nil {
		gpuOf := topo.MemoryOwners(c.host)
		return slices.DeleteFunc(slices.Clone(c.host.Nodes), func(n hostscan.Node) bool { return gpuOf[n.ID] != nil }), theHost
	}
	if node := c.host.Node(*m.Node); node != nil {
		nodes = append(nodes, *node)
	}
	return nodes, fmt.Sprintf("node %d", *m.Node)
}

func (c checker) memory() finding.List {
	check := finding.Check{ID: finding.MemorySize, Noun: "node", Expected: "room for the guest's memory"}
	for _, m := range c.guest.Claims(c.host) {
		nodes, subject := c.sources(m)
		if len(c.host.Nodes) == 0 || slices.ContainsFunc(nodes, func(n hostscan.Node) bool { return n.Memory == nil }) {
			check.Skip(subject, c.why(hostscan.FactMemory, "how much memory the host has"))
			continue
		}
		var room hostscan.Size
		for _, node := range nodes {
			room += topo.RoomInPages(node, m.PageSize)
		}
		if m.Size > room {
			observed := fmt.Sprintf("it can spare %s outside other hugepage pools, and the guest needs %s", room, m.Size)
			check.Fail(subject, m.Size.String(), observed, finding.Advise("generate with less --memory, or release the other hugepages"))
		} else {
			check.Pass(subject, "it is large enough for the guest's memory")
		}
	}
	return check.Findings()
}

// sharedMemory says nothing without a daemon, as pins does, or where memory reports that the nodes' sizes are not known.
func (c checker) sharedMemory() finding.List {
	if c.stack.Daemon == nil || len(c.host.Nodes) == 0 || slices.ContainsFunc(c.host.Nodes, func(n hostscan.Node) bool { return n.Memory == nil }) {
		return nil
	}
	const subject = "the guest's memory"
	check := finding.Check{ID: finding.MemoryHolder, Expected: "nodes that hold it beside that of the other domains"}
	overcommits := c.ledger().Overcommits(c.guest)
	for _, o := range overcommits {
		check.Warn(subject, "", o.String(), finding.Advise("generate this domain or those with less --memory, or do not run them together"))
	}
	if len(overcommits) == 0 {
		check.Pass(subject, "no domain that can run beside this one leaves its nodes too little")
	}
	return check.Findings()
}

func (c checker) hugepages() finding.List {
	check := finding.Check{ID: finding.HugepagesFree, Noun: "node", Expected: "enough free hugepages"}
	for _, m := range c.guest.Claims(c.host) {
		if m.PageSize == 0 {
			continue
		}
		nodes, subject := c.sources(m)
		total, free, freeKnown := 0, 0, true
		fits := true
		for _, node := range nodes {
			pool, exists := topo.Pool(&node, m.PageSize)
			total += pool.Total
			if pool.Free != nil {
				free += *pool.Free
			} else if exists {
				free, freeKnown = free+pool.Total, false
			}
			fits = node.Memory == nil || hostscan.Size(total+m.Pages()-free)*m.PageSize <= topo.RoomInPages(node, m.PageSize)
		}
		expected, remedy := fmt.Sprintf("%s of %s free", termtext.Count(m.Pages(), "page"), m.PageSize), finding.Regenerate.Because("prepare can reserve them once each cell is bound to a node")
		// No remedy writes to the pool by hand: only prepare counts the pages that other guests are promised.
		if m.Node != nil && fits {
			remedy = finding.ByPrepare
		} else if m.Node != nil {
			remedy = finding.Advise("that many would leave the host almost none of the node's memory; generate with less --memory, or release other hugepages")
		}
		needs := fmt.Sprintf("the guest needs %s of %s", termtext.Count(m.Pages(), "page"), m.PageSize)
		switch {
		case c.lacks(hostscan.FactHugepages) || len(c.host.Nodes) == 0:
			check.Skip(subject, c.why(hostscan.FactHugepages, "the pools of hugepages"))
		case c.running():
			check.Skip(subject, "the guest is running, and already holds its hugepages")
		case len(nodes) > 0 && topo.OtherPageSizes(&nodes[0], m.PageSize) != "":
			check.Fail(subject, expected, needs+", and the host's kernel has only pages of "+topo.OtherPageSizes(&nodes[0], m.PageSize), finding.Advise("generate with other --hugepages"))
		case free < m.Pages() && freeKnown:
			check.Fail(subject, expected, fmt.Sprintf("%s, and finds %d free, of %d reserved", needs, free, total), remedy)
		case free < m.Pages():
			check.Fail(subject, expected, fmt.Sprintf("%s, and finds %d reserved", needs, total), remedy)
		case !freeKnown:
			check.Skip(subject, "it has enough hugepages reserved, but the scan does not show how many are free")
		default:
			check.Pass(subject, "it has enough free hugepages")
		}
	}
	return check.Findings()
}

// PoolFile is the sysfs file that sizes a node's pool of hugepages.
func PoolFile(node hostscan.NodeID, size hostscan.Size) string {
	return fmt.Sprintf("sys/devices/system/node/node%d/hugepages/hugepages-%dkB/nr_hugepages", node, size/hostscan.KiB)
}

func (c checker) hugepageMounts() finding.List {
	check := finding.Check{ID: finding.HugepagesMount, Noun: "page size", Expected: "a hugetlbfs mount of that size, where libvirt finds the pages"}
	if c.guest.Backing.Memfd {
		return nil
	}
	for _, size := range c.guest.PageSizes(c.host) {
		switch k, subject := c.host.Kernel, "pages of "+size.String(); {
		case k == nil || k.HugepageMounts == nil:
			check.Skip(subject, c.why(hostscan.FactKernel, "the hugetlbfs mounts"))
		case slices.Contains(k.HugepageMounts, size):
			check.Pass(subject, "the host has a hugetlbfs mount of that page size")
		default:
			check.Fail(subject, "", "the host has no hugetlbfs mount of that page size", finding.ByPrepare)
		}
	}
	return check.Findings()
}
