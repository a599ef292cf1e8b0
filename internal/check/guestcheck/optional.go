package guestcheck

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/smi"
)

// NVSHMEM and MSCCL++ are optional, so what they lack is at most a warning.

var (
	streamMemOps = regexp.MustCompile(`(?m)^EnableStreamMemOPs: 1$`)
	peerMapping  = regexp.MustCompile(`(?m)^RegistryDwords:.*PeerMappingOverride=1\b`)
)

func (m *Machine) nvshmem() finding.List {
	if !m.isNVIDIA() || len(m.nics) == 0 {
		return nil
	}
	const subject = "NVSHMEM's IBGDA"
	check := finding.Check{ID: finding.NVSHMEMIBGDA, Expected: "the driver's settings for it, or gdrdrv"}
	switch params := m.sections["driver-params"]; {
	case !m.has("driver-params"):
		check.Skip(subject, "the NVIDIA driver is not loaded, so its settings cannot be read")
	case m.gpuDirectBy(nvMem, peermemClient, peermemModule) == "":
		check.Warn(subject, "GPUDirect RDMA", "NVSHMEM finds neither peer memory nor dma-buf", finding.Advise(enableGDRSteps))
	case streamMemOps.MatchString(params) && peerMapping.MatchString(params):
		check.Pass(subject, "the driver is ready for NVSHMEM_IB_ENABLE_IBGDA=1")
	case m.hasModule("gdrdrv"):
		check.Pass(subject, "the driver is ready for NVSHMEM_IB_ENABLE_IBGDA=1, assisted by the CPU through gdrdrv")
	default:
		check.Warn(subject, "", "the driver lacks the settings for it, and gdrdrv is not loaded",
			finding.Advise(`only for IBGDA: put 'options nvidia NVreg_EnableStreamMemOPs=1 NVreg_RegistryDwords="PeerMappingOverride=1;"' in /etc/modprobe.d and reboot`))
	}
	return check.Findings()
}

func (m *Machine) mscclpp() finding.List {
	if !m.isNVIDIA() {
		return nil
	}
	var all finding.List
	need := func(id finding.ID, what string, known, met bool, observed, remedy string) {
		check := finding.Check{ID: id, Expected: what}
		switch {
		case !known:
			check.Skip("MSCCL++", "it is not known whether the machine has "+what)
		case met:
			check.Pass("MSCCL++", "the machine has "+what)
		default:
			check.Warn("MSCCL++", "", observed, finding.Advise("only for MSCCL++: "+remedy))
		}
		all = append(all, check.Findings()...)
	}
	if len(m.gpusBy(hostscan.VendorNVIDIA)) > 1 {
		blocked, known := m.blockedPeers()
		need(finding.MSCCLPPP2P, "peer-to-peer access between all GPUs", known, blocked == "", blocked,
			"bring NVLink up; GPUs without it need 'vmtopo generate --gpudirect-clique'")
	}
	need(finding.MSCCLPPLibnuma, "libnuma", m.has("libraries"), strings.Contains(m.sections["libraries"], "libnuma.so"), "libnuma is missing", "install libnuma1")
	need(finding.MSCCLPPKernel, "Linux 5.6 or later, for NVLS", m.has("kernel"), m.atLeast("kernel", 5, 6),
		"NVLS needs Linux 5.6, and the machine has "+firstLine(m.sections["kernel"]), "upgrade the kernel")
	if len(m.nics) > 0 {
		observed := "HostNoAtomic needs GDRCopy, and gdrdrv is not loaded"
		if m.has("gdrcopy") {
			observed = "HostNoAtomic needs GDRCopy 2.5, and the machine has gdrdrv " + firstLine(m.sections["gdrcopy"])
		}
		// The module's version has two parts, so 2.5.0 cannot be told from the 2.5.1 that is needed.
		need(finding.MSCCLPPGDRCopy, "GDRCopy 2.5 or later, for HostNoAtomic", true, m.atLeast("gdrcopy", 2, 5), observed, "install GDRCopy 2.5.1 or later")
	}
	return all
}

// blockedPeers describes the first pair of GPUs that cannot read each other's memory.
func (m *Machine) blockedPeers() (blocked string, known bool) {
	matrix, err := smi.Parse(m.sections["p2p"])
	if err != nil {
		return "", false
	}
	for i, a := range matrix.GPUs() {
		for _, b := range matrix.GPUs()[i+1:] {
			if cell := matrix.Cell(a, b); cell != "OK" {
				return fmt.Sprintf("peer-to-peer access is missing: nvidia-smi topo -p2p r gives %s for %s and %s", cell, a, b), true
			}
		}
	}
	return "", true
}
