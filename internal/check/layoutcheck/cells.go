package layoutcheck

import (
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/manifest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Pins gives the host CPUs that each vCPU may run on.
type Pins map[cells.VCPU][]hostscan.CPU

// PinsOf reads a domain's <vcpupin> elements.
func PinsOf(dom *libvirtxml.Domain) Pins {
	pins := Pins{}
	if dom.CPUTune != nil {
		for _, pin := range dom.CPUTune.VCPUPin {
			if cpus, err := idset.ParseList[hostscan.CPU](pin.CPUSet); err == nil {
				pins[cells.VCPU(pin.VCPU)] = cpus
			}
		}
	}
	return pins
}

// BindingOf reads which host nodes a domain binds each of its cells to.
func BindingOf(dom *libvirtxml.Domain, guest *hostscan.Host) map[hostscan.NodeID][]hostscan.NodeID {
	binding := map[hostscan.NodeID][]hostscan.NodeID{}
	if dom.NUMATune == nil {
		return binding
	}
	for _, cell := range guest.Nodes {
		set := ""
		if all := dom.NUMATune.Memory; all != nil {
			set = all.Nodeset
		}
		for _, own := range dom.NUMATune.MemNodes {
			if hostscan.NodeID(own.CellID) == cell.ID {
				set = own.Nodeset
			}
		}
		binding[cell.ID], _ = idset.ParseList[hostscan.NodeID](set)
	}
	return binding
}

func cellName(id hostscan.NodeID) string { return fmt.Sprintf("cell %d", id) }

// Layout checks that a running guest has the cells and siblings that its domain gives it.
func (c Comparison) Layout(predicted *hostscan.Host) finding.List {
	check := finding.Check{ID: finding.CellLayout, Noun: "cell", Expected: "the domain's vCPUs and siblings"}
	sameCore := func(a, b hostscan.Core) bool { return slices.Equal(a.Threads, b.Threads) }
	for _, want := range predicted.Nodes {
		subject, cpus := cellName(want.ID), "vCPUs "+idset.Format(want.CPUs())
		reason, lacks := c.Guest.Lacks(hostscan.FactCores)
		switch got := c.Guest.Node(want.ID); {
		case got == nil:
			check.Fail(subject, cpus, "the guest has no such node", "boot the guest with NUMA support, and without numa=off")
		case lacks:
			check.Skip(subject, reason)
		case idset.Format(got.CPUs()) != idset.Format(want.CPUs()):
			check.Fail(subject, cpus, fmt.Sprintf("online vCPUs: %q", idset.Format(got.CPUs())), "bring all vCPUs online; above 255 the guest's kernel needs x2APIC and interrupt remapping")
		case !slices.EqualFunc(got.Cores, want.Cores, sameCore):
			check.Fail(subject, termtext.Count(len(want.Cores), "core"), termtext.Count(len(got.Cores), "core"), "an AMD guest sees siblings only with the topoext feature; "+Regenerate)
		default:
			check.Pass(subject, "as in the domain")
		}
	}
	return check.Findings()
}

// Bound checks that each cell's memory is bound to one host node.
func (c Comparison) Bound() finding.List {
	check := finding.Check{ID: finding.CellMemory, Noun: "cell", Expected: "bound to one host node"}
	for _, cell := range c.Guest.Nodes {
		switch nodes, usable := c.Binding[cell.ID], topo.UsableNodes(c.Host); {
		case len(usable) == 0:
			check.Skip(cellName(cell.ID), "the host's nodes are not known")
		case len(nodes) == 1 && c.Host.Node(nodes[0]) == nil:
			check.Fail(cellName(cell.ID), "", fmt.Sprintf("bound to node %d, which the host does not have", nodes[0]), Regenerate)
		case len(nodes) == 1 || len(usable) == 1:
			check.Pass(cellName(cell.ID), "bound")
		case len(nodes) == 0:
			check.Fail(cellName(cell.ID), "", "its memory may come from any node", Regenerate)
		default:
			check.Fail(cellName(cell.ID), "", "its memory may come from "+topo.NodeList(nodes), Regenerate)
		}
	}
	return check.Findings()
}

// Pinning checks, under the given id, that each guest core runs on one host core
// of its cell's node, which no other guest core shares.
func (c Comparison) Pinning(id finding.ID, pins Pins) finding.List {
	check := finding.Check{ID: id, Noun: "cell", Expected: "each guest core on a host core of its own, on the cell's node"}
	places := map[hostscan.CPU]place{}
	for _, node := range c.Host.Nodes {
		for _, core := range node.Cores {
			for _, cpu := range core.Threads {
				places[cpu] = place{node.ID, core.Threads[0]}
			}
		}
	}
	owners := map[hostscan.CPU]hostscan.CPU{}
	for _, cell := range c.Guest.Nodes {
		if len(places) == 0 {
			check.Skip(cellName(cell.ID), "the host's cores are not known")
			continue
		}
		var worst pinProblem
		for _, core := range cell.Cores {
			if p := c.pinProblem(cell.ID, core, pins, places, owners); worst.status == "" || worst.status == finding.Warn && p.status == finding.Fail {
				worst = p
			}
		}
		if worst.status != "" {
			check.Add(worst.status, cellName(cell.ID), "", worst.what, Regenerate)
		} else if len(cell.Cores) > 0 {
			check.Pass(cellName(cell.ID), "pinned core for core")
		}
	}
	return check.Findings()
}

// place is a host CPU's node, and its core by first thread.
type place struct {
	node hostscan.NodeID
	core hostscan.CPU
}

type pinProblem struct {
	status finding.Status
	what   string
}

// pinProblem looks at one guest core. owners maps each host core seen so far to the guest core on it.
func (c Comparison) pinProblem(cell hostscan.NodeID, core hostscan.Core, pins Pins, places map[hostscan.CPU]place, owners map[hostscan.CPU]hostscan.CPU) pinProblem {
	problem := func(status finding.Status, format string, args ...any) pinProblem {
		return pinProblem{status, fmt.Sprintf(format, args...)}
	}
	var hostCores []hostscan.CPU
	for _, vcpu := range core.Threads {
		cpus := pins[cells.VCPU(vcpu)]
		for _, cpu := range cpus {
			at, exists := places[cpu]
			if !exists {
				return problem(finding.Fail, "vCPU %d is pinned to CPU %d, which the host does not have", vcpu, cpu)
			}
			if nodes := c.Binding[cell]; len(nodes) > 0 && !slices.Contains(nodes, at.node) {
				return problem(finding.Fail, "vCPU %d may run on node %d, and its memory is on %s", vcpu, at.node, topo.NodeList(nodes))
			}
		}
		if len(cpus) != 1 {
			return problem(finding.Warn, "vCPU %d is not pinned to one CPU", vcpu)
		}
		hostCores = append(hostCores, places[cpus[0]].core)
	}
	if len(slices.Compact(hostCores)) > 1 {
		return problem(finding.Fail, "the siblings %s are split over different host cores", idset.Format(core.Threads))
	}
	if other, taken := owners[hostCores[0]]; taken {
		return problem(finding.Fail, "vCPUs %d and %d share a host core, but are not siblings in the guest", other, core.Threads[0])
	}
	owners[hostCores[0]] = core.Threads[0]
	return pinProblem{}
}

// Unchanged checks the host against the fingerprint in the plan.
func (c Comparison) Unchanged() finding.List {
	check := finding.Check{ID: finding.HostChanged, Expected: "the hardware that the plan was made for"}
	if c.Plan == nil {
		check.Skip("the host", "the domain holds no plan by vmtopo")
		return check.Findings()
	}
	if manifest.Fingerprint(c.Host, c.Plan.Hosts()) == c.Plan.Fingerprint {
		check.Pass("the host", "as when the plan was made")
		return check.Findings()
	}
	what := "the bridges above the devices, or the NUMA nodes, have changed"
	for _, planned := range slices.Backward(c.Plan.Devices) {
		if d := c.Host.Device(planned.Host); d == nil {
			what = fmt.Sprintf("there is no device at %s any more", planned.Host)
		} else if d.ID != planned.ID {
			what = fmt.Sprintf("%s was %s, and is now %s", planned.Host, planned.ID, d.ID)
		}
	}
	check.Fail("the host", "", what, "a card was moved or a firmware setting such as SNC or NPS changed; see 'vmtopo scan', then run 'vmtopo generate --base DOMAIN.xml' again")
	return check.Findings()
}
