// Package status says who holds a host's GPUs, NICs, cores and hugepages, and what is free.
// Start at [Gather], which reads the facts, and [Of], which is a pure function of them.
package status

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Request is a command line.
type Request struct {
	From  string
	URI   string // without it, the default daemon is asked only where From is empty too
	Stdin io.Reader
	// Guests holds the plans that up has not defined yet; "" for guestdir.System.
	Guests guestdir.Root
}

// Facts is all that a status is made from.
type Facts struct {
	Host      *hostscan.Host
	Tenants   []tenancy.Tenant
	Processes *holders.Table // nil where they were not read

	Abandoned []string // a note for each guest that was undefined without down

	// Each of these says why a kind of holder could not be listed in full, and is empty if it could.
	NoDomains, NoPlans, NoProcesses string
}

// Gather reads the host and its holders. A daemon that does not answer is an error only if the request names it.
func Gather(ctx context.Context, req Request) (Facts, error) {
	var f Facts
	var err error
	d := daemon{local: req.From == ""}
	if req.From != "" && req.URI == "" {
		f.NoDomains = "--from asks no daemon; name the host's libvirt with --connect"
	} else if err = d.ask(ctx, req.URI); err != nil {
		if req.URI != "" || !d.local {
			return Facts{}, err
		}
		f.NoDomains = err.Error()
	}
	from := req.From
	if from == "" {
		if from, err = source.OfDaemon(d.uri, d.local); err != nil {
			return Facts{}, fmt.Errorf("%w, or give a saved scan with --from", err)
		}
	}
	if f.Host, err = source.Open(ctx, from, req.Stdin); err != nil {
		return Facts{}, err
	}

	const elsewhere = "run vmtopo status on the host itself, without --from"
	var pending map[string][]byte
	if !d.local {
		f.NoPlans = elsewhere
	} else if pending, err = cmp.Or(req.Guests, guestdir.System).Pending(); err != nil {
		f.NoPlans = err.Error()
	}
	f.Tenants = planning.Ledger(f.Host, d.domains, pending).Tenants
	if d.local && f.NoDomains == "" {
		f.Abandoned = cmp.Or(req.Guests, guestdir.System).Abandoned(func(name string) bool {
			return slices.ContainsFunc(f.Tenants, func(t tenancy.Tenant) bool { return t.Name == name })
		})
	}

	if from != "" {
		f.NoProcesses = elsewhere
		return f, nil
	}
	f.Processes = new(holders.Read(kernelfs.FS{Root: os.DirFS("/")}))
	if os.Geteuid() != 0 {
		f.NoProcesses = "only root sees those of other users"
	}
	return f, nil
}

// daemon is what a libvirt daemon says of itself.
type daemon struct {
	uri     string
	local   bool
	domains []libvirtd.Domain
}

func (d *daemon) ask(ctx context.Context, uri string) error {
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	d.uri, d.local = client.URI(), client.Local()
	d.domains, err = client.Domains(ctx)
	return err
}
