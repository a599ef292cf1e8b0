package hostprep

import (
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/topo"
)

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
