package hostcheck

import (
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// pins says nothing without a daemon, where holders reports that the other domains are not known.
func (c checker) pins() finding.List {
	if c.stack.Daemon == nil || len(c.guest.HeldCPUs()) == 0 {
		return nil
	}
	const subject = "the vCPUs"
	check := finding.Check{ID: finding.CPUHolder, Expected: "host CPUs that no domain running beside this one is pinned to"}
	free := true
	for _, conflict := range c.ledger().Conflicts(c.guest) {
		if len(conflict.CPUs) > 0 {
			check.Warn(subject, "", "the domain "+conflict.With.Name+" is pinned to host CPUs "+idset.Format(conflict.CPUs)+" too", finding.Regenerate)
			free = false
		}
	}
	if free {
		check.Pass(subject, "no domain that can run beside this one is pinned to their host CPUs")
	}
	return check.Findings()
}
