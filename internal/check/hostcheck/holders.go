package hostcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// ledger has no tenants without a daemon. Only deviceHolders reports that, and the other checks say nothing.
func (c *checker) ledger() tenancy.Ledger {
	if c.stack.Daemon == nil {
		return tenancy.Of(c.host)
	}
	return tenancy.Ledger{Host: c.host, Tenants: c.stack.Daemon.Tenants}
}

func (c *checker) running() bool { return c.ledger().Tenant(c.guest.Name).State() == tenancy.Running }

func (c *checker) deviceHolders(conflicts []tenancy.Conflict) finding.List {
	check := finding.Check{ID: finding.DeviceHolder}
	for _, d := range c.devices {
		for _, o := range c.holdersOf(d, conflicts) {
			check.Record(c.name.About(d.Address), o)
		}
	}
	return check.Findings()
}

func (c *checker) holdersOf(d hostscan.Device, conflicts []tenancy.Conflict) (held []finding.Outcome) {
	for _, conflict := range conflicts {
		switch {
		case slices.Contains(conflict.Running, d.Address):
			held = append(held, finding.Fail.As("the running domain %s holds it", conflict.With.Name).
				Advise("shut that down, or choose other devices"))
		case slices.Contains(conflict.Later, d.Address):
			held = append(held, finding.Warn.As("the domain %s is defined with it too", conflict.With.Name).
				Advise("only one of the two can run at a time"))
		}
	}
	if c.stack.Daemon == nil {
		return finding.OrElse(held, c.stack.notAsked("which devices other domains have"))
	}
	return finding.OrElse(held, finding.Met)
}

func (c *checker) cpuHolders(conflicts []tenancy.Conflict) finding.List {
	if c.stack.Daemon == nil || len(c.guest.HeldCPUs()) == 0 {
		return nil
	}
	var shared []finding.Outcome
	for _, conflict := range conflicts {
		if len(conflict.CPUs) > 0 {
			o := finding.Warn.As("the domain %s is pinned to host CPUs %s too",
				conflict.With.Name, idset.Format(conflict.CPUs))
			shared = append(shared, o.Fix(finding.Regenerate))
		}
	}
	return finding.CPUHolder.Of("the vCPUs", finding.OrElse(shared, finding.Met)...)
}

// memoryHolders also says nothing where the check memory.size reports that the nodes' sizes are not known.
func (c *checker) memoryHolders() finding.List {
	if c.stack.Daemon == nil || !c.sizesKnown(c.host.Nodes) {
		return nil
	}
	var short []finding.Outcome
	for _, overcommit := range c.ledger().Overcommits(c.guest) {
		short = append(short, finding.Warn.As("%s", overcommit).
			Advise("generate this domain or those with less --memory, or do not run them together"))
	}
	return finding.MemoryHolder.Of("the guest's memory", finding.OrElse(short, finding.Met)...)
}
