package devices

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// This file keeps SR-IOV virtual functions apart from their parents, with which they would vanish.

// UnusedVirtualFunctions lists those of parent that the host itself does not use.
func UnusedVirtualFunctions(h *hostscan.Host, parent hostscan.Device) []hostscan.Device {
	return topo.Filter(topo.VirtualFunctions(h, parent), func(vf hostscan.Device) bool { return len(vf.Uses) == 0 })
}

// withParentGPUs returns held, in which a domain that has a GPU's virtual function has that GPU too.
// A NIC is not held so, since other guests can have its other virtual functions.
func withParentGPUs(h *hostscan.Host, held map[hostscan.Address]string) map[hostscan.Address]string {
	all := map[hostscan.Address]string{}
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		if name, isHeld := held[gpu.Address]; isHeld && gpu.PF != nil {
			all[*gpu.PF] = name
		}
	}
	maps.Copy(all, held)
	return all
}

// sparingParents leaves out what would take the parent of a chosen virtual function from the host.
func (c *chooser) sparingParents(devices []hostscan.Device) []hostscan.Device {
	var parents []hostscan.Address
	for _, d := range c.devices(c.chosen) {
		parents = append(parents, topo.PossibleParents(c.host, d)...)
	}
	if len(parents) == 0 {
		return devices
	}
	isParent := setOf(parents).has
	return topo.Filter(devices, func(d hostscan.Device) bool { return !slices.ContainsFunc(c.along(d), isParent) })
}

// takesCardOf reports whether nic is chosen, or another port that takes it along or may own its virtual functions.
func (c *chooser) takesCardOf(nic hostscan.Device) bool {
	ports := topo.Addresses(c.along(nic))
	if vfs := topo.VirtualFunctions(c.host, nic); len(vfs) > 0 {
		ports = append(ports, topo.PossibleParents(c.host, vfs[0])...)
	}
	return slices.ContainsFunc(ports, func(port hostscan.Address) bool { return c.chosen[port] && c.hostKeeps[port] })
}

func (c *chooser) checkVirtualFunctions(chosen []hostscan.Device) {
	passed := topo.Addresses(topo.Physical(chosen))
	for _, d := range chosen {
		name := c.name.Full(d.Address)
		if vfs := topo.VirtualFunctions(c.host, d); len(vfs) > 0 {
			c.Notef("%s has %s, which must be removed before it can be passed through",
				name, termtext.Count(len(vfs), "virtual function"))
		}
		if why := c.whyVanishes(d, passed); why != "" {
			c.BadSettingf("devices", "%s is a virtual function of %s", name, why)
		}
	}
}

// whyVanishes names the parent that would leave the host with d or with passed, and the way out. It is "" for none.
func (c *chooser) whyVanishes(d hostscan.Device, passed []hostscan.Address) string {
	switch parents, sure := topo.ParentsAmong(c.host, d, passed); {
	case topo.TiedToParent(c.host, d):
		return c.name.Full(*d.PF) + " and shares its IOMMU group, so it cannot go to a guest; " +
			"pass the parent in its place, or turn on ACS in the firmware"
	case len(parents) == 0:
		return ""
	case !sure || len(parents) > 1:
		return "the card of " + c.name.List(parents) + ", and the source does not say of which port; " +
			"it vanishes when its parent is passed through, so --exclude it or the card's ports, " +
			"or plan from a scan of the host itself"
	case !c.asked[*d.PF]:
		return c.name.Full(*d.PF) + ", which cannot be parted from another chosen device, and vanishes " +
			"when that is passed through; choose only virtual functions of that card, or none"
	}
	return c.name.Full(*d.PF) + ", and vanishes when that is passed through; --exclude one of them"
}
