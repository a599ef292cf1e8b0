package hostscan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
	"github.com/vmtopo/vmtopo/internal/base/pciid"
)

// armProcessor names an Arm processor, which has no name of its own, by the two numbers in its identification register.
func armProcessor(implementer, part string) Processor {
	vendors := map[string]string{"0x41": "ARM", "0x4e": "NVIDIA", "0xc0": "Ampere"}
	models := map[[2]string]string{
		{"0x41", "0xd0c"}: "Neoverse-N1", {"0x41", "0xd40"}: "Neoverse-V1",
		{"0x41", "0xd49"}: "Neoverse-N2", {"0x41", "0xd4f"}: "Neoverse-V2",
	}
	p := Processor{Vendor: cmp.Or(vendors[implementer], "implementer "+implementer)}
	if part != "" {
		p.Model = cmp.Or(models[[2]string{implementer, part}], p.Vendor+" part "+part)
	}
	return p
}

// inferArm serves a source that does not name the architecture. Only Grace CPUs have coherent GPUs, and Ampere
// makes only Arm CPUs.
func (h *Host) inferArm() {
	const ampere = 0x1def
	onlyOnArm := func(d Device) bool { return d.isCoherentGPU() || d.ID.Vendor == ampere }
	if h.Arch == "" && h.has(onlyOnArm) {
		h.Arch = "aarch64"
		h.Unknown = list.Filter(h.Unknown, func(g Gap) bool { return g.Fact != FactArch })
	}
}

func (h *Host) lacksSMMUs() bool {
	if h.Arch != "aarch64" || h.has(func(d Device) bool { return d.SMMU != "" }) {
		return false
	}
	inGroup := func(d Device) bool { return d.IOMMUGroup != nil }
	return h.lacks(FactIOMMUGroups) || h.has(inGroup)
}

// noteArmGaps records what any source, or an earlier release's saved scan, leaves out
// of an Arm host. A machine that has no use for these facts gets no gap.
func (h *Host) noteArmGaps() {
	const reason = "the source does not show it; run 'vmtopo scan' as root on the host"
	h.Unknown = slices.Clip(h.Unknown)
	if h.lacksSMMUs() {
		h.AddGap(reason, FactSMMUs)
	}
	if h.lacksMemoryNodes() {
		h.AddGap(reason, FactMemoryNodes)
	}
	if unpaired := h.unpairedDataDirect(); len(unpaired) > 0 {
		first := unpaired[0].Address.String()
		h.AddGap("the source shows no NIC whose vital product data matches that of "+first, FactDataDirect)
	}
}

func (d *Device) isDataDirect() bool { return pciid.IsDataDirect(d.ID.Vendor, d.ID.Device) }

func (d *Device) isConnectXPort() bool {
	return d.ID.Vendor == VendorMellanox && d.PF == nil && d.Kind() == KindNIC
}

// PairDataDirect is for the readers of other sources. On a Grace host, it sets [Device.DataDirectOf] to the first NIC
// of each Data Direct function's card. cards holds each function's V3 keyword of vital product data, which the
// functions of a card share.
func (h *Host) PairDataDirect(cards map[Address]string) {
	firstPort := map[string]*Address{}
	for _, d := range list.Filter(h.all(), (*Device).isConnectXPort) {
		card := cards[d.Address]
		if card != "" && (firstPort[card] == nil || d.Address.Compare(*firstPort[card]) < 0) {
			firstPort[card] = new(d.Address)
		}
	}
	for _, d := range h.unpairedDataDirect() {
		d.DataDirectOf = firstPort[cards[d.Address]]
	}
}

// dataDirect reads vital product data, which is slow, only on a Grace host that has a Data Direct function.
func (r sysfsReader) dataDirect() {
	if len(r.host.unpairedDataDirect()) == 0 {
		return
	}
	cards, unread := map[Address]string{}, ""
	for _, d := range r.host.all() {
		if !d.isDataDirect() && !d.isConnectXPort() {
			continue
		}
		file := pciDevices + "/" + d.Address.String() + "/vpd"
		data, ok := r.Head(file, maxVPD)
		if !ok && unread == "" {
			unread = file
		}
		cards[d.Address] = pciconfig.VPDKeyword([]byte(data), "V3")
	}
	r.host.PairDataDirect(cards)
	if unread != "" && len(r.host.unpairedDataDirect()) > 0 {
		r.host.AddGap("cannot read "+unread+", which only root may", FactDataDirect)
	}
}

func (h *Host) unpairedDataDirect() []*Device {
	if len(h.coherentGPUs()) == 0 {
		return nil
	}
	return list.Filter(h.all(), func(d *Device) bool { return d.isDataDirect() && d.DataDirectOf == nil })
}
