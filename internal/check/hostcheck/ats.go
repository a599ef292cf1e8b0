package hostcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ATS looks at each NIC. Linux may leave ATS off until vfio attaches the
// device, so only under a running guest must it be on.
func ATS(h *hostscan.Host, g *guest.Layout, running bool) finding.List {
	return newChecker(h, g, Stack{}).ats(running)
}

func (c *checker) ats(running bool) finding.List {
	check := finding.Check{ID: finding.HostATS}
	if running {
		check.Expected = "ATS enabled"
	}
	near := topo.Addresses(topo.DirectNICs(c.host, c.devices))
	for _, nic := range c.nics {
		var o finding.Outcome
		switch {
		case c.guest.Isolated():
			o = finding.Pass.AsIt("needs no ATS, since an isolated guest's traffic goes through the IOMMU").
				Expecting("no need of ATS, since the guest is isolated")
		case slices.Contains(near, nic.Address):
			o = c.nicATS(nic, finding.Fail, running)
		case allCoherent(c.gpus):
			o = finding.Pass.AsIt("needs no ATS, since it reaches a Grace GPU's memory through the CPU " +
				"or by Data Direct")
		default: // its traffic crosses the CPU in any case
			o = c.nicATS(nic, finding.Warn, running)
		}
		check.Record(c.name.About(nic.Address), o)
	}
	return check.Findings()
}

// nicATS gives the status bad to a NIC that cannot use ATS.
func (c *checker) nicATS(nic hostscan.Device, bad finding.Status, running bool) finding.Outcome {
	card := topo.Card(c.host, &nic)
	reason, unread := topo.ConfigUnread(c.host, &nic)
	if !unread {
		reason, unread = topo.ConfigUnread(c.host, card)
	}
	deviceIOTLB, off := c.host.GroupOf(nic).DeviceIOTLB, bad.AsIt("has the ATS capability, but ATS is off")
	switch {
	case deviceIOTLB != nil && !*deviceIOTLB:
		return bad.As("its IOMMU supports no device IOTLB, so the kernel will not enable ATS").
			Expecting("an IOMMU with a device IOTLB").
			Advise("enable ATS for VT-d in the server's firmware, and reboot; " +
				"to do without ATS, generate with --isolate")
	case unread:
		return notShown("the ATS capability", reason)
	case card.Config.ATS == nil && nic.PF != nil:
		return bad.As("its parent %s shows no ATS capability", c.name.Full(card.Address)).Fix(exposeATS(*card))
	case nic.Config.ATS == nil:
		return bad.AsIt("shows no ATS capability").Fix(exposeATS(*card))
	case nic.PF != nil && !card.Config.ATS.Enabled:
		return bad.As("ATS is off on its parent %s", c.name.Full(card.Address)).
			Expecting("ATS enabled on its parent, which a virtual function needs first").
			Advise("remove pci=noats; some kernels leave ATS off for the host's own devices under iommu=pt, " +
				"so try without that")
	case nic.Config.ATS.Enabled:
		return finding.Pass.AsIt("has ATS enabled")
	case running && nic.SMMU != "":
		return off.Advise("the SMMU's driver turns it on: remove pci=noats, " +
			"and enable ATS for its root port in the server's firmware")
	case running:
		return off.Advise("the host's IOMMU driver turns it on: remove pci=noats, " +
			"and enable ATS in the server's firmware (VT-d device IOTLB, or AMD IOMMU)")
	case deviceIOTLB == nil && mayBeIntel(c.host):
		return finding.Skip.AsIt("has the ATS capability, but the scan does not show whether its IOMMU supports ATS")
	}
	// The firmware's tables have a say too, and they are not read.
	return finding.Pass.AsIt("has the ATS capability; validate checks that the kernel has enabled it")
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
