package validate

import (
	"context"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/health"
)

// watchHost reads the host's PCIe error counters, which a guest does not see. The
// function that it returns reads them again, and reports what rose in between.
func (t Target) watchHost(ctx context.Context) func() finding.List {
	const name = "the host"
	if t.HostShell == nil {
		return func() finding.List {
			return finding.Skipped(finding.BenchCounters, name, "a saved scan does not show the host's PCIe errors")
		}
	}
	host := health.Machine{Name: name}
	for _, d := range t.Domain.HostDevices(t.Host) {
		host.Devices = append(host.Devices, d.Address)
	}
	// A reading that failed holds its reason, which Counters reports as a skip.
	host.Before, _ = health.ReadPCIe(ctx, t.HostShell)
	return func() finding.List {
		host.After, _ = health.ReadPCIe(ctx, t.HostShell)
		return health.Counters(host)
	}
}
