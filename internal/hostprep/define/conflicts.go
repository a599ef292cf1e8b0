package define

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Conflicts tells of the devices, CPUs and memory of a domain that other guests have too.
// It is a failure only where that is sure to keep a start from succeeding, and one is to follow.
func Conflicts(ledger tenancy.Ledger, g *guest.Layout, toStart bool) finding.List {
	var found finding.List
	add := func(id finding.ID, status finding.Status, subject, observed, advice string) {
		found = append(found, finding.Finding{
			ID: id, Status: status, Subject: subject, Observed: observed, Remedy: finding.Advise(advice),
		})
	}
	for _, o := range ledger.Overcommits(g) {
		add(finding.MemoryHolder, finding.Warn, "the guest's memory", o.String(),
			"generate one of them with less --memory, or do not run them together")
	}
	for _, c := range ledger.Conflicts(g) {
		subject, held := "the domain "+c.With.Name, "it is running, and holds "+topo.Names{}.List(c.Running)
		if len(c.Running) > 0 && toStart {
			add(finding.DeviceHolder, finding.Fail, subject, held, "shut it down or leave those devices out")
		} else if len(c.Running) > 0 {
			add(finding.DeviceHolder, finding.Warn, subject, held, g.Name+" cannot start until it lets go")
		}
		if len(c.Later) > 0 {
			add(finding.DeviceHolder, finding.Warn, subject, "it is also defined with "+topo.Names{}.List(c.Later),
				"only one of the two can run at a time")
		}
		if len(c.CPUs) > 0 {
			add(finding.CPUHolder, finding.Warn, subject,
				"it is pinned to host CPUs "+idset.Format(c.CPUs)+" too, so the two slow each other",
				"'vmtopo generate --base' on that host pins around it")
		}
	}
	return found
}
