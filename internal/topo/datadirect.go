package topo

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// A ConnectX-8's Data Direct function shares a switch with a GPU, and reaches it without ATS.
// For that, three ports must each lack one of the isolation bits, as in rdma-core's rdma_topo.
// Linux forms IOMMU groups by those bits at boot, so only a kernel argument may clear them.

// DirectPath is a Data Direct function and the GPU on its switch.
type DirectPath struct {
	Function, GPU hostscan.Device
	Ports         []OpenPort
}

// OpenPort is a port with the isolation bit that it must lack.
type OpenPort struct {
	*hostscan.Device
	Off hostscan.ACSFlags
}

// DataDirectFunctions lists those of a Grace host. Beside other CPUs and GPUs, nothing is known of the ACS that
// they need.
func DataDirectFunctions(h *hostscan.Host) []hostscan.Device {
	if !slices.ContainsFunc(h.Devices, IsCoherentGPU) {
		return nil
	}
	return list.Filter(h.Devices, IsDataDirect)
}

// DirectPaths lists the path of each Data Direct function of the host that shares a switch with a GPU.
func DirectPaths(h *hostscan.Host) []DirectPath {
	var paths []DirectPath
	for _, function := range DataDirectFunctions(h) {
		for _, gpu := range Nearest(h, function.Address, h.OfKind(hostscan.KindGPU)) {
			if ports := openPorts(h, function.Address, gpu.Address); ports != nil {
				paths = append(paths, DirectPath{function, gpu, ports})
			}
		}
	}
	return paths
}

func openPorts(h *hostscan.Host, function, gpu hostscan.Address) []OpenPort {
	aboveFunction, aboveGPU := h.Bridges(function), h.Bridges(gpu)
	fork := len(list.CommonStart(aboveFunction, aboveGPU))
	if fork == 0 || fork == len(aboveFunction) || fork == len(aboveGPU) {
		return nil
	}
	toFunction, toGPU := aboveFunction[fork], aboveGPU[fork]
	if toGPU.Port != hostscan.DownstreamPort {
		return nil
	}
	ports := []OpenPort{{toFunction, hostscan.ACSRequestRedirect}, {toGPU, hostscan.ACSCompletionRedirect}}
	if root, found := list.Find(aboveGPU, func(d *hostscan.Device) bool { return d.Port == hostscan.RootPort }); found {
		ports = append(ports, OpenPort{root, hostscan.ACSSourceValidation})
	}
	return ports
}

// Within reports whether both ends are among devices.
func (p DirectPath) Within(devices []hostscan.Device) bool {
	addresses := Addresses(devices)
	return slices.Contains(addresses, p.Function.Address) && slices.Contains(addresses, p.GPU.Address)
}

// unmanagedBits gives, by port, the bits that stay as the boot left them. A path has
// none if it is not the guest's own and Linux takes it to be isolated.
func unmanagedBits(h *hostscan.Host, devices []hostscan.Device) map[hostscan.Address]hostscan.ACSFlags {
	unmanaged := map[hostscan.Address]hostscan.ACSFlags{}
	for _, path := range DirectPaths(h) {
		if path.Within(devices) || SameGroup(path.Function, path.GPU) {
			for _, port := range path.Ports {
				unmanaged[port.Address] |= port.Off
			}
		}
	}
	return unmanaged
}
