// Package layoutcheck holds a guest's layout against its host's. The guest may be
// a scan of a running one or a prediction from its domain.
package layoutcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/plan/manifest"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Regenerate is the remedy for a domain whose topology is wrong.
const Regenerate = "write the topology anew with 'vmtopo generate --base DOMAIN.xml --device base', then define it and restart the guest"

// Comparison is a guest beside its host.
type Comparison struct {
	Host, Guest *hostscan.Host
	// Passed says where the guest has each host function, in host address order.
	Passed []guestview.Passed
	// Plan is nil for a domain that vmtopo did not write.
	Plan *manifest.Manifest
	// Binding gives the host nodes that back each guest node, where known.
	Binding map[hostscan.NodeID][]hostscan.NodeID
}

// Mode is the switch mode whose promises apply. A domain without a plan is held to auto's.
func (c Comparison) Mode() pcitree.Mode {
	switch {
	case c.Plan != nil:
		return c.Plan.Switches
	case slices.ContainsFunc(c.HostDevices(), topo.IsAMDGPU):
		return pcitree.None
	}
	return pcitree.Auto
}

// HostDevices returns the passed functions that the host has.
func (c Comparison) HostDevices() []hostscan.Device {
	var devices []hostscan.Device
	for _, p := range c.Passed {
		if d := c.Host.Device(p.Host); d != nil {
			devices = append(devices, *d)
		}
	}
	return devices
}

// GuestOf returns the guest's view of a host function, or nil if either lacks it.
func (c Comparison) GuestOf(host hostscan.Address) *hostscan.Device {
	i := slices.IndexFunc(c.Passed, func(p guestview.Passed) bool { return p.Host == host })
	if i < 0 {
		return nil
	}
	return c.Guest.Device(c.Passed[i].Guest)
}

// Rails returns the passed GPUs and then the NICs, as the host has them.
func (c Comparison) Rails() []hostscan.Device {
	devices := c.HostDevices()
	return slices.Concat(topo.GPUs(devices), topo.NICs(devices))
}

// Addresses checks that each device is where the plan put it.
func (c Comparison) Addresses() finding.List {
	if c.Plan == nil {
		return nil
	}
	check := finding.Check{ID: finding.DeviceAddress, Noun: "device", Expected: "at the guest address that the plan gives"}
	name := topo.NamesOf(c.Host)
	for _, planned := range c.Plan.Devices {
		switch i := slices.IndexFunc(c.Passed, func(p guestview.Passed) bool { return p.Host == planned.Host }); {
		case i < 0:
			check.Fail(name.Full(planned.Host), "at "+planned.Guest.String(), "not passed through", Regenerate)
		case c.Passed[i].Guest != planned.Guest:
			check.Fail(name.Full(planned.Host), "at "+planned.Guest.String()+", where the NCCL file has it", "at "+c.Passed[i].Guest.String(), Regenerate)
		default:
			check.Pass(name.Full(planned.Host), "as planned")
		}
	}
	for _, p := range c.Passed {
		if !slices.Contains(c.Plan.Hosts(), p.Host) {
			check.Warn(name.Full(p.Host), "in the plan", "added since, at "+p.Guest.String(), Regenerate)
		}
	}
	return check.Findings()
}

// Nodes checks that each device's guest node is backed by its host node.
func (c Comparison) Nodes() finding.List {
	check := finding.Check{ID: finding.DeviceNode, Noun: "device", Expected: "in the guest cell that its host node backs"}
	name := topo.NamesOf(c.Host)
	for _, d := range c.HostDevices() {
		subject, guest := name.Full(d.Address), c.GuestOf(d.Address)
		node, known := c.Host.NodeOf(d.Address)
		if guest == nil {
			check.Skip(subject, "the guest does not have it")
			continue
		}
		want := topo.HomeNode(c.Host, node)
		expected := fmt.Sprintf("in a cell on host node %d", want)
		switch cell, inCell := c.Guest.NodeOf(guest.Address); {
		case !known:
			check.Skip(subject, "the host reports no NUMA node for it")
		case !inCell:
			check.Fail(subject, expected, "in no cell", Regenerate)
		case len(topo.UsableNodes(c.Host)) == 1, slices.Equal(c.Binding[cell], []hostscan.NodeID{want}):
			check.Pass(subject, "as on the host")
		case len(c.Binding[cell]) == 0:
			check.Skip(subject, "its cell is bound to no host node")
		default:
			check.Fail(subject, expected, fmt.Sprintf("in cell %d, on host %s", cell, topo.NodeList(c.Binding[cell])), Regenerate)
		}
	}
	return check.Findings()
}

// Classes checks the path class of each pair of GPUs and NICs, as classOf gives
// it for two guest addresses, against what the mode promises.
func (c Comparison) Classes(id finding.ID, classOf func(a, b hostscan.Address) hostscan.PathClass) finding.List {
	mode, name, rails := c.Mode(), topo.NamesOf(c.Host), c.Rails()
	check := finding.Check{ID: id, Noun: "pair", Expected: map[pcitree.Mode]string{
		pcitree.Auto:   "the host's path class, or PIX for PXB",
		pcitree.Mirror: "the host's path class",
		pcitree.None:   "the host's path class, or PHB for PIX and PXB",
	}[mode]}
	for i, a := range rails {
		for _, b := range rails[i+1:] {
			subject := name.Full(a.Address) + " and " + name.Full(b.Address)
			guestA, guestB := c.GuestOf(a.Address), c.GuestOf(b.Address)
			if guestA == nil || guestB == nil {
				check.Skip(subject, "the guest does not have both")
				continue
			}
			switch onHost, inGuest := c.HostClass(a.Address, b.Address), classOf(guestA.Address, guestB.Address); {
			case inGuest == "":
			case onHost == hostscan.PathUnknown:
				check.Skip(subject, "the source lacks their NUMA nodes or root buses")
			case mode.Keeps(onHost, inGuest):
				check.Pass(subject, "kept")
			default:
				check.Fail(subject, string(onHost)+", as on the host", string(inGuest), Regenerate)
			}
		}
	}
	return check.Findings()
}

// HostClass is the host's class for a pair, where nodes that can share only one cell count as one.
func (c Comparison) HostClass(a, b hostscan.Address) hostscan.PathClass {
	class := c.Host.Path(a, b)
	nodeA, _ := c.Host.NodeOf(a)
	nodeB, _ := c.Host.NodeOf(b)
	if class == hostscan.SYS && topo.HomeNode(c.Host, nodeA) == topo.HomeNode(c.Host, nodeB) {
		return hostscan.NODE
	}
	return class
}

// BARs checks that firmware or kernel found room for every memory BAR.
func (c Comparison) BARs() finding.List {
	check := finding.Check{ID: finding.DeviceBARs, Noun: "device", Expected: "every memory BAR assigned"}
	name := topo.NamesOf(c.Host)
	for _, d := range c.HostDevices() {
		guest := c.GuestOf(d.Address)
		if guest == nil || guest.BARs == nil {
			check.Skip(name.Full(d.Address), "the guest's BARs could not be read")
			continue
		}
		// Linux clears a BAR that it cannot place, so the host's list must say what to expect.
		missing := slices.DeleteFunc(slices.Concat(d.BARs, guest.BARs), func(want hostscan.BAR) bool {
			return want.IO || slices.ContainsFunc(guest.BARs, func(b hostscan.BAR) bool { return b.Index == want.Index && !b.Unassigned })
		})
		const remedy = "the 64-bit window is too small or the address width too narrow; 'vmtopo generate --base DOMAIN.xml --device base' sizes both"
		switch {
		case len(missing) > 0:
			check.Fail(name.Full(d.Address), "", fmt.Sprintf("BAR %d, of %s, has no address", missing[0].Index, missing[0].Size), remedy)
		case d.BARs == nil:
			check.Skip(name.Full(d.Address), "the host's scan does not list its BARs")
		default:
			check.Pass(name.Full(d.Address), "assigned")
		}
	}
	return check.Findings()
}
