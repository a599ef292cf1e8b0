// Package guestcheck judges the software that NCCL, NVSHMEM and MSCCL++ need on
// a machine: drivers, NVLink, RDMA ports and GPUDirect RDMA. Start at NewMachine.
package guestcheck

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Machine is a scan with the answers of templates/probe.sh.
type Machine struct {
	host     *hostscan.Host
	name     topo.Names
	sections map[string]string
	// GPUs and NICs are the devices to judge, as the machine has them.
	gpus, nics []hostscan.Device
}

// NewMachine takes a scan, the GPUs and NICs in it to judge, and what templates/probe.sh printed there.
func NewMachine(h *hostscan.Host, devices []hostscan.Device, output string) *Machine {
	m := &Machine{host: h, name: topo.NamesOf(h), sections: map[string]string{}}
	m.gpus = topo.GPUs(devices)
	m.nics = topo.Filter(devices, func(d hostscan.Device) bool { return d.Kind() == hostscan.KindNIC })
	for _, section := range strings.Split(output, "\n@@ ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		m.sections[name] = text
	}
	return m
}

// Complete reports whether the script ran to its end.
func (m *Machine) Complete() bool { return m.has("end") }

func (m *Machine) has(section string) bool {
	_, ok := m.sections[section]
	return ok
}

// Findings runs every check that applies to the machine's devices.
func (m *Machine) Findings() finding.List {
	return slices.Concat(m.driver(), m.nvlink(), m.fabric(), m.ports(), m.gpuDirect(), m.nvshmem(), m.mscclpp())
}

func (m *Machine) gpusBy(vendor uint16) []hostscan.Device {
	return topo.Filter(m.gpus, func(d hostscan.Device) bool { return d.ID.Vendor == vendor })
}

func (m *Machine) isNVIDIA() bool { return len(m.gpusBy(hostscan.VendorNVIDIA)) > 0 }

func (m *Machine) hasModule(name string) bool {
	return strings.Contains("\n"+m.sections["modules"], "\n"+name+" ")
}

// atLeast compares the version that a section begins with. It is false where there is none.
func (m *Machine) atLeast(section string, major, minor int) bool {
	has, _ := version.Leading(m.sections[section])
	return has.AtLeast(major, minor)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}
