package hostcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ACS looks at each port between a NIC and its GPUs. remedy says how to set the bits.
func ACS(h *hostscan.Host, devices []hostscan.Device, remedy string) finding.List {
	check := finding.Check{ID: finding.HostACS, Noun: "port", Expected: "translated requests go straight to the GPU"}
	name := topo.NamesOf(h)
	for _, port := range topo.DirectPorts(h, devices) {
		subject := fmt.Sprintf("port %s, above %s", port.Address, name.Full(port.NIC))
		if reason, unread := topo.ConfigUnread(h, port.Device); unread {
			check.Skip(subject, reason)
			continue
		}
		acs := port.Config.ACS
		if acs == nil {
			check.Pass(subject, "no ACS, so nothing is redirected")
			continue
		}
		want, has := topo.TargetACS(*acs), fmt.Sprintf("ACS control %#02x (%s)", uint16(acs.Enabled), acs.Enabled)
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

// ATS looks at each NIC. Linux may leave ATS off until vfio attaches the
// device, so only under a running guest must it be on.
func ATS(h *hostscan.Host, devices []hostscan.Device, running bool) finding.List {
	check := finding.Check{ID: finding.HostATS, Noun: "NIC", Expected: "the ATS capability"}
	if running {
		check.Expected = "ATS enabled"
	}
	name, near := topo.NamesOf(h), topo.Addresses(topo.DirectNICs(h, devices))
	for _, nic := range topo.NICs(devices) {
		subject, status := name.Full(nic.Address), finding.Fail
		if !slices.Contains(near, nic.Address) {
			status = finding.Warn // its traffic crosses the CPU in any case
		}
		card := topo.Card(h, &nic)
		reason, unread := topo.ConfigUnread(h, &nic)
		if !unread {
			reason, unread = topo.ConfigUnread(h, card)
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
