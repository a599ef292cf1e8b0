package guestcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ports takes the fastest port of each model of card as the rate that all of them should have.
func (m *Machine) ports() finding.List {
	check := finding.Check{ID: finding.GuestRDMA, Noun: "port", Expected: "active, and as fast as the other ports of its model of card"}
	isActive := func(p hostscan.RDMAPort) bool { return p.State == "ACTIVE" }
	fastest, cabled := map[hostscan.ID]float64{}, map[hostscan.Bus]bool{}
	card := func(d hostscan.Device) hostscan.Bus {
		return hostscan.Bus{Domain: d.Address.Domain, Number: d.Address.Bus}
	}
	for _, nic := range m.nics {
		if nic.RDMA == nil {
			check.Fail(m.name.Full(nic.Address), "an RDMA device", "it has no RDMA device",
				finding.Advise("install rdma-core and the NIC's RDMA module, such as mlx5_ib"))
			continue
		}
		for _, port := range nic.RDMA.Ports {
			if isActive(port) {
				fastest[nic.ID], cabled[card(nic)] = max(fastest[nic.ID], port.Gbps), true
			}
		}
	}
	for _, nic := range topo.Filter(m.nics, func(d hostscan.Device) bool { return d.RDMA != nil }) {
		for _, port := range nic.RDMA.Ports {
			subject := fmt.Sprintf("%s port %d, at %s", nic.RDMA.Name, port.Number, nic.Address)
			const bringUp = "check the cable; InfiniBand needs a subnet manager, and Ethernet its interface up"
			switch {
			case port.State == "" || isActive(port) && port.Gbps == 0:
				check.Skip(subject, "it does not show its state or its rate")
			case !isActive(port) && cabled[card(nic)]: // a card's second port often has no cable
				check.Warn(subject, "", "it is "+port.State+", not ACTIVE", finding.Advise(bringUp))
			case !isActive(port):
				check.Fail(subject, "", "it is "+port.State+", not ACTIVE", finding.Advise(bringUp))
			case port.Gbps < fastest[nic.ID]:
				observed := fmt.Sprintf("it runs at %g Gb/s, and another port of its model of card at %g", port.Gbps, fastest[nic.ID])
				check.Fail(subject, fmt.Sprintf("%g Gb/s", fastest[nic.ID]), observed,
					finding.Advise("check the cable and the switch port; a slow rail holds back all the others"))
			default:
				check.Pass(subject, fmt.Sprintf("it is active at %g Gb/s", port.Gbps))
			}
		}
	}
	return check.Findings()
}

// The files by which the libraries detect a peer memory module. Each knows three of the four.
const (
	nvMem          = "/sys/kernel/mm/memory_peers/nv_mem/version"
	nvMemNC        = "/sys/kernel/mm/memory_peers/nv_mem_nc/version"
	peermemClient  = "/sys/kernel/mm/memory_peers/nvidia-peermem/version"
	peermemModule  = "/sys/module/nvidia_peermem/version"
	amdPeerMemory  = "/sys/kernel/mm/memory_peers/amdkfd/version"
	enableGDRSteps = "use NVIDIA's open kernel modules with Linux 5.12 and rdma-core 34 or later, for dma-buf; or run 'modprobe nvidia-peermem'"
)

// gpuDirectBy returns how a library that knows the given files can register GPU memory, or "".
func (m *Machine) gpuDirectBy(files ...string) string {
	present := strings.Fields(m.sections["peer-memory"])
	if i := slices.IndexFunc(files, func(file string) bool { return slices.Contains(present, file) }); i >= 0 {
		return "peer memory, by " + files[i]
	}
	exports := strings.Contains(m.sections["driver"], "Open Kernel Module") || m.hasModule("amdgpu")
	if exports && m.atLeast("kernel", 5, 12) && strings.TrimSpace(m.sections["verbs-dmabuf"]) != "" {
		return "dma-buf"
	}
	return ""
}

func (m *Machine) gpuDirect() finding.List {
	if len(m.nics) == 0 || !m.isNVIDIA() && len(m.gpusBy(hostscan.VendorAMD)) == 0 {
		return nil
	}
	const subject = "GPUDirect RDMA"
	check := finding.Check{ID: finding.GuestGPUDirect, Expected: "a peer memory module, or dma-buf"}
	switch forNCCL := m.gpuDirectBy(nvMem, nvMemNC, peermemModule, amdPeerMemory); {
	case forNCCL != "":
		check.Pass(subject, "it is available through "+forNCCL)
	case m.gpuDirectBy(peermemClient) != "":
		check.Warn(subject, "", "only "+peermemClient+" is there, which NVSHMEM knows and NCCL does not", finding.Advise(enableGDRSteps))
	default:
		check.Fail(subject, "", "there is neither a peer memory module nor dma-buf, so NCCL copies through host memory",
			finding.Advise(enableGDRSteps))
	}
	return check.Findings()
}
