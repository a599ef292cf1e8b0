package guestcheck

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/smi"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// listed returns the GPUs that nvidia-smi knows, in its order, and its driver's version.
func (m *Machine) listed() (gpus []hostscan.Address, version string) {
	for line := range strings.Lines(m.sections["gpus"]) {
		id, rest, _ := strings.Cut(line, ",")
		if address, err := hostscan.ParseAddress(id); err == nil {
			gpus, version = append(gpus, address), strings.TrimSpace(rest)
		}
	}
	return gpus, version
}

func (m *Machine) driver() finding.List {
	check := finding.Check{ID: finding.GuestDriver, Noun: "GPU", Expected: "a working driver"}
	listed, version := m.listed()
	for _, gpu := range m.gpus {
		subject := m.name.Full(gpu.Address)
		driver := map[uint16]string{hostscan.VendorNVIDIA: "nvidia", hostscan.VendorAMD: "amdgpu"}[gpu.ID.Vendor]
		switch {
		case driver == "":
			check.Skip(subject, "it is neither NVIDIA's nor AMD's, so its driver is not known")
		case slices.Contains(listed, gpu.Address):
			check.Pass(subject, "it works under the driver nvidia "+version)
		case gpu.Driver != driver:
			check.Fail(subject, "the "+driver+" driver", "it is bound to "+cmp.Or(gpu.Driver, "no driver")+" rather than "+driver,
				finding.Advise("install the GPU driver; if it is installed, see dmesg, and whether Secure Boot blocks it"))
		case driver == "amdgpu":
			check.Pass(subject, "it is bound to "+driver)
		case !m.has("gpus"):
			check.Skip(subject, "the driver is bound, but nvidia-smi is not installed to tell whether it works")
		default:
			check.Fail(subject, "", "nvidia-smi does not list it: "+firstLine(m.sections["gpus"]),
				finding.Advise("see dmesg for NVRM errors; an unassigned BAR is a common cause"))
		}
	}
	return check.Findings()
}

var activeLink = regexp.MustCompile(`Link \d+: [\d.]+ GB/s`)

func (m *Machine) nvlink() finding.List {
	gpus := m.gpusBy(hostscan.VendorNVIDIA)
	if len(gpus) < 2 {
		return nil
	}
	check := finding.Check{ID: finding.GuestNVLink, Noun: "GPU", Expected: "every NVLink up"}
	listed, _ := m.listed()
	blocks := strings.Split("\n"+m.sections["nvlink"], "\nGPU ")[1:]
	// On a board with switches every link is wired. Elsewhere idle links may just lack a bridge.
	severity := finding.Warn
	if len(m.host.OfKind(hostscan.KindFabric)) > 0 {
		severity = finding.Fail
	}
	for _, gpu := range gpus {
		subject, i := m.name.Full(gpu.Address), slices.Index(listed, gpu.Address)
		if i < 0 || len(blocks) != len(listed) {
			check.Skip(subject, "it shows no NVLink in nvidia-smi")
			continue
		}
		switch up := len(activeLink.FindAllString(blocks[i], -1)); {
		case strings.Contains(strings.ToLower(blocks[i]), "inactive"):
			check.Add(severity, subject, "", fmt.Sprintf("it has %s up, and others inactive", termtext.Count(up, "NVLink")),
				finding.Advise("start Fabric Manager where the NVSwitches are; for part of a board, activate the guest's partition on the host"))
		case up == 0:
			check.Skip(subject, "it shows no NVLink in nvidia-smi")
		default:
			check.Pass(subject, "it has "+termtext.Count(up, "NVLink")+" up")
		}
	}
	return check.Findings()
}

var fabricState = regexp.MustCompile(`(?m)^\s+Fabric\s*\n\s+State\s*: (.*)\n\s+Status\s*: (.*)$`)

// fabric goes by what Hopper and later GPUs report. Until the fabric is up, CUDA fails with error 802.
func (m *Machine) fabric() finding.List {
	check := finding.Check{ID: finding.GuestFabric, Noun: "GPU", Expected: "registered with the NVLink fabric"}
	listed, _ := m.listed()
	states := fabricState.FindAllStringSubmatch(m.sections["details"], -1)
	for _, gpu := range m.gpusBy(hostscan.VendorNVIDIA) {
		subject, state, status := m.name.Full(gpu.Address), "N/A", ""
		if i := slices.Index(listed, gpu.Address); i >= 0 && len(states) == len(listed) {
			state, status = strings.TrimSpace(states[i][1]), strings.TrimSpace(states[i][2])
		}
		switch {
		case state == "N/A" || state == "Not Supported":
			check.Skip(subject, "it reports no state of the NVLink fabric")
		case state == "Completed" && status == "Success":
			check.Pass(subject, "it is registered with the NVLink fabric")
		default:
			check.Fail(subject, "", fmt.Sprintf("it is not registered with the NVLink fabric: state %s, status %s", state, status),
				finding.Advise("start nvidia-fabricmanager, of the driver's version, where the NVSwitches are; B200 boards need nvlsm too"))
		}
	}
	return check.Findings()
}

// Classes returns the path classes that the machine's own nvidia-smi gives, by
// address. A pair that it does not classify, such as one joined by NVLink, gives "".
func (m *Machine) Classes() (classOf func(a, b hostscan.Address) hostscan.PathClass, err error) {
	if !m.has("matrix") {
		return nil, errors.New("nvidia-smi is not installed")
	}
	matrix, err := smi.Parse(m.sections["matrix"])
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi topo -m says: %s", firstLine(m.sections["matrix"]))
	}
	labels := map[hostscan.Address]string{}
	listed, _ := m.listed()
	for i, gpu := range listed {
		labels[gpu] = fmt.Sprint("GPU", i)
	}
	for _, nic := range m.nics {
		for _, column := range matrix.NICs() {
			if nic.RDMA != nil && matrix.Name(column) == nic.RDMA.Name {
				labels[nic.Address] = column
			}
		}
	}
	return func(a, b hostscan.Address) hostscan.PathClass {
		if class := hostscan.PathClass(matrix.Cell(labels[a], labels[b])); !topo.IsNVLink(class) {
			return class
		}
		return ""
	}, nil
}
