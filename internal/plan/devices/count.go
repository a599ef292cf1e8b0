package devices

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// takeCount makes the choice for --gpus, which takes nothing that another domain has.
func (c *chooser) takeCount() {
	if named := c.chosenGPUs(); len(named) > 0 {
		c.BadSettingf("gpus", "--gpus chooses the GPUs, but --device, --force-device or the spec names %s; "+
			"give one or the other",
			c.name.ShortList(topo.Addresses(named)))
		return
	}
	all := c.offered(c.gpus)
	free := list.Filter(all, func(gpu hostscan.Device) bool { return c.whyTaken(gpu) == "" })
	pool := Pool{Host: c.host, Free: topo.Addresses(free), Own: c.req.Own, Shortfall: c.req.Shortfall}
	// A guest with every GPU gets the NVSwitches too, and runs Fabric Manager itself.
	if c.req.GPUs != len(all) {
		pool.Partitions = c.req.Partitions
	}
	gpus := pool.Pick(c.req.GPUs)
	if gpus == nil {
		c.explainShortage(all, pool)
		return
	}
	c.take(c.devices(setOf(gpus))...)
	if c.req.AllNICs {
		c.takeNearestNICs()
	} else {
		c.takeShareOfNICs(slices.DeleteFunc(all, c.excluded.has))
	}
	if len(selectors(c.req.Devices)) == 0 {
		c.takeRestOfBase()
	}
}

// holder names the domain that has d, a function that goes with it, or the parent that it would vanish with.
func (c *chooser) holder(d hostscan.Device) string {
	for _, other := range append(c.along(d), *topo.Card(c.host, &d)) {
		if name, held := c.req.Held[other.Address]; held {
			return "the domain " + name
		}
	}
	return ""
}

// whyTaken returns the words that go before a GPU's name to say why it is not free, or "".
func (c *chooser) whyTaken(gpu hostscan.Device) string {
	needsExcluded := slices.ContainsFunc(c.along(gpu), func(d hostscan.Device) bool {
		return c.excluded.has(d) && tenancy.TieOf(gpu, d).Excludes()
	})
	switch holder := c.holder(gpu); {
	case holder != "":
		return holder + " has"
	case needsExcluded:
		return "--exclude leaves out"
	case topo.DescribeUses(c.host, gpu) != "":
		return "the host uses"
	}
	return ""
}

func (c *chooser) explainShortage(all []hostscan.Device, pool Pool) {
	var counts []string
	pool.Shortfall = nil // it changes which GPUs are picked, and not whether any are
	for count := 1; count <= len(pool.Free); count++ {
		if pool.Pick(count) != nil {
			counts = append(counts, strconv.Itoa(count))
		}
	}
	wayOut := "--gpus can be " + strings.Join(counts, ", ")
	if len(all) == 0 {
		wayOut = "name the devices with --device"
	} else if len(counts) == 0 {
		wayOut = "free some, or name the devices with --device"
	}
	n, cause := c.req.GPUs, "the free GPUs share IOMMU groups, which go to a guest whole"
	switch {
	case n > len(pool.Free):
		cause = fmt.Sprintf("the host has %s free, of %d", termtext.Count(len(pool.Free), "GPU"), len(all))
	case len(pool.Partitions) > 0:
		cause = "Fabric Manager's list has no free partition of " + termtext.Count(n, "GPU")
	}
	for _, gpus := range list.GroupBy(all, c.whyTaken) {
		if why := c.whyTaken(gpus[0]); why != "" {
			cause += "; " + why + " " + c.name.ShortList(topo.Addresses(gpus))
		}
	}
	c.NoCapacityf("gpus", "--gpus %d: %s; %s", n, cause, wayOut)
}

// takeShareOfNICs divides each chosen GPU's nearest NICs among those of all that they are nearest to,
// so that a later guest on the same switch finds one too. A farther NIC is never taken: it is another GPU's.
func (c *chooser) takeShareOfNICs(all []hostscan.Device) {
	nearestTo := map[hostscan.Address][]hostscan.Device{} // each NIC's GPUs
	for _, gpu := range all {
		for _, nic := range c.nearestNICs(gpu) {
			nearestTo[nic.Address] = append(nearestTo[nic.Address], gpu)
		}
	}
	for _, gpu := range c.chosenGPUs() {
		nics := c.offered(c.nearestNICs(gpu))
		if len(nics) == 0 {
			continue
		}
		sharers := nearestTo[nics[0].Address]
		ours := len(list.Filter(sharers, c.chosen.has))
		ports := max(ours, len(nics)*ours/len(sharers))
		cards := c.freeCards(nics)
		if len(cards) == 0 && !c.excluded.has(nics[0]) {
			c.Notef("%s goes without its nearest NIC, since %s has %s; guests can share one by SR-IOV",
				c.name.Short(gpu.Address), cmp.Or(c.holder(nics[0]), "the host or another GPU's IOMMU group"),
				c.name.Full(nics[0].Address))
		}
		for i, card := range cards {
			// A card goes whole. Beyond one for each GPU, all its ports must be within the share.
			ports -= len(card)
			if i < ours || ports >= 0 {
				c.take(card...)
			}
		}
	}
}

// freeCards groups by card those of nics that can be had, the guest's own first.
// A NIC with virtual functions stays on the host, unless it is named, and one of those stands for it.
func (c *chooser) freeCards(nics []hostscan.Device) [][]hostscan.Device {
	isOwn := setOf(c.req.Own).has
	var functions []hostscan.Device
	for _, nic := range nics {
		choices := []hostscan.Device{nic}
		if c.hostKeeps.has(nic) && !c.takesCardOf(nic) && !c.excluded.has(nic) {
			choices = UnusedVirtualFunctions(c.host, nic)
		}
		if free := ownFirst(list.Filter(choices, c.isFree), isOwn); len(free) > 0 {
			functions = append(functions, free[0])
		}
	}
	var cards [][]hostscan.Device
	for _, d := range ownFirst(functions, isOwn) {
		if i := slices.IndexFunc(cards, func(card []hostscan.Device) bool { return c.takesAlong(card[0], d) }); i >= 0 {
			cards[i] = append(cards[i], d)
		} else {
			cards = append(cards, []hostscan.Device{d})
		}
	}
	return cards
}

func ownFirst(devices []hostscan.Device, isOwn func(hostscan.Device) bool) []hostscan.Device {
	own := list.Filter(devices, isOwn)
	return append(own, slices.DeleteFunc(devices, isOwn)...)
}

// isFree reports whether a NIC can be had without another domain's devices, and without one more GPU.
func (c *chooser) isFree(nic hostscan.Device) bool {
	return !c.excluded.has(nic) && c.holder(nic) == "" && list.All(topo.GPUs(c.along(nic)), c.chosen.has)
}

// takeRestOfBase keeps the base's devices, such as drives, but for those that belong to a GPU which it gives up.
func (c *chooser) takeRestOfBase() {
	base := c.devices(setOf(c.req.Base))
	givenUp := c.host.OfKind(hostscan.KindFabric)
	for _, gpu := range slices.DeleteFunc(topo.GPUs(base), c.chosen.has) {
		for _, d := range append(c.nearestNICs(gpu), gpu) {
			givenUp = slices.Concat(givenUp, c.along(d), topo.VirtualFunctions(c.host, d))
		}
	}
	c.takeFree(slices.DeleteFunc(base, setOf(topo.Addresses(givenUp)).has))
}

// checkCount refuses what a named device, or an IOMMU group, has added against the promise of --gpus.
func (c *chooser) checkCount() {
	if gpus := c.chosenGPUs(); len(gpus) > c.req.GPUs {
		c.BadSettingf("devices", "--gpus %d: the other devices' IOMMU groups make it %s; leave those devices out",
			c.req.GPUs, c.name.ShortList(topo.Addresses(gpus)))
	}
	for _, d := range c.devices(c.chosen) {
		if name, held := c.req.Held[d.Address]; held {
			c.NoCapacityf("devices", "--gpus takes only what is free, and the domain %s has %s; give --exclude %s",
				name, c.name.Full(d.Address), d.Address)
		}
	}
}

// UnusedVirtualFunctions lists those of parent that the host itself does not use.
func UnusedVirtualFunctions(h *hostscan.Host, parent hostscan.Device) []hostscan.Device {
	return list.Filter(topo.VirtualFunctions(h, parent), func(vf hostscan.Device) bool { return len(vf.Uses) == 0 })
}

// takesCardOf reports whether nic is chosen, or another port that takes it along or may own its virtual functions.
func (c *chooser) takesCardOf(nic hostscan.Device) bool {
	ports := topo.Addresses(c.along(nic))
	if vfs := topo.VirtualFunctions(c.host, nic); len(vfs) > 0 {
		ports = append(ports, topo.PossibleParents(c.host, vfs[0])...)
	}
	return slices.ContainsFunc(ports, func(port hostscan.Address) bool { return c.chosen[port] && c.hostKeeps[port] })
}
