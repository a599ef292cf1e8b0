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

func (m *Machine) driver(gpu hostscan.Device) finding.Outcome {
	listed, version := m.listed()
	switch driver := map[uint16]string{hostscan.VendorNVIDIA: "nvidia", hostscan.VendorAMD: "amdgpu"}[gpu.ID.Vendor]; {
	case driver == "":
		return finding.Skip.AsIt("is neither NVIDIA's nor AMD's, so its driver is not known")
	case slices.Contains(listed, gpu.Address):
		return finding.Pass.AsIt("works under the driver nvidia %s", version)
	case gpu.Driver != driver:
		return finding.Fail.AsIt("is bound to %s rather than %s", cmp.Or(gpu.Driver, "no driver"), driver).
			Advise("install the GPU driver; if it is installed, see dmesg, and whether Secure Boot blocks it")
	case driver == "amdgpu":
		return finding.Pass.AsIt("is bound to amdgpu")
	case !m.has("gpus"):
		return finding.Skip.As("the driver is bound, but nvidia-smi is not installed to tell whether it works")
	}
	return finding.Fail.As("nvidia-smi does not list it: %s", firstLine(m.sections["gpus"])).
		Advise("see dmesg for NVRM errors; an unassigned BAR is a common cause")
}

// partFor picks a GPU's own from parts of nvidia-smi's output, which has one for each GPU that it lists.
func partFor[T any](m *Machine, gpu hostscan.Device, parts []T) (part T, found bool) {
	listed, _ := m.listed()
	if i := slices.Index(listed, gpu.Address); i >= 0 && len(parts) == len(listed) {
		return parts[i], true
	}
	return part, false
}

func (m *Machine) nvlink(gpu hostscan.Device) finding.Outcome {
	links, _ := partFor(m, gpu, strings.Split("\n"+m.sections["nvlink"], "\nGPU ")[1:])
	up := len(regexp.MustCompile(`Link \d+: [\d.]+ GB/s`).FindAllString(links, -1))
	// On a board with switches every link is wired. Elsewhere idle links may just lack a bridge.
	bad := finding.Warn
	if len(m.host.OfKind(hostscan.KindFabric)) > 0 {
		bad = finding.Fail
	}
	switch {
	case len(m.gpusBy(hostscan.VendorNVIDIA)) < 2:
		return finding.Outcome{}
	case strings.Contains(strings.ToLower(links), "inactive"):
		return bad.AsIt("has %s up, and others inactive", termtext.Count(up, "NVLink")).
			Advise("start Fabric Manager where the NVSwitches are; " +
				"for part of a board, activate the guest's partition on the host")
	case up == 0:
		return finding.Skip.AsIt("shows no NVLink in nvidia-smi")
	}
	return finding.Pass.AsIt("has %s up", termtext.Count(up, "NVLink"))
}

// fabric goes by what Hopper and later GPUs report. Until the fabric is up, CUDA fails with error 802.
func (m *Machine) fabric(gpu hostscan.Device) finding.Outcome {
	fabricState := regexp.MustCompile(`(?m)^\s+Fabric\s*\n\s+State\s*: (.*)\n\s+Status\s*: (.*)$`)
	state, status := "N/A", ""
	if match, found := partFor(m, gpu, fabricState.FindAllStringSubmatch(m.sections["details"], -1)); found {
		state, status = strings.TrimSpace(match[1]), strings.TrimSpace(match[2])
	}
	switch {
	case state == "N/A" || state == "Not Supported":
		return finding.Skip.AsIt("reports no state of the NVLink fabric")
	case state == "Completed" && status == "Success":
		return finding.Met
	}
	return finding.Fail.AsIt("is not registered with the NVLink fabric: state %s, status %s", state, status).
		Advise("start nvidia-fabricmanager, of the driver's version, where the NVSwitches are; " +
			"B200 boards need nvlsm too")
}

// classes returns the path classes that the machine's own nvidia-smi gives, by
// address. A pair that it does not classify, such as one joined by NVLink, gives "".
func (m *Machine) classes() (classOf func(a, b hostscan.Address) hostscan.PathClass, err error) {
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
