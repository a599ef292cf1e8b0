package layoutcheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// Process is where a guest's QEMU really runs, which may not be where its domain says.
type Process struct {
	Pins     guest.Pins
	Resident map[hostscan.NodeID]hostscan.Size // nil if it could not be read
}

// Findings compares the process with the domain that it runs.
func (p Process) Findings(h *hostscan.Host, g *guest.Layout) finding.List {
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
		check.Skip(subject, "its place is not known, since only root may read QEMU's numa_maps")
	case len(want) == 0:
		check.Skip(subject, "no cell is bound to one host node, so there is no place to expect it in")
	case resident < total/10*9:
		check.Skip(subject, fmt.Sprintf("only %s of %s is allocated so far, too little to judge its place", resident, total))
	default:
		for _, node := range slices.Sorted(maps.Keys(want)) {
			subject, has := fmt.Sprintf("host node %d", node), p.Resident[node]
			if has < want[node]/100*95 {
				observed := fmt.Sprintf("it holds only %s of the %s of guest memory that is bound to it", has, want[node])
				check.Fail(subject, want[node].String()+" of the guest's memory", observed,
					finding.Advise("the node was short of memory at the start; bind with mode='strict', free the node, and restart the guest"))
			} else {
				check.Pass(subject, "it holds the guest memory that is bound to it")
			}
		}
	}
	return check.Findings()
}
