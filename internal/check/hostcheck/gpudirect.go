package hostcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ACS looks at each port above a passed device.
// No remedy is a setpci line: only prepare knows of other guests that share a port.
func ACS(h *hostscan.Host, g *guest.Layout) finding.List {
	check := finding.Check{ID: finding.HostACS, Noun: "port", Expected: "isolation, and Direct Translated from each NIC to its GPUs"}
	if g.Isolated() {
		check.Expected = "isolation, without Direct Translated"
	}
	name, devices := topo.NamesOf(h), g.HostDevices(h)
	for _, port := range topo.Ports(h, devices, g.Isolated()) {
		subject := fmt.Sprintf("port %s, above %s", port.Address, name.Full(port.Serves))
		if reason, unread := port.Unread(h); unread {
			check.Skip(subject, notShown("the ACS settings", reason))
			continue
		}
		exposed := func() string { return name.List(topo.Addresses(port.Exposed(h, devices))) }
		acs := port.Config.ACS
		if acs == nil {
			if len(port.Leaks(h, devices)) > 0 {
				check.Fail(subject, "", "the port has no ACS, so the guest can reach "+exposed(),
					finding.Advise("none in software: move the cards to separate switches, or pass those devices too"))
			} else {
				check.Pass(subject, "it lacks ACS, and so redirects nothing")
			}
			continue
		}
		want, has := port.Target(*acs), "it has "+describeACS(acs.Enabled)
		switch {
		case port.Direct && acs.Enabled&hostscan.ACSTranslationBlocking != 0:
			check.Fail(subject, "Translation Blocking off", has+", which blocks the NIC's direct traffic to its GPU",
				finding.Advise("the kernel blocks translated requests under pci=noats and on external ports; remove that argument and reboot"))
		case acs.Enabled != want:
			if want&^acs.Enabled&topo.IsolatingACS != 0 {
				has += ", which lets requests bypass the IOMMU"
			}
			if port.Stray {
				has += "; Direct Translated exposes " + exposed() + " to the guest"
			}
			remedy := finding.ByPrepare
			if port.Direct && want&hostscan.ACSDirectTranslated != 0 && exposed() != "" {
				remedy = remedy.Because("Direct Translated here exposes ")
				remedy.Lead.Devices = exposed()
				remedy.Lead.End = " to the guest: if you trust it with them, give prepare --allow-shared-switch; " +
					"if not, first generate the domain with --isolate"
			}
			check.Fail(subject, describeACS(want), fmt.Sprintf("%s; it should be %#02x", has, uint16(want)), remedy)
		case port.Direct && acs.Supported&hostscan.ACSDirectTranslated == 0:
			check.Warn(subject, "", "the port has no Direct Translated",
				finding.Advise("none in software: this NIC's traffic to its GPU goes through the CPU"))
		case port.ExposesNeedlessly(h, devices):
			check.Warn(subject, "",
				"Direct Translated, which only another guest's NIC can need here, exposes "+exposed()+" to this guest",
				finding.ByPrepare.After("if you do not trust the guest with them, generate the domain with --isolate"))
		default:
			check.Pass(subject, fmt.Sprintf("it has ACS control %#02x, as this guest needs", uint16(acs.Enabled)))
		}
	}
	return check.Findings()
}

func describeACS(control hostscan.ACSFlags) string {
	return fmt.Sprintf("ACS control %#02x (%s)", uint16(control), control)
}

// ATS looks at each NIC. Linux may leave ATS off until vfio attaches the
// device, so only under a running guest must it be on.
func ATS(h *hostscan.Host, g *guest.Layout, running bool) finding.List {
	check := finding.Check{ID: finding.HostATS, Noun: "NIC", Expected: "the ATS capability"}
	if running {
		check.Expected = "ATS enabled"
	}
	if g.Isolated() {
		check.Expected = "no need of ATS, since the guest is isolated"
	}
	devices := g.HostDevices(h)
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
		deviceIOTLB := h.GroupOf(nic).DeviceIOTLB
		switch {
		case g.Isolated():
			check.Pass(subject, "it needs no ATS, since an isolated guest's traffic goes through the IOMMU")
		case allCoherent(topo.GPUs(devices)) && status == finding.Warn:
			check.Pass(subject, "it needs no ATS, since it reaches a Grace GPU's memory through the CPU or by Data Direct")
		case deviceIOTLB != nil && !*deviceIOTLB:
			check.Add(status, subject, "an IOMMU with a device IOTLB",
				"its IOMMU supports no device IOTLB, so the kernel will not enable ATS",
				finding.Advise("enable ATS for VT-d in the server's firmware, and reboot; to do without ATS, generate with --isolate"))
		case unread:
			check.Skip(subject, notShown("the ATS capability", reason))
		case card.Config.ATS == nil && nic.PF != nil:
			check.Add(status, subject, "", "its parent "+name.Full(card.Address)+" shows no ATS capability", exposeATS(*card))
		case nic.Config.ATS == nil:
			check.Add(status, subject, "", "it shows no ATS capability", exposeATS(*card))
		case nic.PF != nil && !card.Config.ATS.Enabled:
			check.Add(status, subject, "ATS enabled on its parent, which a virtual function needs first",
				"ATS is off on its parent "+name.Full(card.Address),
				finding.Advise("remove pci=noats; some kernels leave ATS off for the host's own devices under iommu=pt, so try without that"))
		case nic.Config.ATS.Enabled:
			check.Pass(subject, "it has ATS enabled")
		case running && nic.SMMU != "":
			check.Add(status, subject, "", "it has the ATS capability, but ATS is off",
				finding.Advise("the SMMU's driver turns it on: remove pci=noats, and enable ATS for its root port in the server's firmware"))
		case running:
			check.Add(status, subject, "", "it has the ATS capability, but ATS is off",
				finding.Advise("the host's IOMMU driver turns it on: remove pci=noats, and enable ATS in the server's firmware (VT-d device IOTLB, or AMD IOMMU)"))
		case deviceIOTLB == nil && mayBeIntel(h):
			check.Skip(subject, "it has the ATS capability, but the scan does not show whether its IOMMU supports ATS")
		default: // the firmware's tables have a say too, and they are not read
			check.Pass(subject, "it has the ATS capability; validate checks that the kernel has enabled it")
		}
	}
	return check.Findings()
}

// mayBeIntel includes an x86 host whose vendor is not known.
func mayBeIntel(h *hostscan.Host) bool {
	return h.Processor.Vendor == "GenuineIntel" || h.Processor.Vendor == "" && h.Arch != "aarch64"
}

func exposeATS(nic hostscan.Device) finding.Remedy {
	if nic.ID.Vendor != hostscan.VendorMellanox {
		return finding.Advise("turn ATS on in the card's firmware, if it has it, and reboot the host")
	}
	return finding.RunOn("turn ATS on in the card's firmware, and then reboot the host",
		"mlxconfig -d ", nic.Address.String(), " set ATS_ENABLED=true")
}
