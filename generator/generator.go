// Package generator plans a libvirt guest that sees its passthrough devices as
// the host does, and writes the files for it.
//
// Start with [New]. A plan is a pure function of a [hostscan.Host], a [Spec] and the guest's
// neighbours: it reads nothing from this machine, and the same input gives the same bytes.
package generator

import (
	"bytes"
	"errors"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Spec says what guest to plan. Package guest has its fields and their values.
type Spec = guest.Spec

// Plan is a guest's layout on one host, with its files.
type Plan struct {
	host   *hostscan.Host
	domain *libvirt.Domain
}

// New plans a guest on h, and changes none of its arguments.
//
// The neighbours are the host's other guests. Their devices are left out of the default choice, and the guest gets
// none of their cores or memory. Naming a neighbour's device all the same makes the guest an alternative to it, which
// may have its cores and memory too. A neighbour of the guest's own name is the one that it replaces.
//
// If the guest cannot be planned, the error joins a [guest.Problem] for each reason.
func New(h *hostscan.Host, spec Spec, neighbours ...*guest.Layout) (*Plan, error) {
	if h == nil || slices.Contains(neighbours, nil) {
		return nil, errors.New("the host or a neighbour is nil")
	}
	host := *h
	if err := host.Normalize(); err != nil {
		return nil, err
	}
	ledger := tenancy.Of(&host)
	for _, n := range neighbours {
		ledger = ledger.With(tenancy.Tenant{Name: n.Name, Forms: tenancy.Forms{Configured: n}})
	}
	domain, err := libvirt.Generate(ledger, spec, plan.Options{})
	if err != nil {
		return nil, err
	}
	return &Plan{&host, domain}, nil
}

// ReadDomain returns the layout of any libvirt domain, from its XML in UTF-8.
// With an error it still returns what it could read.
func ReadDomain(xml []byte) (*guest.Layout, error) {
	return libvirt.Read(xml)
}

// Layout returns the guest's devices, cells, pins and PCI tree. It is the plan's own, and must not be changed.
func (p *Plan) Layout() *guest.Layout { return p.domain.Layout }

// DomainXML returns the libvirt domain. It carries the other two files, which
// systemd in the guest writes out at boot.
func (p *Plan) DomainXML() []byte { return bytes.Clone(p.domain.XML) }

// NCCLTopology returns nccl-topo.xml: the host's tree, with guest addresses.
func (p *Plan) NCCLTopology() []byte { return bytes.Clone(p.domain.NCCLFile) }

// GuestEnv returns guest.env: each GPU's NIC, for NCCL, NVSHMEM and MSCCL++.
func (p *Plan) GuestEnv() []byte { return bytes.Clone(p.domain.EnvFile) }

// GuestAddress returns where the guest will see a host function, if it is passed through.
func (p *Plan) GuestAddress(host hostscan.Address) (hostscan.Address, bool) {
	if d := p.domain.Device(host); d != nil {
		return d.Guest, true
	}
	return hostscan.Address{}, false
}

// Notes lists what the plan assumed, and what the user should know before
// starting the guest. The wording is for people and may change.
func (p *Plan) Notes() []string { return p.domain.Notes.Texts() }

// Summary describes the plan in a few lines. The wording is for people and may change.
func (p *Plan) Summary() string { return plan.Summary(p.host, p.domain.Layout) }
