package guestcheck

import (
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// ports takes the fastest port of each model of card as the rate that all of them should have.
func (m *Machine) ports() finding.List {
	check := finding.Check{ID: finding.GuestRDMA}
	fastest, cabled := map[hostscan.ID]float64{}, map[hostscan.Bus]bool{}
	card := func(d hostscan.Device) hostscan.Bus {
		return hostscan.Bus{Domain: d.Address.Domain, Number: d.Address.Bus}
	}
	for _, nic := range m.nics {
		if nic.RDMA == nil {
			check.Record(m.name.About(nic.Address), finding.Fail.AsIt("has no RDMA device").
				Advise("install rdma-core and the NIC's RDMA module, such as mlx5_ib"))
			continue
		}
		for _, port := range list.Filter(nic.RDMA.Ports, isActive) {
			fastest[nic.ID], cabled[card(nic)] = max(fastest[nic.ID], port.Gbps), true
		}
	}
	for _, nic := range list.Filter(m.nics, func(d hostscan.Device) bool { return d.RDMA != nil }) {
		for _, port := range nic.RDMA.Ports {
			subject := finding.About("%s port %d, at %s", nic.RDMA.Name, port.Number, nic.Address)
			check.Record(subject, judgePort(port, fastest[nic.ID], cabled[card(nic)]))
		}
	}
	return check.Findings()
}

func isActive(p hostscan.RDMAPort) bool { return p.State == "ACTIVE" }

func judgePort(port hostscan.RDMAPort, fastest float64, cardHasCable bool) finding.Outcome {
	bad := finding.Fail
	if cardHasCable { // a card's second port often has none
		bad = finding.Warn
	}
	switch {
	case port.State == "" || isActive(port) && port.Gbps == 0:
		return finding.Skip.AsIt("does not show its state or its rate")
	case !isActive(port):
		return bad.AsIt("is %s, not ACTIVE", port.State).
			Advise("check the cable; InfiniBand needs a subnet manager, and Ethernet its interface up")
	case port.Gbps < fastest:
		return finding.Fail.AsIt("runs at %g Gb/s, and another port of its model of card at %g", port.Gbps, fastest).
			Advise("check the cable and the switch port; a slow rail holds back all the others")
	}
	return finding.Pass.AsIt("is active at %g Gb/s", port.Gbps)
}

// The files by which the libraries detect a peer memory module. Each knows three of the four.
const (
	nvMem          = "/sys/kernel/mm/memory_peers/nv_mem/version"
	nvMemNC        = "/sys/kernel/mm/memory_peers/nv_mem_nc/version"
	peermemClient  = "/sys/kernel/mm/memory_peers/nvidia-peermem/version"
	peermemModule  = "/sys/module/nvidia_peermem/version"
	amdPeerMemory  = "/sys/kernel/mm/memory_peers/amdkfd/version"
	enableGDRSteps = "use NVIDIA's open kernel modules with Linux 5.12 and rdma-core 34 or later, for dma-buf; " +
		"or run 'modprobe nvidia-peermem'"
)

// gpuDirectBy returns how a library that knows the given files can register GPU memory, or "".
func (m *Machine) gpuDirectBy(files ...string) string {
	if present := list.Common(files, strings.Fields(m.sections["peer-memory"])); len(present) > 0 {
		return "peer memory, by " + present[0]
	}
	exports := strings.Contains(m.sections["driver"], "Open Kernel Module") || m.hasModule("amdgpu")
	if exports && m.atLeast("kernel", 5, 12) && strings.TrimSpace(m.sections["verbs-dmabuf"]) != "" {
		return "dma-buf"
	}
	return ""
}

func (m *Machine) gpuDirect() finding.Outcome {
	switch forNCCL := m.gpuDirectBy(nvMem, nvMemNC, peermemModule, amdPeerMemory); {
	case len(m.nics) == 0 || !m.isNVIDIA() && len(m.gpusBy(hostscan.VendorAMD)) == 0:
		return finding.Outcome{}
	case forNCCL != "":
		return finding.Pass.AsIt("is available through %s", forNCCL)
	case m.gpuDirectBy(peermemClient) != "":
		return finding.Warn.As("only %s is there, which NVSHMEM knows and NCCL does not", peermemClient).
			Advise(enableGDRSteps)
	}
	return finding.Fail.As("there is neither a peer memory module nor dma-buf, so NCCL copies through host memory").
		Advise(enableGDRSteps)
}
