// Package gpudirect knows what the host must do for a guest's NIC to reach its
// GPU without a detour through the CPU.
//
// Under an IOMMU, ACS makes each switch port send requests up to the CPU to be
// translated. A NIC with ATS asks for the translation beforehand and marks its
// requests as translated, and a port with Direct Translated lets those through
// to their peer. libvirt has a setting for neither.
package gpudirect

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/finding"
	"github.com/vmtopo/vmtopo/internal/label"
	"github.com/vmtopo/vmtopo/internal/selection"
)

// WantedACS is 0x5d: what Linux sets for isolation, and Direct Translated.
const WantedACS = hostscan.ACSSourceValidation | hostscan.ACSRequestRedirect | hostscan.ACSCompletionRedirect |
	hostscan.ACSUpstreamForwarding | hostscan.ACSDirectTranslated

// Port is a port that a NIC's requests enter on their way to one of its GPUs.
type Port struct {
	*hostscan.Device
	NIC hostscan.Address
}

// Ports returns, in address order, the ports from each NIC up to where its path
// turns down to a GPU that it is nearest to. The GPU's own ports and everything
// above the turn need nothing. A path between root buses has no such port.
func Ports(h *hostscan.Host, devices []hostscan.Device) []Port {
	var ports []Port
	nics := selection.NICs(devices)
	for _, gpu := range selection.GPUs(devices) {
		for _, nic := range selection.Nearest(h, gpu.Address, nics) {
			if selection.Rank(h.Path(gpu.Address, nic.Address)) > selection.Rank(hostscan.PHB) {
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

// NICs returns the NICs that can reach a GPU of theirs below one root bus, and so gain from ATS.
func NICs(h *hostscan.Host, devices []hostscan.Device) []hostscan.Device {
	gpus := selection.GPUs(devices)
	return slices.DeleteFunc(selection.NICs(devices), func(nic hostscan.Device) bool {
		return !slices.ContainsFunc(gpus, func(gpu hostscan.Device) bool {
			return selection.Rank(h.Path(gpu.Address, nic.Address)) <= selection.Rank(hostscan.PHB)
		})
	})
}

// Target returns the ACS control value that a port should have. It only ever adds bits.
func Target(acs hostscan.ACS) hostscan.ACSFlags { return acs.Enabled | WantedACS&acs.Supported }

// Unread says why a device's configuration space is not known.
func Unread(h *hostscan.Host, d *hostscan.Device) (reason string, unread bool) {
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

// CheckACS looks at each of Ports. remedy says how to set the bits.
func CheckACS(h *hostscan.Host, devices []hostscan.Device, remedy string) finding.List {
	check := finding.Check{ID: "host.acs", Noun: "port", Expected: "translated requests go straight to the GPU"}
	name := label.Of(h)
	for _, port := range Ports(h, devices) {
		subject := fmt.Sprintf("port %s, above %s", port.Address, name.Full(port.NIC))
		if reason, unread := Unread(h, port.Device); unread {
			check.Skip(subject, reason)
			continue
		}
		acs := port.Config.ACS
		if acs == nil {
			check.Pass(subject, "no ACS, so nothing is redirected")
			continue
		}
		want, has := Target(*acs), fmt.Sprintf("ACS control %#02x (%s)", uint16(acs.Enabled), acs.Enabled)
		switch {
		case acs.Enabled&hostscan.ACSTranslationBlocking != 0:
			check.Fail(subject, "Translation Blocking off", has, "the kernel blocks translated requests under pci=noats and on external ports; remove that argument and reboot")
		case acs.Supported&hostscan.ACSDirectTranslated == 0:
			check.Warn(subject, "", "the port has no Direct Translated", "none in software: this NIC's traffic to its GPU goes through the CPU")
		case acs.Enabled != want:
			check.Fail(subject, fmt.Sprintf("ACS control %#02x (%s)", uint16(want), want), has,
				fmt.Sprintf("%s; by hand, until the next boot: setpci -s %s ECAP_ACS+0x6.w=%#04x", remedy, port.Address, uint16(want)))
		default:
			check.Pass(subject, has)
		}
	}
	return check.Findings()
}

// CheckATS looks at each NIC. Linux may leave ATS off until vfio attaches the
// device, so only under a running guest must it be on.
func CheckATS(h *hostscan.Host, devices []hostscan.Device, running bool) finding.List {
	check := finding.Check{ID: "host.ats", Noun: "NIC", Expected: "the ATS capability"}
	if running {
		check.Expected = "ATS enabled"
	}
	name, near := label.Of(h), selection.Addresses(NICs(h, devices))
	for _, nic := range selection.NICs(devices) {
		subject, status := name.Full(nic.Address), finding.Fail
		if !slices.Contains(near, nic.Address) {
			status = finding.Warn // its traffic crosses the CPU in any case
		}
		card := selection.Card(h, &nic)
		reason, unread := Unread(h, &nic)
		if !unread {
			reason, unread = Unread(h, card)
		}
		switch {
		case unread:
			check.Skip(subject, reason)
		case card.Config.ATS == nil && nic.PF != nil:
			check.Add(status, subject, "", "its parent "+name.Full(card.Address)+" shows no ATS capability", exposeATS(*card))
		case nic.Config.ATS == nil:
			check.Add(status, subject, "", "it shows no ATS capability", exposeATS(*card))
		case nic.PF != nil && !card.Config.ATS.Enabled:
			check.Add(status, subject, "ATS enabled on its parent, which a virtual function needs first", "it is off on "+name.Full(card.Address),
				"remove pci=noats; some kernels leave ATS off for the host's own devices under iommu=pt, so try without that")
		case nic.Config.ATS.Enabled:
			check.Pass(subject, "ATS is enabled")
		case running:
			check.Add(status, subject, "", "ATS is there, but off",
				"the host's IOMMU driver turns it on: remove pci=noats, and enable ATS in the server's firmware (VT-d device IOTLB, or AMD IOMMU)")
		default:
			check.Pass(subject, "ATS is there; the kernel enables it for the guest")
		}
	}
	return check.Findings()
}

func exposeATS(nic hostscan.Device) string {
	if nic.ID.Vendor != hostscan.VendorMellanox {
		return "turn ATS on in the card's firmware, if it has it, and reboot the host"
	}
	return fmt.Sprintf("run 'mlxconfig -d %s set ATS_ENABLED=true', then reboot the host", nic.Address)
}
