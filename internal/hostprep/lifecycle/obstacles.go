package lifecycle

import (
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// findObstacles adds all that needs a person, so that none of it shows once the host has been changed.
func (f *UpFacts) findObstacles(s *Steps) {
	problems := slices.Concat(f.Checks.With(finding.Fail), f.Checks.With(finding.Warn))
	s.Findings = list.Filter(problems, func(p finding.Finding) bool { return p.Remedy.By != finding.Prepare })
	// prepare refuses for some of the same faults.
	refused := s.Findings.With(finding.Fail).IDs()
	s.Findings = slices.Concat(s.Findings, f.refusals, list.Filter(f.preparation.Refusals, func(r finding.Finding) bool {
		return !slices.Contains(refused, r.ID)
	}))
	f.checkTenants(s)
	f.checkPower(s, f.power)
	if f.power != libvirtd.Off && f.mustStart() && !f.Restart {
		s.refuse(finding.UpState, f.Name, "it is running, and gets its new definition or seed only at its next start",
			finding.Advise("shut it down, or give --restart"))
	}
	f.checkDomain(s)
	f.checkNetworks(s)
	const noSystemd = "it has no systemctl, so nothing prepares it at boot"
	switch {
	case !f.here:
		s.Notes = append(s.Notes, "--from does not show whether the guest's disks and bridges exist")
	case !f.hasSystemd && f.startsWithHost():
		s.refuse(finding.UpAutostart, "this host", noSystemd, finding.Advise("leave out --autostart"))
	case !f.hasSystemd:
		s.Notes = append(s.Notes, "this host: "+noSystemd+"; run up again after each one")
	}
}

func (f *UpFacts) startsWithHost() bool { return f.Autostart != nil && *f.Autostart }

// checkTenants refuses the devices of another guest in up's care, whether or not that runs yet.
// The planner passes those over by itself, but takes what is named.
func (f *UpFacts) checkTenants(s *Steps) {
	s.Notes = append(s.Notes, f.Ledger.Without(f.Name).Notes()...)
	for _, c := range f.Ledger.Conflicts(f.Domain.Layout) {
		if taken := slices.Concat(c.Running, c.Later); c.With.Managed && len(taken) > 0 {
			down := shellword.Join("vmtopo", "down", "--apply", "--", c.With.Name)
			s.refuse(finding.UpTenant, c.With.Name, "up has given it "+topo.NamesOf(f.host()).List(taken),
				finding.Run("choose other devices, or first run", down))
		}
	}
}

func (f *UpFacts) checkDomain(s *Steps) {
	isDrive := func(d hostscan.Device) bool { return d.Kind() == hostscan.KindNVMe }
	if !f.surroundings.HasMedium && !slices.ContainsFunc(f.Domain.HostDevices(f.host()), isDrive) {
		advice := "give it an image with --disk"
		if f.Domain.File != "" {
			advice = "add a disk to the file, or give the file as --base and an image with --disk"
		}
		s.refuse(finding.UpMedium, f.Name, "it has nothing to boot from", finding.Advise(advice))
	}
	if !f.surroundings.HasAgent && !f.Validation.BySSH {
		s.refuse(finding.UpAccess, f.Name, "it has no channel for the guest agent, through which it is validated",
			finding.Advise("give --ssh, or add the channel org.qemu.guest_agent.0"))
	}
	if !f.hasKVM && !f.Domain.Emulated {
		s.refuse(finding.UpKVM, "this host", "libvirt offers no KVM",
			finding.Advise("turn virtualization on in the firmware, or for a test plan the guest with --no-kvm"))
	}
	if f.Seed != nil {
		macs := f.surroundings.MACs
		if f.Exists() {
			macs = slices.Concat(macs, f.Base.Surroundings("").MACs)
		}
		s.Findings = append(s.Findings, f.Seed.CheckMACs(macs)...)
	}
}

func (f *UpFacts) checkNetworks(s *Steps) {
	for _, bridge := range f.lostBridges {
		s.refuse(finding.UpNetwork, "the bridge "+bridge, "the host has none of that name",
			finding.Advise("make it, or name another"))
	}
	for _, name := range slices.Sorted(maps.Keys(f.networks)) {
		subject := "the network " + name
		start := libvirtd.Virsh(f.Daemon, "net-start", "--network", name)
		autostart := libvirtd.Virsh(f.Daemon, "net-autostart", "--network", name)
		switch network := f.networks[name]; {
		case !network.Exists:
			s.refuse(finding.UpNetwork, subject, "libvirt has none of that name",
				finding.Advise("define it, or name another"))
		case !network.Active:
			s.refuse(finding.UpNetwork, subject, "it is not started",
				finding.Run("start it, now and at each boot", start+" && "+autostart))
		case !network.Autostart && f.startsWithHost():
			s.refuse(finding.UpNetwork, subject, "it does not start with the host, so the guest could not",
				finding.Run("run", autostart))
		}
	}
}
