package devices

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// check refuses a choice that would harm the host or could not start, and notes one that may surprise.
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
	c.checkWithheld(chosen)
	if lacking := list.Filter(chosen, lacksBAR); len(lacking) > 0 {
		c.Notef("large BARs of %s are missing, or others are unassigned: the devices cannot work until the host finds "+
			"room for them; turn on Above 4G Decoding in the firmware, or boot with pci=realloc",
			c.name.List(topo.Addresses(lacking)))
	}
	if gpus := topo.GPUs(chosen); slices.ContainsFunc(gpus, topo.IsAMDGPU) && !list.All(gpus, topo.IsAMDGPU) {
		c.Notef("the GPUs are of several makers: the topology file and --switches auto suit NCCL, " +
			"or ROCm where most are AMD's")
	}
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

func lacksBAR(d hostscan.Device) bool {
	isUnassigned := func(bar hostscan.BAR) bool { return bar.Unassigned && !bar.IO }
	return topo.LacksLargeBAR(d) || slices.ContainsFunc(d.BARs, isUnassigned)
}

func (c *chooser) noteFartherNICs(chosen []hostscan.Device) {
	pairs := topo.Pairs(c.host, chosen)
	for _, gpu := range topo.GPUs(chosen) {
		nic, paired := pairs[gpu.Address]
		if !paired {
			if c.req.GPUs == 0 { // otherwise takeShareOfNICs has said why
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
	case len(c.excluded)+len(c.gpus) > 0:
		c.BadSettingf("devices", "the choice leaves no device to pass through; exclude less, or add to --device")
	default:
		c.NoCapacityf("devices", "the host has no compute GPU; "+
			"name the devices to pass through with --device ('vmtopo scan' lists them)")
	}
}

func (c *chooser) checkPartition(gpus []hostscan.Address) {
	p := PartitionOf(c.req.Partitions, gpus)
	if p == nil {
		c.BadSettingf("devices", "--partitions has no partition that is exactly %s; "+
			"name the GPUs of one, or let --gpus N choose", c.name.ShortList(gpus))
		return
	}
	c.Notef("the GPUs are Fabric Manager's partition %d; activate it with 'fmpm -a %[1]d' "+
		"before the guest starts, once after each boot of the host", p.ID)
	for _, id := range Blockers(c.req.Partitions, gpus) {
		c.Notef("the active partition %d is in its way; once no guest uses that, run 'fmpm -d %[1]d'", id)
	}
}

func (c *chooser) checkVirtualFunctions(chosen []hostscan.Device) {
	passed := topo.Addresses(topo.Physical(chosen))
	for _, d := range chosen {
		name := c.name.Full(d.Address)
		if vfs := topo.VirtualFunctions(c.host, d); len(vfs) > 0 {
			c.Notef("%s has %s, which must be removed before it can be passed through",
				name, termtext.Count(len(vfs), "virtual function"))
		}
		if topo.TiedToParent(c.host, d) {
			c.BadSettingf("devices", "%s is a virtual function of %s and shares its IOMMU group; "+
				"pass the parent in its place, or turn on ACS in the firmware", name, c.name.Full(*d.PF))
		} else if parents := list.Common(topo.PossibleParents(c.host, d), passed); len(parents) > 0 {
			c.BadSettingf("devices", "%s is a virtual function of %s, as far as the source tells, and vanishes when "+
				"that leaves the host, by itself or with its IOMMU group; --exclude one of them",
				name, c.name.List(parents))
		}
	}
}
