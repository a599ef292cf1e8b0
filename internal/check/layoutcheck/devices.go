package layoutcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

var notInGuest = finding.Skip.AsIt("is missing from the guest")

func (c *comparison) addresses() finding.List {
	if c.guest.Record == nil {
		return nil
	}
	check := finding.Check{ID: finding.DeviceAddress}
	for _, planned := range c.guest.Record.Devices {
		o := finding.Met
		switch now := c.guest.Device(planned.Host); {
		case now == nil:
			o = misplanned("it is at %s in the plan, but the domain no longer passes it through", planned.Guest)
		case now.Guest != planned.Guest:
			o = misplanned("it is at %s in the guest, but at %s in the plan and the NCCL file",
				now.Guest, planned.Guest)
		}
		check.Record(c.name.About(planned.Host), o)
	}
	for _, p := range c.guest.Devices {
		if c.guest.Record.Of(p.Host) == nil {
			added := finding.Warn.AsIt("was added after the plan was made, at the guest address %s", p.Guest)
			check.Record(c.name.About(p.Host), added.Fix(finding.Regenerate))
		}
	}
	return check.Findings()
}

// node checks that a device's guest node is backed by its host node.
func (c *comparison) node(d hostscan.Device) finding.Outcome {
	seen := c.inGuest(d.Address)
	if seen == nil {
		return notInGuest
	}
	node, known := c.host.NodeOf(d.Address)
	cell, inCell := c.seen.NodeOf(seen.Address)
	want, bound := topo.HomeNode(c.host, node), c.guest.Binding(cell)
	switch {
	case !known:
		return finding.Skip.AsIt("has no known NUMA node on the host")
	case !inCell:
		return misplanned("it is in no cell of the guest, but on node %d of the host", node)
	case len(topo.UsableNodes(c.host)) == 1, slices.Equal(bound, []hostscan.NodeID{want}):
		return finding.Met
	case len(bound) == 0:
		return finding.Skip.AsIt("is in a cell that is bound to no host node")
	}
	return misplanned("it is on host node %d, but in cell %d, whose memory is on host %s",
		node, cell, topo.NodeList(bound))
}

func (c *comparison) bars(d hostscan.Device) finding.Outcome {
	seen := c.inGuest(d.Address)
	if seen == nil || seen.BARs == nil {
		return finding.Skip.As("the guest's BARs could not be read")
	}
	// Linux clears a BAR that it cannot place, so the host's list must say what to expect.
	bar, missing := list.Find(slices.Concat(d.BARs, seen.BARs), func(want hostscan.BAR) bool {
		placed := func(b hostscan.BAR) bool { return b.Index == want.Index && !b.Unassigned }
		return !want.IO && !slices.ContainsFunc(seen.BARs, placed)
	})
	switch {
	case missing:
		return finding.Fail.As("BAR %d has no address in the guest", bar.Index).
			Fix(finding.Regenerate.Because("the 64-bit window is too small or the address width too narrow"))
	case d.BARs == nil:
		return finding.Skip.AsIt("has no BARs listed in the host's scan to compare the guest's with")
	}
	return finding.Met
}
