package app

import (
	"context"
	"errors"
	"os"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/tenancy/status"
)

// Status says who holds what on the host. Only this machine's default daemon may fail to answer.
func Status(ctx context.Context, t *machine.Target) (status.Status, error) {
	mustAnswer := t.URI != "" || t.HasDaemon() && !t.IsHere()
	if _, err := t.HostDaemon(ctx); err != nil && mustAnswer {
		return status.Status{}, err
	}
	h, err := t.Host(ctx)
	if err != nil {
		return status.Status{}, err
	}
	facts := status.Facts{Ledger: t.Ledger(ctx, h)}
	if facts.NoDomains != nil && mustAnswer {
		return status.Status{}, facts.NoDomains
	}
	if !t.IsHere() {
		facts.NoProcesses = machine.ErrElsewhere
		return status.Of(facts), nil
	}
	facts.Processes = processesIn(holders.Read(kernelfs.FS{Root: os.DirFS(t.Path("/"))}))
	if os.Geteuid() != 0 {
		facts.NoProcesses = errors.New("only root sees those of other users")
	}
	return status.Of(facts), nil
}

func processesIn(table holders.Table) func(hostscan.Device) []status.Holder {
	return func(d hostscan.Device) []status.Holder {
		return list.Map(table.Of(d), func(p holders.Process) status.Holder {
			return status.Holder{Kind: status.ByProcess, PID: p.PID, Domain: p.Guest, Detail: p.Command}
		})
	}
}
