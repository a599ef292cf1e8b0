package devices

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// check refuses a choice that would harm the host or could not start, and notes
// one that the user may not expect.
func (c *chooser) check() {
	chosen := c.devices(c.chosen)
	c.checkVirtualFunctions(chosen)
	for _, d := range chosen {
		if uses := topo.DescribeUses(c.host, d); uses != "" && !c.forced.has(d) {
			text := fmt.Sprintf("the host depends on %s: %s; leave it out with --exclude %s, "+
				"or take it anyway with --force-device %[3]s", c.name.Full(d.Address), uses, d.Address)
			c.Add(guest.Problem{Kind: guest.DeviceInUse, Setting: "exclude", Device: d.Address, Text: text})
		}
	}
	if held := c.describePassedOver(); held != "" {
		c.Notef("left out, unless you name them with --device: %s", held)
	}
	c.checkGroups(chosen)
	c.checkHostControllers(chosen)
	c.checkVMD(chosen)
	c.noteDisplays(chosen)
	c.noteMissingBARs(chosen)
	c.noteMixedGPUs(chosen)
	if reason, lacks := c.host.Lacks(hostscan.FactUses); lacks && len(topo.GPUs(chosen)) < len(chosen) {
		c.Notef("whether the host itself uses a chosen NIC or disk is not known: %s", reason)
	}
	if reason, lacks := c.host.Lacks(hostscan.FactDevices); lacks {
		c.Notef("the source may not list every device: %s", reason)
	}
	if len(c.nics) > 0 {
		c.noteFartherNICs(chosen)
	}
}

func (c *chooser) describePassedOver() string {
	left := topo.Addresses(slices.DeleteFunc(c.devices(c.passedOver), c.chosen.has))
	holder := func(a hostscan.Address) string { return c.req.Held[a] }
	var phrases []string
	for _, held := range list.GroupBy(left, holder) {
		phrases = append(phrases, "the domain "+holder(held[0])+" has "+c.name.List(held))
	}
	return strings.Join(phrases, "; ")
}

// checkGroups looks at what stays behind in the chosen functions' IOMMU groups.
func (c *chooser) checkGroups(chosen []hostscan.Device) {
	for _, other := range c.host.Devices {
		vanishes := topo.BehindVMD(other) || topo.TiedToParent(c.host, other) // when its group leaves the host
		if vanishes || c.chosen.has(other) || other.Kind() == hostscan.KindBridge {
			continue
		}
		mate, found := list.Find(chosen, func(d hostscan.Device) bool {
			return topo.SameGroup(d, other) && !topo.BehindVMD(d)
		})
		if found && c.excluded.has(other) {
			c.BadSettingf("exclude", "%s is excluded, but shares IOMMU group %d with %s, "+
				"and a group goes to a guest whole; exclude both or neither",
				c.name.Full(other.Address), *other.IOMMUGroup, c.name.Full(mate.Address))
		} else if found {
			c.Notef("%s stays out of the guest, so that %s keeps PCIe atomics, but shares its IOMMU group "+
				"and must be bound to vfio-pci too", other.Address, c.name.Full(mate.Address))
		}
	}
}

func (c *chooser) noteMissingBARs(chosen []hostscan.Device) {
	const remedy = "the host found no room for them, and the devices cannot work until it does; " +
		"turn on Above 4G Decoding in the firmware, or boot with pci=realloc"
	if lacking := topo.Filter(chosen, topo.LacksLargeBAR); len(lacking) > 0 {
		c.Notef("the large BARs of %s are missing: %s", c.name.List(topo.Addresses(lacking)), remedy)
	}
	unassigned := topo.Filter(chosen, func(d hostscan.Device) bool {
		return slices.ContainsFunc(d.BARs, func(bar hostscan.BAR) bool { return bar.Unassigned && !bar.IO })
	})
	if len(unassigned) > 0 {
		c.Notef("BARs of %s are unassigned: %s", c.name.List(topo.Addresses(unassigned)), remedy)
	}
}

func (c *chooser) noteMixedGPUs(chosen []hostscan.Device) {
	switch amd := topo.Filter(chosen, topo.IsAMDGPU); {
	case len(amd) == 0 || len(amd) == len(topo.GPUs(chosen)):
	case topo.UsesROCm(chosen):
		c.Notef("the GPUs are of several makers: the topology file is RCCL's version, which NCCL refuses")
	default:
		c.Notef("the GPUs are of several makers: the topology file and --switches auto suit NCCL, and not ROCm on %s",
			c.name.List(topo.Addresses(amd)))
	}
}

func (c *chooser) noteFartherNICs(chosen []hostscan.Device) {
	pairs := topo.Pairs(c.host, chosen)
	for _, gpu := range topo.GPUs(chosen) {
		nic, paired := pairs[gpu.Address]
		if !paired {
			if c.req.GPUs == 0 { // otherwise noteNoNIC has said why
				c.NoteOnf(remark.NoNIC, "no NIC is chosen; --device nearest-nics adds each GPU's nearest")
			}
			return
		}
		best := c.nearestNICs(gpu)[0].Address
		has, could := c.host.Path(gpu.Address, nic), c.host.Path(gpu.Address, best)
		if topo.Rank(has) > topo.Rank(could) {
			c.Notef("%s will use %s at %s, since its nearest NIC, %s at %s, is not chosen",
				c.name.Short(gpu.Address), c.name.Full(nic), has, c.name.Full(best), could)
		}
	}
}

func (c *chooser) explainNoChoice() {
	switch {
	case len(c.passedOver) > 0:
		c.NoCapacityf("devices", "no GPU is free: %s; name devices with --device to share them, "+
			"or give that domain's --name to replace it", c.describePassedOver())
	case len(c.withheld) > 0:
		for _, d := range c.devices(c.withheld) {
			c.NoCapacityf("force-devices", "nothing is left to pass through: %s", c.whyWithheld(d))
		}
	case len(c.excluded) > 0:
		c.BadSettingf("exclude", "--exclude leaves no device to pass through")
	case len(c.gpus) > 0:
		c.BadSettingf("devices", "--device nearest-nics needs GPUs to be near to; "+
			"add them, as in --device gpu0,nearest-nics")
	default:
		c.NoCapacityf("devices", "the host has no compute GPU; "+
			"name the devices to pass through with --device ('vmtopo scan' lists them)")
	}
}
