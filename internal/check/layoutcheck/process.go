package layoutcheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
)

// Process is where a guest's QEMU really runs, which may not be where its domain says.
type Process struct {
	Pins     cells.Pins
	Resident map[hostscan.NodeID]hostscan.Size // nil if it could not be read
}

// Findings compares the process with the domain that it runs.
func (p Process) Findings(h *hostscan.Host, g *plan.Guest) finding.List {
	c := comparison{host: h, guest: g}
	return append(c.pinning(finding.LivePins, p.Pins), p.memory(c)...)
}

// memory relies on VFIO having pinned, and so allocated, every page.
func (p Process) memory(c comparison) finding.List {
	const subject = "the guest's memory"
	check := finding.Check{ID: finding.LiveMemory, Noun: "node", Expected: "each cell's memory on its host node"}
	want := map[hostscan.NodeID]hostscan.Size{}
	var total, resident hostscan.Size
	for _, cell := range c.guest.Cells {
		if len(cell.Nodes) == 1 {
			want[cell.Nodes[0]] += cell.Memory
			total += cell.Memory
		}
	}
	for _, size := range p.Resident {
		resident += size
	}
	switch {
	case p.Resident == nil:
		check.Skip(subject, "cannot read QEMU's numa_maps, which takes root")
	case len(want) == 0:
		check.Skip(subject, "no cell is bound to one host node")
	case resident < total/10*9:
		check.Skip(subject, fmt.Sprintf("only %s of %s is allocated so far", resident, total))
	default:
		for _, node := range slices.Sorted(maps.Keys(want)) {
			if subject, has := fmt.Sprintf("host node %d", node), p.Resident[node]; has < want[node]/100*95 {
				check.Fail(subject, want[node].String()+" of the guest's memory", has.String(), "the node was short of memory at the start; bind with mode='strict', free the node, and restart the guest")
			} else {
				check.Pass(subject, "in place")
			}
		}
	}
	return check.Findings()
}
