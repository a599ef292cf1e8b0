// Package guestcheck looks at the software that NCCL, NVSHMEM and MSCCL++ need on
// a machine: drivers, NVLink, RDMA ports and GPUDirect RDMA.
package guestcheck

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
	"github.com/vmtopo/vmtopo/templates"
)

// probeTimeout allows for nvidia-smi, which initialises every GPU at each call
// unless the persistence daemon runs.
const probeTimeout = 10 * time.Minute

// Machine is a scan with the answers of templates/probe.sh.
type Machine struct {
	host     *hostscan.Host
	name     topo.Names
	sections map[string]string
	// GPUs and NICs are the devices to judge, as the machine has them.
	gpus, nics []hostscan.Device
}

// Probe asks the machine, of which h is the scan, about the software for the given GPUs and NICs.
func Probe(ctx context.Context, runner shell.Runner, h *hostscan.Host, devices []hostscan.Device) (*Machine, error) {
	script, err := fs.ReadFile(templates.Files, "probe.sh")
	if err != nil {
		return nil, err
	}
	result, err := runner.Run(ctx, shell.Script{Text: string(script), Timeout: probeTimeout})
	if err != nil {
		return nil, fmt.Errorf("cannot look at the software of %s: %w", runner.Name(), err)
	}
	m := newMachine(h, devices, string(result.Stdout))
	if !m.has("end") {
		return nil, fmt.Errorf("the look at the software of %s ended early, with status %d: %.200s", runner.Name(), result.Status, result.Stderr)
	}
	return m, nil
}

func newMachine(h *hostscan.Host, devices []hostscan.Device, output string) *Machine {
	m := &Machine{host: h, name: topo.NamesOf(h), sections: map[string]string{}}
	for _, d := range devices {
		switch d.Kind() {
		case hostscan.KindGPU:
			m.gpus = append(m.gpus, d)
		case hostscan.KindNIC:
			m.nics = append(m.nics, d)
		}
	}
	for _, section := range strings.Split(output, "\n@@ ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		m.sections[name] = text
	}
	return m
}

func (m *Machine) has(section string) bool {
	_, ok := m.sections[section]
	return ok
}

// Findings runs every check that applies to the machine's devices.
func (m *Machine) Findings() finding.List {
	return slices.Concat(m.driver(), m.nvlink(), m.fabric(), m.ports(), m.gpuDirect(), m.nvshmem(), m.mscclpp())
}

func (m *Machine) gpusBy(vendor uint16) []hostscan.Device {
	return slices.DeleteFunc(slices.Clone(m.gpus), func(d hostscan.Device) bool { return d.ID.Vendor != vendor })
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
