package generator

import (
	"cmp"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
)

func (p *planner) applyIdentity() {
	dom, s := p.dom, p.spec
	if s.Name != "" && s.Name != dom.Name && dom.UUID != "" {
		dom.UUID = ""
		p.note("--name makes this a new domain: it loses the UUID of %s, but has its disks, MACs and NVRAM, so never run both", dom.Name)
	}
	if dom.Name = cmp.Or(s.Name, dom.Name); dom.Name == "" {
		p.problem("--base has no <name>; give --name")
	}
	dom.OS.Type.Machine = cmp.Or(s.Machine, dom.OS.Type.Machine)
	if s.NoKVM {
		dom.Type = "qemu"
	}
}

// machineRelease is the QEMU version in the machine type's name. It is not known
// for plain "q35" and for the types that distributions name after themselves.
func (p *planner) machineRelease() (version.Number, bool) {
	return version.Parse(strings.TrimPrefix(domainxml.Machine(p.dom), "pc-q35-"))
}

func (p *planner) maxVCPUs() int {
	switch r, _ := p.machineRelease(); {
	case p.spec.MaxVCPUs > 0:
		return p.spec.MaxVCPUs
	case r.AtLeast(9, 0):
		return 4096
	case r.AtLeast(8, 1):
		return 1024
	}
	return 288
}

func (p *planner) checkMachine() {
	machine := domainxml.Machine(p.dom)
	r, known := p.machineRelease()
	switch {
	case !p.window.MovesRAM || known && r.AtLeast(7, 1):
	case known:
		p.problem("%s of memory reaches the range that AMD's IOMMU reserves below 1 TiB, which %s does not avoid; give --machine pc-q35-7.1 or later, or --memory under 970G",
			p.cells.Memory(), machine)
	default:
		p.note("the guest's memory reaches the range that AMD's IOMMU reserves below 1 TiB: it needs QEMU 7.1 and OVMF 2023.02, or later")
	}
	if known && r.Major == 6 && r.Minor == 1 {
		p.problem("the machine type %s reserves I/O space for every port, and a large tree then never leaves the firmware; give another with --machine", machine)
	}
	if known && !r.AtLeast(4, 0) {
		p.note("the machine type %s has root ports of 2.5 GT/s x1; give a newer one with --machine", machine)
	}
}

func (p *planner) applyFirmware() {
	dom := p.dom
	if p.spec.SecureBoot {
		dom.OS.FirmwareInfo.Features = []libvirtxml.DomainOSFirmwareFeature{
			{Enabled: "yes", Name: "secure-boot"}, {Enabled: "yes", Name: "enrolled-keys"},
		}
		dom.Features.SMM = &libvirtxml.DomainFeatureSMM{State: "on"}
	}
	if !domainxml.UEFI(dom) {
		p.note("--base boots through BIOS, and keeps that so that its disks still boot; the 64-bit window is a UEFI setting and has no effect")
	}
	domainxml.SetWindow(dom, p.window.Size)
}
