package layoutcheck

import (
	"math/bits"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
)

func hasCell(among []guest.Cell, id guest.CellID) bool {
	return slices.ContainsFunc(among, func(cell guest.Cell) bool { return cell.ID == id })
}

func (c *comparison) isInitiator(id guest.CellID) bool { return hasCell(c.guest.InitiatorCells, id) }

func (c *comparison) initiators() finding.List {
	owners := map[guest.CellID]hostscan.Address{}
	return c.name.Each(finding.CellInitiators, c.graceGPUs, func(gpu hostscan.Device) (o finding.Outcome) {
		own := c.guest.Device(gpu.Address).Initiators
		for _, id := range own {
			switch other, taken := owners[id]; {
			case hasCell(c.guest.Cells, id):
				o = o.Worse(misplanned("its initiator cell %d has vCPUs or memory", id))
			case !c.isInitiator(id):
				o = o.Worse(misplanned("its initiator cell %d is not among the domain's cells", id))
			case taken:
				o = o.Worse(misplanned("its initiator cell %d is also that of %s", id, c.name.Full(other)))
			}
			owners[id] = gpu.Address
		}
		return o.Worse(enoughInitiators(len(own)))
	})
}

func enoughInitiators(n int) finding.Outcome {
	switch {
	case n == 0:
		return misplanned("its <hostdev> names no cells in <acpi nodeset>, so its driver has nowhere to put its memory")
	case n < cells.InitiatorsPerGPU:
		return misplanned("its driver needs %d initiator cells, and it has %d", cells.InitiatorsPerGPU, n)
	}
	return finding.Met
}

// initiatorNodes counts a running guest's nodes. It does not go by their numbers, which Linux gives out in the
// order of the firmware's table, nor by their memory, which the GPU's driver brings online there.
func (c *comparison) initiatorNodes() finding.Outcome {
	var named []guest.CellID // only a cell that a device names is in the table
	for _, d := range c.guest.Devices {
		named = append(named, list.Filter(d.Initiators, c.isInitiator)...)
	}
	forGPUs := len(list.Distinct(named))
	want, has := len(c.guest.Cells)+forGPUs, len(c.seen.Nodes)
	switch reason, lacks := c.seen.Lacks(hostscan.FactNodes); {
	case forGPUs == 0:
		return finding.Outcome{}
	case has >= want:
		return finding.Met
	case lacks:
		return finding.Skip.As("they are not known (%s)", reason)
	}
	return finding.Fail.As("the guest has %d of the domain's %d", has, want).
		Advise("boot the guest by ACPI and without numa=off, with Linux 5.10 or later built with "+
			"CONFIG_NODES_SHIFT=%d or more", bits.Len(uint(want-1)))
}
