package layoutcheck

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c comparison) isInitiator(id guest.CellID) bool {
	return slices.ContainsFunc(c.guest.InitiatorCells, func(cell guest.Cell) bool { return cell.ID == id })
}

// initiators checks that each Grace GPU has enough empty cells to itself.
func (c comparison) initiators() finding.List {
	check := finding.Check{ID: finding.CellInitiators, Noun: "GPU", Expected: fmt.Sprint(cells.InitiatorsPerGPU, " cells of its own, with neither vCPUs nor memory")}
	name, owners := topo.NamesOf(c.host), map[guest.CellID]hostscan.Address{}
	for _, gpu := range topo.Filter(c.passed(), topo.IsCoherentGPU) {
		own := c.guest.Device(gpu.Address).Initiators
		var fault string
		switch {
		case len(own) == 0:
			fault = "its <hostdev> names no cells in <acpi nodeset>, so its driver has nowhere to put its memory"
		case len(own) < cells.InitiatorsPerGPU:
			fault = fmt.Sprintf("it has %s, and its driver needs %d", termtext.Count(len(own), "initiator cell"), cells.InitiatorsPerGPU)
		}
		for _, id := range slices.Backward(own) {
			switch other, taken := owners[id]; {
			case slices.ContainsFunc(c.guest.Cells, func(cell guest.Cell) bool { return cell.ID == id }):
				fault = fmt.Sprintf("its initiator cell %d has vCPUs or memory", id)
			case !c.isInitiator(id):
				fault = fmt.Sprintf("its initiator cell %d is not among the domain's cells", id)
			case taken:
				fault = fmt.Sprintf("its initiator cell %d is also that of %s", id, name.Full(other))
			}
			owners[id] = gpu.Address
		}
		if fault != "" {
			check.Fail(name.Full(gpu.Address), "", fault, finding.Regenerate)
		} else {
			check.Pass(name.Full(gpu.Address), "it has "+termtext.Count(len(own), "empty cell")+" of its own")
		}
	}
	return check.Findings()
}

// initiatorNodes counts a running guest's nodes. It does not go by their numbers, which Linux gives out in the
// order of the firmware's table, nor by their memory, which the GPU's driver brings online there.
func (c comparison) initiatorNodes() finding.List {
	var named []guest.CellID // only a cell that a device names is in the table
	for _, d := range c.guest.Devices {
		for _, id := range d.Initiators {
			if c.isInitiator(id) && !slices.Contains(named, id) {
				named = append(named, id)
			}
		}
	}
	if len(named) == 0 {
		return nil
	}
	const subject, smallestLimit = "the guest's NUMA nodes", 16
	want, has := len(c.guest.Cells)+len(named), len(c.seen.Nodes)
	check := finding.Check{ID: finding.GuestNodes, Expected: fmt.Sprintf("%d, of which %d are for its GPUs' memory", want, len(named))}
	shift := fmt.Sprintf("CONFIG_NODES_SHIFT=%d or more", bits.Len(uint(want-1)))
	switch reason, lacks := c.seen.Lacks(hostscan.FactNodes); {
	case has >= want:
		check.Pass(subject, fmt.Sprintf("the guest has %d, with the %d for its GPUs' memory", has, len(named)))
	case lacks:
		check.Skip(subject, "they are not known ("+reason+")")
	case has >= smallestLimit && bits.OnesCount(uint(has)) == 1:
		check.Fail(subject, "",
			fmt.Sprintf("the guest stops at %d of the domain's %d, as a kernel built with CONFIG_NODES_SHIFT=%d does", has, want, bits.TrailingZeros(uint(has))),
			finding.Advise("boot the guest with a kernel built with "+shift+", or give it fewer GPUs"))
	default:
		check.Fail(subject, "", fmt.Sprintf("the guest has %d of the domain's %d", has, want),
			finding.Advise("boot the guest by ACPI and without numa=off, with Linux 5.10 or later built with "+shift))
	}
	return check.Findings()
}
