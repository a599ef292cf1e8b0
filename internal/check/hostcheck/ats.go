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
	c := newChecker(h, g, Stack{})
	near := topo.Addresses(topo.DirectNICs(c.host, c.devices))
	return c.name.Each(finding.HostATS, c.nics, func(nic hostscan.Device) finding.Outcome {
		switch {
		case c.guest.Isolated():
			return finding.Pass.AsIt("needs no ATS, since the guest is isolated")
		case slices.Contains(near, nic.Address):
			return c.nicATS(nic, finding.Fail, running)
		case allCoherent(c.gpus):
			return finding.Pass.AsIt("needs no ATS, since it reaches Grace GPUs through the CPU or by Data Direct")
		}
		return c.nicATS(nic, finding.Warn, running) // its traffic crosses the CPU in any case
	})
}

// nicATS gives the status bad to a NIC that cannot use ATS.
func (c *checker) nicATS(nic hostscan.Device, bad finding.Status, running bool) finding.Outcome {
	card := topo.Card(c.host, &nic)
	reason, unread := topo.ConfigUnread(c.host, &nic)
	if !unread {
		reason, unread = topo.ConfigUnread(c.host, card)
	}
	deviceIOTLB := c.host.GroupOf(nic).DeviceIOTLB
	switch {
	case deviceIOTLB != nil && !*deviceIOTLB:
		return bad.As("its IOMMU supports no device IOTLB, so the kernel will not enable ATS").
			Advise("enable ATS for VT-d in the server's firmware, and reboot; or generate with --isolate")
	case unread:
		return notShown("the ATS capability (%s)", reason)
	case card.Config.ATS == nil && nic.PF != nil:
		return bad.As("its parent %s shows no ATS capability", c.name.Full(card.Address)).Fix(exposeATS(*card))
	case nic.Config.ATS == nil:
		return bad.AsIt("shows no ATS capability").Fix(exposeATS(*card))
	case nic.PF != nil && !card.Config.ATS.Enabled:
		return bad.As("ATS is off on its parent %s", c.name.Full(card.Address)).
			Advise("remove pci=noats; try without iommu=pt too, under which some kernels leave ATS off")
	case nic.Config.ATS.Enabled:
		return finding.Pass.AsIt("has ATS enabled")
	case running:
		return bad.AsIt("has the ATS capability, but ATS is off").
			Advise("remove pci=noats, and enable ATS for the IOMMU and the root port in the server's firmware")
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
