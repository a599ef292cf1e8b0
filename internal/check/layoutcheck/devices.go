package layoutcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// addresses checks that each device is where the plan put it.
func (c comparison) addresses() finding.List {
	if c.guest.Record == nil {
		return nil
	}
	check := finding.Check{ID: finding.DeviceAddress, Noun: "device", Expected: "at the guest address that the plan gives"}
	name := topo.NamesOf(c.host)
	for _, planned := range c.guest.Record.Devices {
		switch now := c.guest.Device(planned.Host); {
		case now == nil:
			check.Fail(name.Full(planned.Host), "at "+planned.Guest.String(),
				"it is in the plan, but the domain no longer passes it through", finding.Regenerate)
		case now.Guest != planned.Guest:
			observed := fmt.Sprintf("it is at %s in the guest, but at %s in the plan and the NCCL file", now.Guest, planned.Guest)
			check.Fail(name.Full(planned.Host), "at "+planned.Guest.String()+", where the NCCL file has it", observed, finding.Regenerate)
		default:
			check.Pass(name.Full(planned.Host), "it is at the guest address that the plan gives it")
		}
	}
	for _, p := range c.guest.Devices {
		if c.guest.Record.Of(p.Host) == nil {
			check.Warn(name.Full(p.Host), "in the plan",
				"it was added after the plan was made, at the guest address "+p.Guest.String(), finding.Regenerate)
		}
	}
	return check.Findings()
}

// nodes checks that each device's guest node is backed by its host node.
func (c comparison) nodes() finding.List {
	check := finding.Check{ID: finding.DeviceNode, Noun: "device", Expected: "in the guest cell that its host node backs"}
	name := topo.NamesOf(c.host)
	for _, d := range c.passed() {
		subject, guest := name.Full(d.Address), c.inGuest(d.Address)
		node, known := c.host.NodeOf(d.Address)
		if guest == nil {
			check.Skip(subject, "it is missing from the guest, so its cell cannot be checked")
			continue
		}
		want := topo.HomeNode(c.host, node)
		expected := fmt.Sprintf("in a cell on host node %d", want)
		switch cell, inCell := c.seen.NodeOf(guest.Address); {
		case !known:
			check.Skip(subject, "it has no known NUMA node on the host, so its cell cannot be checked")
		case !inCell:
			check.Fail(subject, expected, fmt.Sprintf("it is in no cell of the guest, but on node %d of the host", node), finding.Regenerate)
		case len(topo.UsableNodes(c.host)) == 1, slices.Equal(c.guest.Binding(cell), []hostscan.NodeID{want}):
			check.Pass(subject, "it is in the guest cell that its host node backs")
		case len(c.guest.Binding(cell)) == 0:
			check.Skip(subject, "it is in a cell that is bound to no host node, so its node cannot be compared with the host's")
		default:
			observed := fmt.Sprintf("it is on host node %d, but in cell %d, whose memory is on host %s", node, cell, topo.NodeList(c.guest.Binding(cell)))
			check.Fail(subject, expected, observed, finding.Regenerate)
		}
	}
	return check.Findings()
}

// classes checks the path class of each pair of GPUs and NICs, as classOf gives
// it for two guest addresses, against what the mode promises.
func (c comparison) classes(id finding.ID, classOf ClassOf) finding.List {
	mode, name, rails := plan.SwitchesOf(c.host, c.guest), topo.NamesOf(c.host), c.rails()
	check := finding.Check{ID: id, Noun: "pair", Expected: map[guest.SwitchMode]string{
		guest.SwitchesAuto:   "the host's path class, or PIX for PXB",
		guest.SwitchesMirror: "the host's path class",
		guest.SwitchesNone:   "the host's path class, or PHB for PIX and PXB",
	}[mode]}
	for i, a := range rails {
		for _, b := range rails[i+1:] {
			subject := name.Full(a.Address) + " and " + name.Full(b.Address)
			guestA, guestB := c.inGuest(a.Address), c.inGuest(b.Address)
			if guestA == nil || guestB == nil {
				check.Skip(subject, "the pair is not whole in the guest, so it has no path there")
				continue
			}
			switch onHost, inGuest := c.hostClass(a.Address, b.Address), classOf(guestA.Address, guestB.Address); {
			case inGuest == "":
			case onHost == hostscan.PathUnknown:
				check.Skip(subject, "the pair has no known path on the host, since the scan lacks NUMA nodes or root buses")
			case mode.Keeps(onHost, inGuest):
				check.Pass(subject, describeKept(mode, c.host.Path(a.Address, b.Address), inGuest))
			case id == finding.PathSMI && inGuest == hostscan.SYS && topo.Rank(onHost) >= topo.Rank(hostscan.PHB) && slices.ContainsFunc(rails, topo.IsCoherentGPU):
				check.Skip(subject, "on Grace, nvidia-smi gives SYS even for a pair on one CPU, so that says nothing")
			case c.followsSMMUs(a, b, inGuest):
				check.Pass(subject, fmt.Sprintf("the pair is %s on the host and %s in the guest, whose root buses follow the host's SMMUs", onHost, inGuest))
			default:
				expected, observed := describeLost(c.host.Path(a.Address, b.Address), onHost, inGuest)
				check.Fail(subject, expected, observed, finding.Regenerate)
			}
		}
	}
	return check.Findings()
}

// describeKept owns up to a class that differs from the host's by design, since a matrix beside it shows that.
func describeKept(mode guest.SwitchMode, onHost, inGuest hostscan.PathClass) string {
	switch {
	case onHost == inGuest:
		return "the pair has the host's path class in the guest"
	case onHost == hostscan.SYS:
		return "the pair is SYS on the host and NODE in the guest, where its two nodes make one cell"
	case mode == guest.SwitchesNone:
		return "the pair is PIX or PXB on the host and PHB in the guest, as --switches none intends"
	}
	return "the pair is PXB on the host and PIX in the guest, as --switches auto intends"
}

// describeLost takes the class that the host has, and the one that hostClass makes of it.
func describeLost(onHost, wanted, inGuest hostscan.PathClass) (expected, observed string) {
	if wanted != onHost {
		return string(wanted) + ", in one cell",
			fmt.Sprintf("their path is %s in the guest, and should be %s, since their two host nodes make one cell", inGuest, wanted)
	}
	return string(onHost) + ", as on the host", fmt.Sprintf("their path is %s in the guest, but %s on the host", inGuest, onHost)
}

// hostClass is the host's class for a pair, where nodes that can share only one cell count as one.
func (c comparison) hostClass(a, b hostscan.Address) hostscan.PathClass {
	class := c.host.Path(a, b)
	nodeA, _ := c.host.NodeOf(a)
	nodeB, _ := c.host.NodeOf(b)
	if class == hostscan.SYS && topo.HomeNode(c.host, nodeA) == topo.HomeNode(c.host, nodeB) {
		return hostscan.NODE
	}
	return class
}

// bars checks that firmware or kernel found room for every memory BAR.
func (c comparison) bars() finding.List {
	check := finding.Check{ID: finding.DeviceBARs, Noun: "device", Expected: "every memory BAR assigned"}
	name := topo.NamesOf(c.host)
	for _, d := range c.passed() {
		guest := c.inGuest(d.Address)
		if guest == nil || guest.BARs == nil {
			check.Skip(name.Full(d.Address), "the guest's BARs could not be read")
			continue
		}
		// Linux clears a BAR that it cannot place, so the host's list must say what to expect.
		missing := slices.DeleteFunc(slices.Concat(d.BARs, guest.BARs), func(want hostscan.BAR) bool {
			return want.IO || slices.ContainsFunc(guest.BARs, func(b hostscan.BAR) bool { return b.Index == want.Index && !b.Unassigned })
		})
		remedy := finding.Regenerate.Because("the 64-bit window is too small or the address width too narrow")
		switch {
		case len(missing) > 0 && topo.IsCoherentGPU(d): // its driver on the host puts its memory in place of BARs 2 and 4
			check.Fail(name.Full(d.Address), "", fmt.Sprintf("BAR %d has no address in the guest", missing[0].Index), remedy)
		case len(missing) > 0:
			check.Fail(name.Full(d.Address), "",
				fmt.Sprintf("BAR %d, of %s, has no address in the guest", missing[0].Index, missing[0].Size), remedy)
		case d.BARs == nil:
			check.Skip(name.Full(d.Address), "it has no BARs listed in the host's scan to compare the guest's with")
		default:
			check.Pass(name.Full(d.Address), "it has an address in the guest for every memory BAR")
		}
	}
	return check.Findings()
}
