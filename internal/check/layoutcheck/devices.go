package layoutcheck

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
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

// FindDevice is the remedy for what [guest.Layout.Displaced] finds.
var FindDevice = finding.Regenerate.When("check that this is the domain's host; if so")

// presence checks that host and guest both have each device, and the same one.
// That includes that no virtual function vanishes with its parent.
func (c *comparison) presence() finding.List {
	check := finding.Check{ID: finding.DevicePresent}
	for i, p := range c.guest.Devices {
		check.Record(c.name.About(p.Host), c.present(p, i > 0 && c.guest.Devices[i-1].Host == p.Host))
	}
	physical := topo.Addresses(topo.Physical(c.devices))
	orphans := c.name.Each(finding.SRIOVParent, c.devices, func(d hostscan.Device) finding.Outcome {
		return c.parent(d, physical)
	})
	return append(check.Findings(), orphans...)
}

func (c *comparison) present(p guest.Device, repeated bool) finding.Outcome {
	onHost, seen := c.host.Device(p.Host), c.seen.Device(p.Guest)
	switch displaced := c.guest.Displaced(c.host, p.Host); {
	case displaced != "":
		return finding.Fail.As("%s", displaced).Fix(FindDevice)
	case repeated:
		return misplanned("the domain passes it twice")
	case seen == nil:
		return finding.Fail.As("the guest has no device at %s, where the domain puts it", p.Guest).
			Fix(finding.Regenerate.Because("look for PCI errors in the guest's dmesg and the domain's log"))
	case seen.ID != onHost.ID:
		return misplanned("it is a %s, but the guest has a %s at %s", onHost.ID, seen.ID, p.Guest)
	}
	return finding.Met
}

// parent finds a virtual function whose parent is among the passed physical functions.
func (c *comparison) parent(d hostscan.Device, physical []hostscan.Address) finding.Outcome {
	switch parents, sure := topo.ParentsAmong(c.host, d, physical); {
	case sure:
		return finding.Fail.AsIt("is a virtual function, and vanishes since the domain also passes %s",
			c.name.List(parents)).
			Fix(finding.Regenerate.After("take the parent or the virtual function out of the domain"))
	case len(parents) > 0:
		return finding.Warn.AsIt("is a virtual function, and the domain also passes %s, which may be its parent",
			c.name.List(parents)).Advise("run this on the host itself, which knows the parent")
	}
	return finding.Outcome{}
}

// order checks that GPUs and NICs keep the host's order by address, by which
// nvidia-smi and NCCL count, and in the order in which Linux finds and names them.
func (c *comparison) order() finding.List {
	hostAddress := func(d guest.Device) hostscan.Address { return d.Host }
	byGuest := func(a, b guest.Device) int { return a.Guest.Compare(b.Guest) }
	byAddress := list.Map(slices.SortedFunc(slices.Values(c.guest.Devices), byGuest), hostAddress)
	byScan := list.Map(c.guest.InScanOrder(), hostAddress)
	check := finding.Check{ID: finding.DeviceOrder}
	var ordered []string
	judge := func(subject string, members []hostscan.Address) {
		const out = "they are out of the host's order: "
		switch numbered, found := list.Common(byAddress, members), list.Common(byScan, members); {
		case len(members) < 2:
		case !slices.Equal(numbered, members):
			check.Fail(subject, "", out+"by guest address they come as "+c.name.ShortList(numbered), finding.Regenerate)
		case !slices.Equal(found, members):
			observed := out + "Linux scans the last expander first, and so finds them as " + c.name.ShortList(found)
			check.Fail(subject, "", observed, finding.Regenerate)
		default:
			ordered = append(ordered, subject)
		}
	}
	judge("the GPUs", topo.Addresses(c.gpus))
	judge("the NICs", topo.Addresses(c.nics))
	if len(ordered) > 0 {
		check.Pass(strings.Join(ordered, " and "), "they are in the host's order")
	}
	return check.Findings()
}

func (c *comparison) nicNames() finding.Outcome {
	numberedName := regexp.MustCompile(`^mlx[45]_(\d+)$`)
	var names []string
	var numbers []int
	for _, nic := range c.nics {
		seen := c.inGuest(nic.Address)
		if seen == nil || seen.RDMA == nil {
			continue
		}
		if match := numberedName.FindStringSubmatch(seen.RDMA.Name); match != nil {
			n, _ := strconv.Atoi(match[1]) // they are digits
			names, numbers = append(names, match[0]), append(numbers, n)
		}
	}
	switch {
	case len(names) < 2:
		return finding.Outcome{}
	case slices.IsSorted(numbers):
		return finding.Met
	}
	return finding.Warn.As("in the host's order, their names in the guest are %s",
		strings.Join(names, ", ")).
		Advise("NVSHMEM and NCCL before 2.29.7 go by this order; " +
			"if device.order passes, the guest's driver probes in parallel")
}
