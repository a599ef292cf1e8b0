// Package generator plans a libvirt guest that sees its passthrough devices as
// the host does, and writes the files for it.
//
// Start with [New]. A plan is a pure function of a [hostscan.Host] and a [Spec]:
// it reads nothing from this machine, and the same input gives the same bytes.
package generator

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt/basedomain"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/mmio"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
	"github.com/vmtopo/vmtopo/internal/topo"
	"github.com/vmtopo/vmtopo/templates"
)

// Plan is a guest's layout on one host.
type Plan struct {
	domainXML, ncclTopology, guestEnv []byte

	view    *guestview.View
	notes   []string
	summary string
}

// DomainXML returns the libvirt domain. It carries the other two files, which
// systemd in the guest writes out at boot.
func (p *Plan) DomainXML() []byte { return bytes.Clone(p.domainXML) }

// NCCLTopology returns nccl-topo.xml: the host's tree, with guest addresses.
func (p *Plan) NCCLTopology() []byte { return bytes.Clone(p.ncclTopology) }

// GuestEnv returns guest.env: each GPU's NIC, for NCCL, NVSHMEM and MSCCL++.
func (p *Plan) GuestEnv() []byte { return bytes.Clone(p.guestEnv) }

// GuestAddress returns where the guest will see a host function, if it is passed through.
func (p *Plan) GuestAddress(host hostscan.Address) (hostscan.Address, bool) {
	return p.view.GuestOf(host)
}

// Notes lists what the plan assumed, and what the user should know before
// starting the guest. The wording is for people and may change.
func (p *Plan) Notes() []string { return slices.Clone(p.notes) }

// Summary describes the plan in a few lines. The wording is for people and may change.
func (p *Plan) Summary() string { return p.summary }

// planner holds a plan in the making.
type planner struct {
	host    *hostscan.Host
	name    topo.Names
	spec    Spec
	libvirt version.Number
	base    *basedomain.Base
	dom     *libvirtxml.Domain

	devices []hostscan.Device
	forced  []hostscan.Address
	mode    pcitree.Mode
	cells   cells.Layout
	window  mmio.Window
	tree    pcitree.Tree
	view    *guestview.View
	pairs   map[hostscan.Address]hostscan.Address // GPU to NIC, by host address

	problems []error
	notes    []string
}

// New plans a guest on h, which it does not change. The error lists every
// problem found, one a line; each names the flag of "vmtopo generate" that
// stands for the Spec field concerned.
func New(h *hostscan.Host, spec Spec) (*Plan, error) {
	host := *h
	if err := host.Normalize(); err != nil {
		return nil, err
	}
	p := &planner{host: &host, name: topo.NamesOf(&host), spec: spec}
	p.checkSpec()
	if !p.checkArch() {
		return nil, errors.Join(p.problems...)
	}
	if err := p.openBase(); err != nil {
		return nil, err
	}
	p.applyIdentity()
	p.addStorage()
	p.addNetwork()
	p.chooseDevices()
	p.layOut()
	if len(p.problems) > 0 {
		return nil, errors.Join(p.problems...)
	}
	p.applyCPUs()
	p.applyMemory()
	p.applyPCI()
	p.applyFirmware()
	return p.finish()
}

func (p *planner) problem(format string, args ...any) {
	p.problems = append(p.problems, fmt.Errorf(format, args...))
}

func (p *planner) note(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// absorb takes in what one of the planning packages had to say.
func (p *planner) absorb(notes []string, err error) {
	p.notes = append(p.notes, notes...)
	if err != nil {
		p.problems = append(p.problems, err)
	}
}

func (p *planner) checkArch() bool {
	switch p.host.Arch {
	case "x86_64", "amd64":
	case "":
		p.note("the source does not name the host's architecture: assuming x86-64")
	default:
		p.problem("the host is %s, and vmtopo plans guests for x86-64 hosts only; 'vmtopo scan' still shows it", p.host.Arch)
		return false
	}
	return true
}

// openBase falls back on the template after a bad base, to find the other problems.
func (p *planner) openBase() error {
	if p.spec.Base != nil {
		base, err := basedomain.Open(p.spec.Base)
		if err == nil {
			p.base, p.dom, p.notes = base, base.Domain, append(p.notes, base.Notes...)
			return nil
		}
		for line := range bytes.Lines([]byte(err.Error())) {
			p.problem("--base: %s", bytes.TrimSpace(line))
		}
	}
	template, err := fs.ReadFile(templates.Files, "domain.xml")
	if err == nil {
		p.base, err = basedomain.Open(template)
	}
	if err != nil {
		return fmt.Errorf("the built-in domain: %w", err)
	}
	p.dom = p.base.Domain
	return nil
}

func (p *planner) chooseDevices() {
	chosen, err := devices.Choose(p.host, devices.Request{
		Devices: p.spec.Devices, Exclude: p.spec.Exclude, Force: p.spec.ForceDevices, Base: p.base.Passed(), Held: p.heldDevices(),
	})
	p.absorb(chosen.Notes, err)
	p.forced = chosen.Forced
	if p.devices = chosen.Devices; len(p.devices) == 0 {
		// The likeliest intent, against which to judge --memory and --vcpus.
		p.devices = p.host.OfKind(hostscan.KindGPU)
	}
	p.pairs = topo.Pairs(p.host, p.devices)
	p.compareWithBase()
	p.checkClique()

	p.mode = pcitree.Mode(cmp.Or(p.spec.Switches, SwitchesAuto))
	switch amd := slices.ContainsFunc(p.devices, topo.IsAMDGPU); {
	case amd && p.mode == pcitree.Auto:
		p.mode = pcitree.None
		p.note("each card gets a root port and no switch: ROCm needs PCIe atomics, which QEMU 8.1 and later offer only there")
	case amd && p.mode == pcitree.Mirror:
		p.note("an AMD GPU below an emulated switch has no PCIe atomics, and ROCm may refuse it; --switches auto keeps them")
	}
	switch p.mode {
	case pcitree.Mirror:
		p.note("this layout relies on the NCCL file: without it NCCL rates each hop between emulated switches at 3 GB/s")
	case pcitree.None:
		p.note("without switches, the guest learns which NIC is beside which GPU from the NCCL file alone")
	}
}

func (p *planner) layOut() {
	var err error
	p.cells, err = cells.Plan(p.host, cells.Request{
		Devices: p.devices, VCPUs: p.spec.VCPUs, MaxVCPUs: p.maxVCPUs(), Memory: p.spec.Memory, PageSize: p.spec.Hugepages.size(),
		Avoid: p.heldCPUs(),
	})
	p.absorb(p.cells.Notes, err)
	p.checkGuestIOMMU()

	p.window, err = mmio.Plan(p.host, mmio.Request{Devices: p.devices, GPUBAR: p.spec.BARSize, Memory: p.cells.Memory()})
	p.absorb(p.window.Notes, err)
	p.checkMachine()

	p.tree, err = pcitree.Build(p.host, pcitree.Request{Devices: p.devices, Mode: p.mode, Cells: p.cells, Bus0: p.base.Bus0()})
	p.absorb(nil, err)
}
