package layoutcheck

import (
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
	return append(compare(h, g, nil).pinning(finding.LivePins, p.Pins), p.memory(g)...)
}

// memory relies on VFIO having pinned, and so allocated, every page.
func (p Process) memory(g *guest.Layout) finding.List {
	want := map[hostscan.NodeID]hostscan.Size{}
	var total, resident hostscan.Size
	for _, cell := range g.Cells {
		if len(cell.Nodes) == 1 {
			want[cell.Nodes[0]] += cell.Memory
			total += cell.Memory
		}
	}
	for _, size := range p.Resident {
		resident += size
	}
	skip := func(format string, args ...any) finding.List {
		return finding.LiveMemory.Of("the guest's memory", finding.Skip.As(format, args...))
	}
	switch {
	case p.Resident == nil:
		return skip("its place is not known, since only root may read QEMU's numa_maps")
	case len(want) == 0:
		return skip("no cell is bound to one host node, so there is no place to expect it in")
	case resident < total/10*9:
		return skip("only %s of %s is allocated so far, too little to judge its place", resident, total)
	}
	about := func(node hostscan.NodeID) finding.Subject { return finding.About("host node %d", node) }
	judge := func(node hostscan.NodeID) finding.Outcome { return holds(p.Resident[node], want[node]) }
	return finding.Each(finding.LiveMemory, slices.Sorted(maps.Keys(want)), about, judge)
}

func holds(has, want hostscan.Size) finding.Outcome {
	if has >= want/100*95 {
		return finding.Pass.AsIt("holds the guest memory that is bound to it")
	}
	return finding.Fail.AsIt("holds only %s of the %s of guest memory that is bound to it", has, want).
		Expecting("%s of the guest's memory", want).
		Advise("the node was short of memory at the start; bind with mode='strict', free the node, " +
			"and restart the guest")
}
