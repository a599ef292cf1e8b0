package hostscan

import (
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
	"github.com/vmtopo/vmtopo/internal/base/pciid"
)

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

// unpairedDataDirect lists the Data Direct functions whose NIC is not known. Only those of a Grace host count.
func (h *Host) unpairedDataDirect() []*Device {
	if len(h.coherentGPUs()) == 0 {
		return nil
	}
	return list.Filter(h.all(), func(d *Device) bool { return d.isDataDirect() && d.DataDirectOf == nil })
}
