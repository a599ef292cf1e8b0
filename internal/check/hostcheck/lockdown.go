package hostcheck

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Lockdown fails where ACS must change, and the kernel refuses all writes to configuration space.
// It says nothing of a kernel that is not locked down.
func Lockdown(h *hostscan.Host, g *guest.Layout) finding.List {
	if h.Kernel == nil || h.Kernel.Lockdown == "" {
		return nil
	}
	c := newChecker(h, g, Stack{})
	subject := "kernel lockdown (" + h.Kernel.Lockdown + ")"
	var settings []acsSetting
	for _, port := range topo.Ports(h, c.devices, g.Isolated()) {
		if reason, unread := port.Unread(h); unread {
			return finding.Skipped(finding.KernelLockdown, subject, notShown("whether ACS must change", reason))
		}
		if acs := port.Config.ACS; acs != nil && port.Target(*acs) != acs.Enabled {
			target := port.Target(*acs)
			settings = append(settings, acsSetting{port: port.Address, on: target, off: acs.Enabled &^ target})
		}
	}
	check := finding.Check{ID: finding.KernelLockdown, Expected: "no lockdown, or ACS that needs no change"}
	if len(settings) == 0 {
		check.Pass(subject, "no port's ACS has to change")
		return check.Findings()
	}
	observed := "it forbids the change of ACS that the guest needs on " + termtext.Count(len(settings), "port")
	remedy := "turn Secure Boot off in the firmware, and drop any kernel argument lockdown=; or " + c.setACSAtBoot(settings)
	check.Fail(subject, "", observed, finding.Advise(remedy))
	return check.Findings()
}
