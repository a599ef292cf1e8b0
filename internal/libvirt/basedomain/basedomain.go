// Package basedomain takes an existing domain apart, so that a plan can replace
// its topology and leave everything else.
package basedomain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
)

// Base is a domain without its PCI hostdevs and controllers.
type Base struct {
	Domain *libvirtxml.Domain
	// Hostdevs are the ones taken out, for their settings.
	Hostdevs map[hostscan.Address]libvirtxml.DomainHostdev
	// Notes name whatever could not be kept.
	Notes []string

	bus0 pcitree.Bus0
}

// Open parses a domain and strips it.
func Open(data []byte) (*Base, error) {
	text, err := input.Decode(data)
	if err != nil {
		return nil, err
	}
	dom, err := domainxml.Parse(text)
	if err != nil {
		return nil, err
	}
	if err := check(dom); err != nil {
		return nil, err
	}
	b := &Base{Domain: dom, Hostdevs: map[hostscan.Address]libvirtxml.DomainHostdev{}}
	if err := b.noteUnmodelled(text); err != nil {
		return nil, err
	}
	dom.ID = nil
	dom.Devices.Hostdevs = slices.DeleteFunc(dom.Devices.Hostdevs, func(h libvirtxml.DomainHostdev) bool {
		source, isPCI := domainxml.HostdevSource(h)
		if isPCI {
			b.Hostdevs[source] = h
		}
		return isPCI
	})
	b.stripControllers()
	b.stripCPUs()
	b.stripMemory()
	return b, nil
}

func check(dom *libvirtxml.Domain) error {
	var problems []error
	if dom.Type != "kvm" && dom.Type != "qemu" {
		problems = append(problems, fmt.Errorf("its type is %q, and only kvm and qemu domains can serve", dom.Type))
	}
	if machine := domainxml.Machine(dom); !strings.Contains(machine, "q35") {
		problems = append(problems, fmt.Errorf("its machine type is %q, and a PCIe tree needs q35; convert the domain, or give its disks with --disk and no --base", machine))
	}
	if file := domainxml.CredentialFile(dom); file != "" {
		problems = append(problems, fmt.Errorf("it takes the tmpfiles.extra credential from %s, and the NCCL file travels in that credential; put the file's text in the entry itself", file))
	}
	return errors.Join(problems...)
}

func (b *Base) note(format string, args ...any) {
	b.Notes = append(b.Notes, "--base: "+fmt.Sprintf(format, args...))
}

// Passed lists the host functions that the domain passed through, in order.
func (b *Base) Passed() []hostscan.Address {
	var addresses []hostscan.Address
	for address := range b.Hostdevs {
		addresses = append(addresses, address)
	}
	slices.SortFunc(addresses, hostscan.Address.Compare)
	return addresses
}

// stripCPUs removes what refers to the old vCPUs by number.
func (b *Base) stripCPUs() {
	dom := b.Domain
	if dom.VCPUs != nil {
		dom.VCPUs = nil
		b.note("<vcpus> is dropped: all vCPUs are pinned and online")
	}
	if t := dom.CPUTune; t != nil {
		if len(t.VCPUSched)+len(t.CacheTune)+len(t.MemoryTune)+len(t.EnergyTune) > 0 {
			b.note("<vcpusched>, <cachetune>, <memorytune> and <energytune> are dropped: they name vCPUs, which are renumbered")
		}
		t.VCPUSched, t.CacheTune, t.MemoryTune, t.EnergyTune = nil, nil, nil, nil
		t.VCPUPin, t.EmulatorPin, t.IOThreadPin = nil, nil, nil
	}
}

func (b *Base) stripMemory() {
	dom := b.Domain
	if dom.MaximumMemory != nil || len(dom.Devices.Memorydevs) > 0 {
		dom.MaximumMemory, dom.Devices.Memorydevs = nil, nil
		b.note("<maxMemory> and the memory devices are dropped: all memory is in the cells")
	}
	if t := dom.MemoryTune; t != nil && t.HardLimit != nil {
		t.HardLimit, t.SwapHardLimit = nil, nil
		b.note("<hard_limit> and <swap_hard_limit> are dropped: they would cap the memory that VFIO must lock")
	}
	if balloon := dom.Devices.MemBalloon; balloon != nil && balloon.Model != "none" {
		b.note("the memory balloon is dropped: VFIO pins all memory, so it cannot give any back")
	}
	dom.Devices.MemBalloon = &libvirtxml.DomainMemBalloon{Model: "none"}
	dom.NUMATune = nil
}
