package topo

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Under an IOMMU, ACS makes each switch port send requests up to the CPU to be
// translated. A NIC with ATS asks for the translation beforehand and marks its
// requests as translated, and a port with Direct Translated lets those through
// to their peer. libvirt has a setting for neither.

// WantedACS is 0x5d: what Linux sets for isolation, and Direct Translated.
const WantedACS = hostscan.ACSSourceValidation | hostscan.ACSRequestRedirect | hostscan.ACSCompletionRedirect |
	hostscan.ACSUpstreamForwarding | hostscan.ACSDirectTranslated

// Port is a port that a NIC's requests enter on their way to one of its GPUs.
type Port struct {
	*hostscan.Device
	NIC hostscan.Address
}

// DirectPorts returns, in address order, the ports from each NIC up to where its path
// turns down to a GPU that it is nearest to. The GPU's own ports and everything
// above the turn need nothing. A path between root buses has no such port.
func DirectPorts(h *hostscan.Host, devices []hostscan.Device) []Port {
	var ports []Port
	nics := NICs(devices)
	for _, gpu := range GPUs(devices) {
		for _, nic := range Nearest(h, gpu.Address, nics) {
			if Rank(h.Path(gpu.Address, nic.Address)) > Rank(hostscan.PHB) {
				continue
			}
			aboveGPU := h.Bridges(gpu.Address)
			for _, bridge := range h.Bridges(nic.Address) {
				isPort := bridge.Port == hostscan.DownstreamPort || bridge.Port == hostscan.RootPort
				listed := slices.ContainsFunc(ports, func(p Port) bool { return p.Device == bridge })
				if isPort && !listed && !slices.Contains(aboveGPU, bridge) {
					ports = append(ports, Port{bridge, nic.Address})
				}
			}
		}
	}
	slices.SortFunc(ports, func(a, b Port) int { return a.Address.Compare(b.Address) })
	return ports
}

// DirectNICs returns the NICs that can reach a GPU of theirs below one root bus, and so gain from ATS.
func DirectNICs(h *hostscan.Host, devices []hostscan.Device) []hostscan.Device {
	gpus := GPUs(devices)
	return slices.DeleteFunc(NICs(devices), func(nic hostscan.Device) bool {
		return !slices.ContainsFunc(gpus, func(gpu hostscan.Device) bool {
			return Rank(h.Path(gpu.Address, nic.Address)) <= Rank(hostscan.PHB)
		})
	})
}

// TargetACS returns the ACS control value that a port should have. It only ever adds bits.
func TargetACS(acs hostscan.ACS) hostscan.ACSFlags { return acs.Enabled | WantedACS&acs.Supported }

// ConfigUnread says why a device's configuration space is not known.
func ConfigUnread(h *hostscan.Host, d *hostscan.Device) (reason string, unread bool) {
	switch reason, lacks := h.Lacks(hostscan.FactConfig); {
	case d.Config != nil && d.Config.Unresponsive:
		return "the device does not answer", true
	case d.Config != nil:
		return "", false
	case lacks:
		return reason, true
	}
	return "the source does not hold its configuration space", true
}
