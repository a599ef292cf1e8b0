package hostprep

import (
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Part is a share of the changes that a boot needs earlier than the rest.
type Part string

const (
	// Overrides keeps drivers that have yet to load off the devices. It is quick enough to run before udev.
	Overrides Part = "overrides"
	// Drivers binds the devices to VFIO, which takes seconds for each.
	Drivers Part = "drivers"
)

// planEarlyBoot plans one Part. Virtual functions may not exist yet, so the fingerprint leaves them out.
// They are taken too if the domain's own record vouches for all its devices.
func (p *planner) planEarlyBoot() {
	physical := bootunit.PhysicalFunctions(p.host, p.guest)
	if p.opts.Fingerprint == "" && !p.checkHardware() {
		return
	}
	if !p.hasFingerprint(physical) {
		p.refuseOtherHardware()
		return
	}
	if p.guest.Record == nil || !p.guest.Record.Fits(p.host) {
		p.devices = list.Filter(p.devices, func(d hostscan.Device) bool { return d.PF == nil })
	}
	p.checkKernel()
	p.checkGPUMemory()
	for _, c := range p.driverChanges() {
		isReserved := p.local != nil && p.local.overrides[c.Device] == c.target()
		switch {
		case p.opts.Only == Drivers:
			p.add(recorded{Driver: c})
		case c.Before.Driver == "" && !isReserved: // an override does nothing for a device that has a driver
			p.add(recorded{Override: &overrideChange{c.rebinding, c.target()}})
		}
	}
}

// overrideChange reserves a device without a driver for VFIO's, which binds to it as soon as it loads.
type overrideChange struct {
	rebinding
	Driver string `json:"driver"`
}

func (c overrideChange) String() string {
	return fmt.Sprintf("device %s: reserved for %s", c.Device, c.Driver)
}

func (c overrideChange) apply(s sysfs) error {
	return s.put(overrideFile(c.Device), c.Driver)
}

// undo gives the device the driver that udev would have given it at boot.
func (c overrideChange) undo(s sysfs) error {
	has, err := s.binding(c.Device)
	if err != nil {
		return err
	}
	if err := s.put(overrideFile(c.Device), c.Before.Override); err != nil {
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

// Verify returns the reasons why starting the guest now would be unsafe, lose its direct path, or hang libvirt.
// What libvirt reports well by itself, such as a lack of hugepages, is left to it.
//
// It trusts no record: Linux does not restore ACS control after a switch's reset, and other software
// clears it. It takes no lock and asks no daemon, so a libvirt hook can run it.
func (m Machine) Verify(h *hostscan.Host, g *guest.Layout, opts Options) finding.List {
	p := newPlanner(h, g, opts, nil, nil)
	if m.Kernel != nil {
		p.local = &local{holders: holders.Read(m.Kernel.Tree())}
	}
	if !p.checkHardware() {
		return p.Refusals
	}
	p.verifyACS()
	// The kernel argument is left to check, since a hook may say only a kilobyte.
	if failed := hostcheck.DataDirect(h, g).With(finding.Fail); len(failed) > 0 {
		p.refuse(failed[0].ID, "the Data Direct function "+failed[0].Subject, failed[0].Observed,
			finding.Advise("'vmtopo check' with this domain gives the kernel argument"))
	}
	p.checkGPUMemory()
	for _, d := range p.devices {
		if !topo.OnVFIO(d) {
			p.checkHolders(d) // libvirt is about to unbind it
		} else if !hostcheck.OnGuestDriver(d) {
			observed := fmt.Sprintf("it is bound to %s, and needs %s", d.Driver, hostcheck.GuestDriver(d))
			p.refuseDevice(finding.DeviceDriver, d.Address, observed, prepareAgain)
		}
	}
	return p.Refusals
}

var prepareAgain = finding.Remedy{By: finding.Prepare, Advice: "run 'vmtopo prepare --apply' with this domain"}

func (p *planner) verifyACS() {
	var wrong []string
	for _, port := range topo.Ports(p.host, p.devices, p.guest.Isolated()) {
		reason, unread := port.Unread(p.host)
		switch {
		case port.MisplacesACS():
		case unread:
			p.refuse(finding.HostACS, p.guest.Name, "whether its devices are isolated is not known: "+reason,
				finding.Advise("run this as root on the host itself"))
		case port.Config.ACS == nil:
			p.checkLeak(port)
		case port.Target(*port.Config.ACS) != port.Config.ACS.Enabled:
			has, needs := uint16(port.Config.ACS.Enabled), uint16(port.Target(*port.Config.ACS))
			wrong = append(wrong, fmt.Sprintf("%s has %#02x and needs %#02x", portName(port), has, needs))
		}
	}
	if len(wrong) > 0 {
		const shown = 4 // within a hook's kilobyte
		observed := "ACS control is wrong, as after a switch's reset or a service that turns ACS off: "
		p.refuse(finding.HostACS, p.guest.Name, observed+termtext.Some(wrong, shown), prepareAgain)
	}
}
