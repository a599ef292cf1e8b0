package layoutcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func cellName(id hostscan.NodeID) string { return fmt.Sprintf("cell %d", id) }

// ownNodes returns the guest's nodes without the initiator cells, which have nothing to bind or to pin.
func (c comparison) ownNodes() []hostscan.Node {
	return slices.DeleteFunc(c.guest.Nodes(), func(n hostscan.Node) bool { return c.isInitiator(guest.CellID(n.ID)) })
}

// layout checks that a running guest has the cells and siblings that its domain gives it.
func (c comparison) layout() finding.List {
	check := finding.Check{ID: finding.CellLayout, Noun: "cell", Expected: "the domain's vCPUs and siblings"}
	sameCore := func(a, b hostscan.Core) bool { return slices.Equal(a.Threads, b.Threads) }
	for _, want := range c.ownNodes() {
		subject, cpus := cellName(want.ID), "vCPUs "+idset.Format(want.CPUs())
		reason, lacks := c.seen.Lacks(hostscan.FactCores)
		switch got := c.seen.Node(want.ID); {
		case got == nil:
			check.Fail(subject, cpus, "the guest has no NUMA node for it", finding.Advise("boot the guest with NUMA support, and without numa=off"))
		case lacks:
			check.Skip(subject, "the guest's cores are not known ("+reason+")")
		case idset.Format(got.CPUs()) != idset.Format(want.CPUs()):
			observed := fmt.Sprintf("the domain gives it %s, but the guest has %s online", cpus, cmp.Or(idset.Format(got.CPUs()), "none"))
			remedy := "bring all vCPUs online"
			if plan.PlatformOf(c.guest).NeedsIOMMU(c.guest.Topology) {
				remedy += "; above 255 the guest's kernel needs x2APIC and interrupt remapping"
			}
			check.Fail(subject, cpus, observed, finding.Advise(remedy))
		case !slices.EqualFunc(got.Cores, want.Cores, sameCore):
			cores := termtext.Count(len(want.Cores), "core")
			observed := fmt.Sprintf("the guest groups its vCPUs into %s, unlike the domain's %s", termtext.Count(len(got.Cores), "core"), cores)
			remedy := finding.Regenerate
			if c.host.Processor.Vendor == "AuthenticAMD" {
				remedy = remedy.Because("an AMD guest sees siblings only with the topoext feature")
			}
			check.Fail(subject, cores, observed, remedy)
		default:
			check.Pass(subject, "it has the vCPUs and sibling threads that the domain gives it")
		}
	}
	return check.Findings()
}

// bound checks that each cell's memory is bound to one host node.
func (c comparison) bound() finding.List {
	check := finding.Check{ID: finding.CellMemory, Noun: "cell", Expected: "bound to one host node"}
	for _, cell := range c.ownNodes() {
		switch nodes, usable := c.guest.Binding(cell.ID), topo.UsableNodes(c.host); {
		case len(usable) == 0:
			check.Skip(cellName(cell.ID), "the host's NUMA nodes are not known, so the binding of memory cannot be checked")
		case len(c.gpuNodesFor(cell.ID)) > 0:
			check.Fail(cellName(cell.ID), "bound to one host node, which is no GPU's",
				"its memory may come from a GPU's own, on "+topo.NodeList(c.gpuNodesFor(cell.ID)), finding.Regenerate)
		case len(nodes) == 1 && c.host.Node(nodes[0]) == nil:
			check.Fail(cellName(cell.ID), "",
				fmt.Sprintf("its memory is bound to node %d, which the host does not have", nodes[0]), finding.Regenerate)
		case len(nodes) == 1 && c.host.Node(nodes[0]).Memory != nil && *c.host.Node(nodes[0]).Memory == 0:
			check.Fail(cellName(cell.ID), "", fmt.Sprintf("its memory is bound to node %d, which has no memory", nodes[0]), finding.Regenerate)
		case len(nodes) == 1 && len(usable) > 1 && c.looseMode(cell.ID) != "":
			check.Fail(cellName(cell.ID), "",
				fmt.Sprintf("the mode %s lets its memory come from other nodes than %d", c.looseMode(cell.ID), nodes[0]),
				finding.Regenerate)
		case len(nodes) == 1:
			check.Pass(cellName(cell.ID), "it has its memory bound to one host node")
		case len(usable) == 1:
			check.Pass(cellName(cell.ID), "it takes its memory from the host's only usable node")
		case len(nodes) == 0:
			check.Fail(cellName(cell.ID), "", "its memory may come from any node of the host", finding.Regenerate)
		default:
			check.Fail(cellName(cell.ID), "", "its memory may come from "+topo.NodeList(nodes), finding.Regenerate)
		}
	}
	return check.Findings()
}

// gpuNodesFor returns the nodes of GPU memory that a cell is bound to. A cell that
// is not held to its nodes may also spill into those that are online.
func (c comparison) gpuNodesFor(cell hostscan.NodeID) []hostscan.NodeID {
	bound := c.guest.Binding(cell)
	spills := len(bound) == 0 || c.looseMode(cell) != ""
	var found []hostscan.NodeID
	for _, gpu := range topo.GPUs(c.host.Devices) {
		for _, id := range gpu.MemoryNodes {
			node := c.host.Node(id)
			online := node != nil && node.Memory != nil && *node.Memory > 0
			if slices.Contains(bound, id) || spills && online {
				found = append(found, id)
			}
		}
	}
	return found
}

func (c comparison) looseMode(node hostscan.NodeID) string {
	for _, cell := range c.guest.Cells {
		if cell.ID == guest.CellID(node) {
			return cell.LooseMode
		}
	}
	return ""
}

// pinning checks, under the given id, that each guest core runs on one host core
// of its cell's node, which no other guest core shares.
func (c comparison) pinning(id finding.ID, pins guest.Pins) finding.List {
	check := finding.Check{ID: id, Noun: "cell", Expected: "each guest core on a host core of its own, on the cell's node"}
	places := map[hostscan.CPU]place{}
	isolated := topo.IsolatedCPUs(c.host)
	for _, node := range c.host.Nodes {
		isolates := slices.ContainsFunc(node.CPUs(), func(cpu hostscan.CPU) bool { return isolated[cpu] })
		for _, core := range node.Cores {
			for _, cpu := range core.Threads {
				places[cpu] = place{node.ID, core.Threads[0], isolates && !isolated[cpu]}
			}
		}
	}
	owners := map[hostscan.CPU]hostscan.CPU{}
	for _, cell := range c.ownNodes() {
		if len(places) == 0 {
			check.Skip(cellName(cell.ID), "the host's cores are not known, so the vCPUs' pins cannot be checked")
			continue
		}
		var worst pinProblem
		for _, core := range cell.Cores {
			if p := c.pinProblem(cell.ID, core, pins, places, owners); worst.status == "" || worst.status == finding.Warn && p.status == finding.Fail {
				worst = p
			}
		}
		if worst.status != "" {
			check.Add(worst.status, cellName(cell.ID), "", worst.what, finding.Regenerate)
		} else if len(cell.Cores) > 0 {
			check.Pass(cellName(cell.ID), "it has every core pinned to a host core of its own")
		}
	}
	return check.Findings()
}

// caches warns where the host's caches, passed through, make the guest group its vCPUs wrongly.
func (c comparison) caches() finding.List {
	const subject = "the L3 caches"
	layout := c.guest.Compute
	loose := slices.ContainsFunc(slices.Collect(maps.Values(layout.Pins)), func(cpus []hostscan.CPU) bool { return len(cpus) != 1 })
	if loose || layout.Cores < 1 {
		layout.Pins = nil
	}
	if !c.guest.CPU.HostCaches || cells.FitsHostCaches(c.host, layout) {
		return nil
	}
	hasL3 := func(node hostscan.Node) bool { return len(node.Cores) > 0 && node.Cores[0].L3 != nil }
	if !slices.ContainsFunc(c.host.Nodes, hasL3) {
		return finding.Skipped(finding.CellCaches, subject, "the scan does not say which of the host's cores share an L3 cache")
	}
	check := finding.Check{ID: finding.CellCaches, Expected: "passed through on AMD only where the pins follow the host's L3 groups"}
	check.Warn(subject, "", "the guest may take vCPUs on different caches to share one", finding.Regenerate)
	return check.Findings()
}

// place is a host CPU's node, and its core by first thread.
type place struct {
	node hostscan.NodeID
	core hostscan.CPU
	// housekeeping is set where the node has isolated CPUs, and this is not one.
	housekeeping bool
}

type pinProblem struct {
	status finding.Status
	what   string
}

// pinProblem looks at one guest core. owners maps each host core seen so far to the guest core on it.
func (c comparison) pinProblem(cell hostscan.NodeID, core hostscan.Core, pins guest.Pins, places map[hostscan.CPU]place, owners map[hostscan.CPU]hostscan.CPU) pinProblem {
	problem := func(status finding.Status, format string, args ...any) pinProblem {
		return pinProblem{status, fmt.Sprintf(format, args...)}
	}
	var doubt pinProblem // a warning, which any failure outranks
	var hostCores []hostscan.CPU
	onThread := map[hostscan.CPU]hostscan.CPU{}
	for _, vcpu := range core.Threads {
		cpus := pins[guest.VCPU(vcpu)]
		for _, cpu := range cpus {
			at, exists := places[cpu]
			if !exists {
				return problem(finding.Fail, "vCPU %d is pinned to CPU %d, which the host does not have", vcpu, cpu)
			}
			if nodes := c.guest.Binding(cell); len(nodes) > 0 && !slices.Contains(nodes, at.node) {
				return problem(finding.Fail, "vCPU %d may run on node %d, and its memory is on %s", vcpu, at.node, topo.NodeList(nodes))
			}
		}
		if len(cpus) != 1 {
			doubt = cmp.Or(doubt, problem(finding.Warn, "vCPU %d is not pinned to one CPU", vcpu))
			continue
		}
		cpu := cpus[0]
		if other, taken := onThread[cpu]; taken {
			return problem(finding.Fail, "vCPUs %d and %d are both pinned to CPU %d", other, vcpu, cpu)
		}
		if slices.Contains(c.ownCPUs(), cpu) {
			doubt = cmp.Or(doubt, problem(finding.Warn, "vCPU %d shares CPU %d with QEMU's own threads", vcpu, cpu))
		}
		if places[cpu].housekeeping {
			doubt = cmp.Or(doubt, problem(finding.Warn, "vCPU %d is on CPU %d, which isolcpus leaves to the host's own tasks", vcpu, cpu))
		}
		onThread[cpu] = vcpu
		hostCores = append(hostCores, places[cpu].core)
	}
	if len(hostCores) == 0 {
		return doubt
	}
	if len(slices.Compact(hostCores)) > 1 {
		return problem(finding.Fail, "the sibling vCPUs %s are split over different host cores", idset.Format(core.Threads))
	}
	if other, taken := owners[hostCores[0]]; taken {
		return problem(finding.Fail, "vCPUs %d and %d share a host core, but are not siblings in the guest", other, core.Threads[0])
	}
	owners[hostCores[0]] = core.Threads[0]
	return doubt
}
