package ncclxml

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

const (
	classEthernet   hostscan.Class = 0x0200
	class3D         hostscan.Class = 0x0302
	classHostBridge hostscan.Class = 0x0600
)

func (p *PCI) device(h *hostscan.Host) (d hostscan.Device, err error) {
	d.Address, err = hostscan.ParseAddress(p.BusID)
	if err != nil {
		return d, fmt.Errorf("the busid of a <pci>: %w", err)
	}
	hex := func(name, value string, bits int) uint64 {
		n, bad := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value)), "0x"), 16, bits)
		if bad != nil && value != "" {
			err = fmt.Errorf("device %s has the %s %.20q, which is not a %d-bit number in hex",
				d.Address, name, value, bits)
		}
		return n
	}
	d.Class = hostscan.Class(hex("class", p.Class, 24) >> 8)
	d.ID = hostscan.ID{Vendor: uint16(hex("vendor", p.Vendor, 16)), Device: uint16(hex("device", p.Device, 16))}
	d.Subsystem.Vendor = uint16(hex("subsystem_vendor", p.SubVendor, 16))
	d.Subsystem.Device = uint16(hex("subsystem_device", p.SubDevice, 16))
	d.MaxLink = hostscan.ParseLink(p.Speed, p.Width)
	if p.NIC != nil {
		p.NIC.addNets(&d)
	}
	p.inferIdentity(&d)
	switch {
	case d.Port != "":
	case d.Class == 0:
		h.AddGap(fmt.Sprintf("the NCCL topology gives %s no class, so it cannot tell GPUs from NICs", d.Address),
			hostscan.FactClasses, hostscan.FactIDs)
	case d.Class == classHostBridge && d.RDMA != nil:
		// NCCL zeroes the slot of a NIC's address, which on a flat guest gives the host bridge's.
		h.AddGap(fmt.Sprintf("NCCL filed %s under the host bridge %s, "+
			"so the addresses of such NICs are lost and they are left out", d.RDMA.Name, d.Address),
			hostscan.FactDevices)
	case d.ID.Device == 0:
		h.AddGap(fmt.Sprintf("the NCCL topology gives %s none", d.Address), hostscan.FactIDs)
	}
	return d, err
}

func (p *PCI) inferIdentity(d *hostscan.Device) {
	switch {
	case len(p.Children) > 0 || d.Kind() == hostscan.KindBridge:
		d.Port = hostscan.UpstreamPort
	case p.GPU != nil:
		vendor := uint16(hostscan.VendorNVIDIA)
		if p.GPU.GCN != "" {
			vendor = hostscan.VendorAMD
		}
		d.ID.Vendor, d.Class = cmp.Or(d.ID.Vendor, vendor), cmp.Or(d.Class, class3D)
	case p.NIC != nil && len(p.NIC.Nets) > 0 && d.Class == 0:
		d.Class = classEthernet
	}
}

// addNets keeps a card with two verbs devices as one function with two ports, as
// the file has it: the second function's address is not there.
func (card *nic) addNets(d *hostscan.Device) {
	var names []string
	for _, n := range card.Nets {
		switch {
		case strings.Contains(n.Name, "+") && len(names) > 0: // NCCL's fusion of the devices before it
		case n.Port == 0:
			d.Interfaces = append(d.Interfaces, n.Name)
		default:
			if d.RDMA == nil {
				d.RDMA = &hostscan.RDMA{Name: n.Name}
			}
			names = append(names, n.Name)
			port := hostscan.RDMAPort{Number: len(names), Gbps: float64(max(n.Mbps, 0)) / 1000}
			d.RDMA.Ports = append(d.RDMA.Ports, port)
		}
	}
	if len(names) > 1 {
		d.Name = strings.Join(names, "+")
	}
}
