// Package devices decides which of a host's PCI functions go to a guest.
package devices

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Request is what the user asked for. Each string is a comma-separated list of selectors.
type Request struct {
	Devices []string // none means every compute GPU, their nearest NICs, and Base
	Exclude []string
	Force   []string                    // taken even if the host depends on them
	Base    []hostscan.Address          // what an existing domain passes through
	Held    map[hostscan.Address]string // other domains' devices, which are taken only by name

	GPUs       int                // take so many free GPUs and their NICs, and Devices beside them
	Own        []hostscan.Address // what the guest has had so far, which GPUs keeps to
	Partitions []guest.Partition  // if there are any, the GPUs must be one of them, or all
	Shortfall  Shortfall
}

// Result is the choice.
type Result struct {
	Devices          []hostscan.Device // in address order
	Forced, Excluded []hostscan.Address
}

type set map[hostscan.Address]bool

type chooser struct {
	*remark.Log
	host                     *hostscan.Host
	name                     topo.Names
	base                     []hostscan.Address
	held                     map[hostscan.Address]string
	partitions               []guest.Partition
	counted                  bool // the GPUs were asked for by their number
	passedOver               set  // held devices that would have been chosen
	withheld                 set  // the host's displays, and what lies behind VMD, that would have been chosen
	asked                    set  // chosen for its own sake, not for its card's or its group's
	hostKeeps                set  // what the host needs in order to have its virtual functions
	chosen, excluded, forced set
}

// Choose applies req to h. After a problem it still returns what it could choose,
// so that the caller can report the problems of later steps as well.
func Choose(h *hostscan.Host, req Request, log *remark.Log) Result {
	c := &chooser{Log: log, host: h, name: topo.NamesOf(h), base: req.Base}
	c.chosen, c.passedOver, c.withheld = set{}, set{}, set{}
	c.held, c.hostKeeps = withParentGPUs(h, req.Held), topo.HostKeeps(h)
	c.partitions, c.counted = req.Partitions, req.GPUs > 0
	earlier := len(log.Problems)
	wanted := split(req.Devices)
	c.excluded = c.resolveAll("--exclude", split(req.Exclude))
	c.forced = c.resolveAll("--force-device", split(req.Force))
	c.take(c.devices(c.forced))
	if len(wanted) == 0 && !c.counted {
		wanted = []string{nearestNICs}
		c.take(topo.Filter(h.Devices, func(d hostscan.Device) bool { return slices.Contains(req.Base, d.Address) }))
		c.takeFree(c.offered(topo.Physical(h.OfKind(hostscan.KindGPU))))
	} else {
		c.take(c.devices(c.resolveAll("--device", wanted)))
	}
	if c.counted {
		c.takeCount(req)
	}
	for _, d := range c.devices(c.forced) {
		if c.excluded[d.Address] {
			c.Problemf("%s is both excluded and forced; drop it from --exclude or from --force-device", c.name.Full(d.Address))
		}
	}
	if slices.ContainsFunc(wanted, func(s string) bool { return strings.EqualFold(s, nearestNICs) }) {
		c.takeNearestNICs()
	}
	c.asked = maps.Clone(c.chosen)
	c.grow()
	c.takeFabric()
	c.grow()
	if c.counted && len(log.Problems) == earlier {
		c.checkCount(req.GPUs)
	}
	if len(c.chosen) > 0 {
		c.check()
	} else if len(log.Problems) == earlier {
		c.explainNoChoice()
	}
	return Result{c.devices(c.chosen), topo.Addresses(c.devices(c.forced)), topo.Addresses(c.devices(c.excluded))}
}

func (c *chooser) devices(s set) []hostscan.Device {
	return topo.Filter(c.host.Devices, func(d hostscan.Device) bool { return s[d.Address] })
}

func (c *chooser) take(devices []hostscan.Device) {
	for _, d := range devices {
		if !c.excluded[d.Address] && d.Kind() != hostscan.KindBridge {
			c.chosen[d.Address] = true
		}
	}
}

// takeFree is take for what the user did not name.
func (c *chooser) takeFree(devices []hostscan.Device) {
	for _, d := range c.sparingParents(devices) {
		_, held := c.held[d.Address]
		if held && !c.excluded[d.Address] {
			c.passedOver[d.Address] = true
		} else {
			c.take([]hostscan.Device{d})
		}
	}
}

// offered leaves out the devices that neither the default nor a kind's selector stands for.
func (c *chooser) offered(devices []hostscan.Device) []hostscan.Device {
	var offered []hostscan.Device
	for _, d := range devices {
		switch {
		case !topo.IsHostDisplay(c.host, d) && !topo.BehindVMD(d):
			offered = append(offered, d)
		case !c.excluded[d.Address]:
			c.withheld[d.Address] = true
		}
	}
	return offered
}

func (c *chooser) resolveAll(flag string, selectors []string) set {
	found := set{}
	for _, selector := range selectors {
		if strings.EqualFold(selector, nearestNICs) {
			if flag != "--device" {
				c.Problemf("%s %s: that selector goes only with --device; give nics, or name them", flag, nearestNICs)
			}
			continue
		}
		if strings.EqualFold(selector, baseDevices) {
			c.resolveBase(flag, found)
			continue
		}
		devices, err := resolve(c.host, selector)
		if err == nil && len(devices) == 0 && flag != "--exclude" {
			err = errors.New("the host has none")
		}
		if err != nil {
			c.Problemf("%s %q: %v; 'vmtopo scan' lists the devices", flag, selector, err)
		}
		if flag != "--exclude" { // an id may be a parent's and its virtual functions' alike
			devices = withoutChildren(devices)
		}
		if _, isKind := kinds[strings.ToLower(selector)]; isKind && flag != "--exclude" {
			devices = c.offered(devices)
		}
		for _, d := range devices {
			found[d.Address] = true
		}
	}
	return found
}

func (c *chooser) resolveBase(flag string, found set) {
	if len(c.base) == 0 {
		c.Problemf("%s %s needs a --base domain that passes PCI devices through", flag, baseDevices)
	}
	for _, address := range c.base {
		if _, err := resolveAddress(c.host, address); err != nil {
			c.Problemf("%s %s: %v; check that the domain belongs to this host", flag, baseDevices, err)
		}
		found[address] = true
	}
}

// takeNearestNICs looks among excluded NICs too: when the nearest is excluded,
// a farther one, which may be the host's own, is not taken in its place.
func (c *chooser) takeNearestNICs() {
	nics := topo.Physical(c.host.OfKind(hostscan.KindNIC))
	for _, gpu := range topo.GPUs(c.devices(c.chosen)) {
		c.takeFree(c.offered(topo.Nearest(c.host, gpu.Address, nics)))
	}
}

// takeFabric adds the NVSwitches, which can serve only one system, to a guest that has every GPU.
func (c *chooser) takeFabric() {
	fabric := c.host.OfKind(hostscan.KindFabric)
	gpus := topo.Filter(topo.Physical(c.host.OfKind(hostscan.KindGPU)), func(d hostscan.Device) bool {
		return d.ID.Vendor == hostscan.VendorNVIDIA && !topo.IsHostDisplay(c.host, d)
	})
	taken := topo.Filter(gpus, func(d hostscan.Device) bool { return c.chosen[d.Address] })
	switch {
	case len(taken) == 0:
	case len(taken) == len(gpus):
		c.take(fabric)
	case slices.ContainsFunc(fabric, func(d hostscan.Device) bool { return c.chosen[d.Address] }):
		c.Problemf("the NVSwitches serve all %d GPUs, and only %d are chosen; choose them all, or leave the switches on the host with --exclude fabric", len(gpus), len(taken))
	case len(c.partitions) > 0:
		c.checkPartition(topo.Addresses(taken))
	case len(fabric) > 0:
		c.Notef("the NVSwitches stay on the host, since %d of %d GPUs are chosen; for NVLink these must form one Fabric Manager partition, "+
			"activated after each boot of the host; without one the guest needs NVreg_NvLinkDisable=1, or CUDA fails with error 802", len(taken), len(gpus))
	}
}

func (c *chooser) checkPartition(gpus []hostscan.Address) {
	p := PartitionOf(c.partitions, gpus)
	switch {
	case p == nil:
		c.Problemf("--partitions has no partition that is exactly %s; name the GPUs of one, or let --gpus N choose", c.name.ShortList(gpus))
	case p.Active:
		c.Notef("the GPUs are Fabric Manager's partition %d, which is active; activate it again with 'fmpm -a %[1]d' after each boot of the host", p.ID)
	default:
		c.Notef("the GPUs are Fabric Manager's partition %d; activate it with 'fmpm -a %[1]d' before the guest starts, and again after each boot of the host", p.ID)
		for _, id := range Blockers(c.partitions, gpus) {
			c.Notef("partition %d cannot be activated while partition %d, which overlaps it, is active; once no guest uses that, deactivate it with 'fmpm -d %[2]d'", p.ID, id)
		}
	}
}

// grow adds what cannot be parted from a chosen function: its IOMMU group, its Data Direct
// function and the rest of its card. What lies behind a VMD controller goes inside that, and not beside it.
func (c *chooser) grow() {
	for size := -1; size != len(c.chosen); {
		size = len(c.chosen)
		for _, d := range c.devices(c.chosen) {
			c.take(c.along(d))
		}
	}
}

// along returns d with the functions that cannot be parted from it.
func (c *chooser) along(d hostscan.Device) []hostscan.Device {
	return topo.Filter(c.host.Devices, func(other hostscan.Device) bool {
		return other.Address == d.Address || other.Kind() != hostscan.KindBridge && c.inseparable(d, other)
	})
}

// inseparable reports whether other must go where d goes.
func (c *chooser) inseparable(d, other hostscan.Device) bool {
	if topo.BehindVMD(d) || topo.BehindVMD(other) {
		return false
	}
	if servesDataDirect(d, other) || servesDataDirect(other, d) {
		return true
	}
	if d.Address.SameSlot(other.Address) && d.PF == nil && other.PF == nil {
		if topo.IsAMDGPU(d) { // QEMU offers PCIe atomics, which ROCm needs, only to a lone function
			return false
		}
		return !c.hostKeeps[other.Address] || topo.SameGroup(d, other)
	}
	return topo.SameGroup(d, other) && !topo.TiedToParent(c.host, other)
}

func servesDataDirect(function, nic hostscan.Device) bool {
	return function.DataDirectOf != nil && *function.DataDirectOf == nic.Address
}
