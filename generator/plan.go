// Package generator plans a libvirt guest that sees its passthrough devices as
// the host does, and writes the files for it.
//
// Start with [New]. A plan is a pure function of a [hostscan.Host] and a [Spec]:
// it reads nothing from this machine, and the same input gives the same bytes.
package generator

import (
	"bytes"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Plan is a guest's layout on one host.
type Plan struct {
	domain  *libvirt.Domain
	summary string
}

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
func (p *Plan) Summary() string { return p.summary }

// New plans a guest on h, which it does not change. The error lists every
// problem found, one a line; each names the flag of "vmtopo generate" that
// stands for the Spec field concerned.
func New(h *hostscan.Host, spec Spec) (*Plan, error) {
	host := *h
	if err := host.Normalize(); err != nil {
		return nil, err
	}
	ledger := tenancy.Of(&host)
	for _, n := range spec.Neighbours {
		held := tenancy.Holding{Devices: n.Devices, CPUs: n.CPUs, Memory: n.Memory}
		ledger.Tenants = append(ledger.Tenants, tenancy.Tenant{Name: n.Name, Holding: held})
	}
	domain, err := libvirt.Generate(ledger, spec.forPlanner(), plan.Options{})
	if err != nil {
		return nil, err
	}
	return &Plan{domain: domain, summary: plan.Summary(&host, domain.Layout)}, nil
}
