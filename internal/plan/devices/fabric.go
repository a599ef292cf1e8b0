package devices

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// takeFabric adds the NVSwitches, which can serve only one system, to a guest that has every GPU.
func (c *chooser) takeFabric() {
	fabric := c.host.OfKind(hostscan.KindFabric)
	gpus := list.Filter(c.gpus, func(d hostscan.Device) bool {
		return d.ID.Vendor == hostscan.VendorNVIDIA && !topo.IsHostDisplay(c.host, d)
	})
	switch taken := list.Filter(gpus, c.chosen.has); {
	case len(taken) == 0:
	case len(taken) == len(gpus):
		c.take(fabric...)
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
