package hostcheck

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// links looks at each GPU's and NIC's link, and at the switches' links above.
func (c *checker) links() finding.List {
	var addresses []hostscan.Address
	for _, device := range slices.Concat(c.gpus, c.nics) {
		card := topo.Card(c.host, &device)
		for _, d := range append(c.host.Switches(card.Address), card) {
			addresses = append(addresses, d.Address)
		}
	}
	about := func(d *hostscan.Device) finding.Subject {
		if d.Kind() == hostscan.KindBridge {
			return finding.About("switch %s", d.Address)
		}
		return c.name.About(d.Address)
	}
	return finding.Each(finding.LinkTrained, list.Map(list.Distinct(addresses), c.host.Device), about, c.link)
}

// link holds the link above d against the lesser of its two ends.
func (c *checker) link(d *hostscan.Device) finding.Outcome {
	// An idle GPU lowers its speed, and an AMD one that of the switch built into it.
	idles := d.Kind() == hostscan.KindGPU || d.ID.Vendor == hostscan.VendorAMD
	switch want := nccl.Uplink(c.host, d); {
	case d.MaxLink == hostscan.Link{} || d.Link == hostscan.Link{}:
		return finding.Skip.AsThe("link", "lacks its present or its highest speed in the scan")
	case d.Link.Width < want.Width || d.Link.Speed < want.Speed && !idles:
		return finding.Warn.As("its link trained at %s, though both ends allow %s", d.Link, want).
			Expecting("%s", want).Advise("reseat the card and its riser, and see the slot's settings in the firmware")
	case d.Link.Speed < want.Speed:
		return finding.Skip.AsThe("link", "is at full width, but a GPU's speed can be judged only under load")
	}
	return finding.Pass.AsThe("link", "trained at %s", d.Link)
}

// NVIDIAGPUs returns the physical GPUs among devices that NVLink may join.
func NVIDIAGPUs(devices []hostscan.Device) []hostscan.Device {
	return list.Filter(topo.GPUs(devices), func(d hostscan.Device) bool {
		return d.ID.Vendor == hostscan.VendorNVIDIA && d.PF == nil
	})
}

const theNVSwitches = "the NVSwitches"

// fabric checks that the NVSwitches are in the one place where Fabric Manager can run them.
func (c *checker) fabric() finding.Outcome {
	fabric := topo.Addresses(c.host.OfKind(hostscan.KindFabric))
	left := list.Without(fabric, c.guest.Addresses())
	taken, all := len(NVIDIAGPUs(c.devices)), len(NVIDIAGPUs(c.host.Devices))
	switch {
	case len(fabric) == 0 || taken == 0:
		return finding.Outcome{}
	case len(left) == 0 && taken == all:
		return finding.Pass.As("all go to the guest, which must run Fabric Manager")
	case len(left) < len(fabric) && taken < all:
		return finding.Fail.As("the guest takes switches that serve %d GPUs, and only %d of those GPUs", all, taken).
			Fix(finding.Regenerate.When("to leave the switches on the host"))
	case len(left) < len(fabric):
		return finding.Fail.As("the guest has some of them, but lacks %s", c.name.List(left)).
			Fix(finding.RegenerateWith("fabric"))
	case taken == all && c.guest.Record == nil:
		const condition = "unless they stay on the host on purpose, which generate's --exclude fabric records"
		return finding.Fail.As("the guest has every GPU and none of %s, so CUDA fails with error 802 unless "+
			"the host runs the fabric", c.name.List(left)).Fix(finding.RegenerateWith("fabric").When(condition))
	}
	return finding.Warn.As("they stay on the host, and the guest has %d of %d GPUs", taken, all).
		Advise("run Fabric Manager on the host in shared NVSwitch mode (FABRIC_MODE=1), and after each boot of the " +
			"host, once it is up, activate the partition of exactly these GPUs before the guest starts; or do " +
			"without NVLink, by loading the guest's driver with NVreg_NvLinkDisable=1; with neither, CUDA fails " +
			"with error 802")
}

// peerToPeer covers NVIDIA's driver, which trusts no emulated switch. Grace GPUs have NVLink without a switch on PCI.
func (c *checker) peerToPeer() finding.List {
	gpus := NVIDIAGPUs(c.devices)
	if len(gpus) < 2 || len(c.host.OfKind(hostscan.KindFabric)) > 0 || allCoherent(gpus) {
		return nil
	}
	o := finding.Pass.As("each is in a GPUDirect clique, which allows peer-to-peer DMA")
	if !list.All(gpus, func(d hostscan.Device) bool { return c.guest.Device(d.Address).Clique }) {
		o = finding.Warn.As("they may lack peer-to-peer DMA: the host shows no NVSwitch, " +
			"and the domain sets no clique").
			Advise("unless NVLink joins them directly, peer-to-peer needs 'vmtopo generate --gpudirect-clique'; " +
				"'nvidia-smi topo -p2p r' in the guest tells")
	}
	return finding.GPUP2P.Of(termtext.Count(len(gpus), "GPU"), o)
}
