package hostprep

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Part is a share of the changes that a boot needs earlier than the rest.
type Part string

const (
	// Overrides keeps drivers that have yet to load from binding to the devices. It takes
	// a moment, and so can run before udev, which the host's disks are waiting for.
	Overrides Part = "overrides"
	// Drivers binds the devices to VFIO, also those that a driver in the initramfs has taken.
	// That takes seconds for each, and runs before the network and the services.
	Drivers Part = "drivers"
)

// planEarlyBoot plans one Part. Virtual functions may not exist yet, so the fingerprint leaves them out.
// They are taken too if the domain's own record vouches for all its devices.
func (p *planner) planEarlyBoot(modules *hostcheck.Modules) {
	physical := bootunit.PhysicalFunctions(p.host, p.guest)
	complete := p.guest.Record != nil && p.guest.Record.Fits(p.host)
	if p.opts.Fingerprint == "" && !p.sameHardware() {
		return
	}
	if p.opts.Fingerprint != "" && guest.Fingerprint(p.host, physical) != p.opts.Fingerprint {
		p.refuseOtherHardware()
		return
	}
	if !complete {
		p.devices = topo.Filter(p.devices, func(d hostscan.Device) bool { return slices.Contains(physical, d.Address) })
	}
	p.heed(hostcheck.KernelSupport(p.host, p.guest, modules))
	p.checkGPUMemory()
	p.planDrivers()
	if p.opts.Only == Overrides {
		p.wanted.Changes = p.overridesFor(p.wanted.Changes)
	}
}

// overridesFor turns changes of driver into overrides. A device that has a driver already needs none.
func (p *planner) overridesFor(bindings []change) (overrides []change) {
	for _, c := range bindings {
		if c.Driver.Before.Driver != "" {
			continue
		}
		override := &overrideChange{Device: c.Driver.Device, ID: c.Driver.ID, Driver: c.Driver.target()}
		if p.tree != nil {
			if has, _ := p.tree.Text(deviceDir(override.Device) + "/driver_override"); has == override.Driver {
				continue
			}
		}
		overrides = append(overrides, change{Override: override})
	}
	return overrides
}

// overrideChange reserves a device without a driver for VFIO's, which binds to it as soon as it loads.
type overrideChange struct {
	Device hostscan.Address `json:"device"`
	ID     hostscan.ID      `json:"id"`
	Driver string           `json:"driver"`
	Before binding          `json:"before"`
}

func (overrideChange) kind() string { return "driver" }

func (c overrideChange) String() string {
	return fmt.Sprintf("device %s: reserved for %s", c.Device, c.Driver)
}

func (c overrideChange) apply(s sysfs) error {
	return s.put(deviceDir(c.Device)+"/driver_override", c.Driver)
}

// undo gives the device the driver that udev would have given it at boot.
func (c overrideChange) undo(s sysfs) error {
	has, err := s.binding(c.Device)
	if err != nil {
		return err
	}
	if err := s.put(deviceDir(c.Device)+"/driver_override", c.Before.Override); err != nil {
		return err
	}
	if has.Driver == c.Driver {
		if err := s.unbind(c.Device, has.Driver); err != nil {
			return err
		}
	}
	// A driver such as NVIDIA's does not stay loaded where it finds no device. The host may also have none.
	alias, _ := s.Tree().Text(deviceDir(c.Device) + "/modalias")
	_ = s.Run("modprobe", "--use-blacklist", alias)
	return s.put("sys/bus/pci/drivers_probe", c.Device.String())
}
