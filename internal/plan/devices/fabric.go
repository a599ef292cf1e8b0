package devices

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// PartitionOf returns the partition that has exactly these GPUs, which are in address order, or nil.
func PartitionOf(partitions []guest.Partition, gpus []hostscan.Address) *guest.Partition {
	if p, found := list.Find(partitions, func(p guest.Partition) bool { return slices.Equal(p.GPUs, gpus) }); found {
		return &p
	}
	return nil
}

// Blockers returns the ids of the active partitions that keep the one of these GPUs from being activated.
func Blockers(partitions []guest.Partition, gpus []hostscan.Address) []int {
	var ids []int
	for _, p := range partitions {
		if p.Active && !slices.Equal(p.GPUs, gpus) && len(list.Common(p.GPUs, gpus)) > 0 {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// takeFabric adds the NVSwitches, which can serve only one system, to a guest that has every GPU.
func (c *chooser) takeFabric() {
	fabric := c.host.OfKind(hostscan.KindFabric)
	gpus := topo.Filter(c.gpus, func(d hostscan.Device) bool {
		return d.ID.Vendor == hostscan.VendorNVIDIA && !topo.IsHostDisplay(c.host, d)
	})
	switch taken := topo.Filter(gpus, c.chosen.has); {
	case len(taken) == 0:
	case len(taken) == len(gpus):
		c.take(fabric)
	case slices.ContainsFunc(fabric, c.chosen.has):
		c.BadSettingf("devices", "the NVSwitches serve all %d GPUs, and only %d are chosen; "+
			"choose them all, or leave the switches on the host with --exclude fabric", len(gpus), len(taken))
	case len(c.req.Partitions) > 0:
		c.checkPartition(topo.Addresses(taken))
	case len(fabric) > 0:
		c.Notef("the NVSwitches stay on the host, since %d of %d GPUs are chosen; for NVLink these must form one "+
			"Fabric Manager partition, activated after each boot of the host; without one the guest needs "+
			"NVreg_NvLinkDisable=1, or CUDA fails with error 802", len(taken), len(gpus))
	}
}

func (c *chooser) checkPartition(gpus []hostscan.Address) {
	switch p := PartitionOf(c.req.Partitions, gpus); {
	case p == nil:
		c.BadSettingf("devices", "--partitions has no partition that is exactly %s; "+
			"name the GPUs of one, or let --gpus N choose", c.name.ShortList(gpus))
	case p.Active:
		c.Notef("the GPUs are Fabric Manager's partition %d, which is active; "+
			"activate it again with 'fmpm -a %[1]d' after each boot of the host", p.ID)
	default:
		c.Notef("the GPUs are Fabric Manager's partition %d; activate it with 'fmpm -a %[1]d' "+
			"before the guest starts, and again after each boot of the host", p.ID)
		for _, id := range Blockers(c.req.Partitions, gpus) {
			c.Notef("partition %d cannot be activated while partition %d, which overlaps it, is active; "+
				"once no guest uses that, deactivate it with 'fmpm -d %[2]d'", p.ID, id)
		}
	}
}
