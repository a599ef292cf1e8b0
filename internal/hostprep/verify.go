package hostprep

import (
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Verify fails if starting the guest now would be unsafe, would lose its direct path, or would hang libvirt.
// What libvirt reports well by itself, such as a lack of hugepages, is left to it.
//
// It trusts no record: Linux does not restore ACS control after a switch's reset, and other software
// clears it. It takes no lock and asks no daemon, so a libvirt hook can run it. table is nil for a saved scan.
func Verify(h *hostscan.Host, g *guest.Layout, table *holders.Table, opts Options) error {
	p := newPlanner(h, g, opts, table, nil)
	if p.sameHardware() {
		p.verifyACS()
		p.verifyDataDirect()
		p.checkGPUMemory()
		for _, d := range p.devices {
			if !topo.OnVFIO(d) {
				p.checkHolders(d) // libvirt is about to unbind it
			} else if !hostcheck.OnGuestDriver(d) {
				p.Problemf("%s is bound to %s, and needs %s; run 'vmtopo prepare --apply' with this domain", p.name.Full(d.Address), d.Driver, hostcheck.GuestDriver(d))
			}
		}
	}
	if len(p.Problems) > 0 {
		return exit.Failedf("the host is not ready for %s:\n%w", g.Name, p.Err())
	}
	opts.result("%s: may start", g.Name)
	return nil
}

// verifyDataDirect leaves the kernel argument to check, since a hook may say only a kilobyte.
func (p *planner) verifyDataDirect() {
	if failed := hostcheck.DataDirect(p.host, p.guest).With(finding.Fail); len(failed) > 0 {
		p.Problemf("the Data Direct function %s: %s; 'vmtopo check' with this domain gives the kernel argument", failed[0].Subject, failed[0].Observed)
	}
}

func (p *planner) verifyACS() {
	var wrong []string
	for _, port := range topo.Ports(p.host, p.devices, p.guest.Isolated()) {
		reason, unread := port.Unread(p.host)
		switch {
		case port.MisplacesACS():
		case unread:
			p.Problemf("whether its devices are isolated is not known: %s", reason)
		case port.Config.ACS == nil:
			p.checkLeak(port)
		case port.Target(*port.Config.ACS) != port.Config.ACS.Enabled:
			acs := *port.Config.ACS
			wrong = append(wrong, fmt.Sprintf("port %s has %#02x and needs %#02x", port.Address, uint16(acs.Enabled), uint16(port.Target(acs))))
		}
	}
	if len(wrong) == 0 {
		return
	}
	// libvirt passes on only the first kilobyte of what a hook says.
	const shown = 4
	p.Problemf("ACS control is wrong, as after a switch's reset or a service that turns ACS off: %s; run 'vmtopo prepare --apply' with this domain",
		termtext.Some(wrong, shown))
}
