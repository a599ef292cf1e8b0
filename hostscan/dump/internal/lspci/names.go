package lspci

import (
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

const (
	vendorAmazon   = 0x1d0f
	vendorBroadcom = 0x14e4
	vendorLSI      = 0x1000
	vendorPensando = 0x1dd8
	vendorQEMU     = 0x1b36
	vendorTI       = 0x104c

	classPCIBridge hostscan.Class = 0x0604
)

// classes holds lspci's names for the classes that servers have, in lower case.
var classes = map[string]hostscan.Class{
	"scsi storage controller": 0x0100, "ide interface": 0x0101, "raid bus controller": 0x0104,
	"sata controller": 0x0106, "serial attached scsi controller": 0x0107,
	"non-volatile memory controller": 0x0108, "mass storage controller": 0x0180,
	"ethernet controller": 0x0200, "infiniband controller": 0x0207,
	"fabric controller": 0x0208, "network controller": 0x0280,
	"vga compatible controller": 0x0300, "3d controller": 0x0302, "display controller": 0x0380,
	"multimedia video controller": 0x0400, "multimedia audio controller": 0x0401,
	"audio device": 0x0403, "multimedia controller": 0x0480,
	"ram memory": 0x0500, "cxl": 0x0502, "memory controller": 0x0580,
	"host bridge": 0x0600, "isa bridge": 0x0601, "pci bridge": classPCIBridge,
	"semi-transparent pci-to-pci bridge": 0x0609, "bridge": 0x0680,
	"serial controller": 0x0700, "communication controller": 0x0780,
	"pic": 0x0800, "dma controller": 0x0801, "sd host controller": 0x0805, "iommu": 0x0806,
	"system peripheral": 0x0880, "co-processor": 0x0b40,
	"usb controller": 0x0c03, "fibre channel": 0x0c04, "smbus": 0x0c05, "infiniband": 0x0c06,
	"ipmi interface": 0x0c07, "ipmi smic interface": 0x0c07, "serial bus controller": 0x0c80,
	"encryption controller": 0x1080, "performance counters": 0x1101, "signal processing controller": 0x1180,
	"processing accelerators": 0x1200, "non-essential instrumentation": 0x1300,
}

// vendors holds the makers whose id changes how a device is treated, and those
// of common switches, under their present and former names. The first match counts.
var vendors = []struct {
	name string
	id   uint16
}{
	{"NVIDIA Corporation", hostscan.VendorNVIDIA},
	{"Mellanox Technologies", hostscan.VendorMellanox},
	{"Advanced Micro Devices, Inc. [AMD/ATI]", hostscan.VendorAMD},
	{"Advanced Micro Devices, Inc. [AMD]", 0x1022},
	{"AMD Pensando Systems", vendorPensando},
	{"Pensando Systems", vendorPensando},
	{"Amazon.com, Inc.", vendorAmazon},
	{"Broadcom / LSI", vendorLSI},
	{"LSI Logic / Symbios Logic", vendorLSI},
	{"Broadcom Inc. and subsidiaries", vendorBroadcom},
	{"Broadcom Limited", vendorBroadcom},
	{"Broadcom Corporation", vendorBroadcom},
	{"Intel Corporation", 0x8086},
	{"PLX Technology, Inc.", 0x10b5},
	{"PMC-Sierra Inc.", 0x11f8},
	{"Texas Instruments", vendorTI},
	{"Red Hat, Inc. QEMU", vendorQEMU},
}

// products holds the devices whose id changes how they are treated, by vendor and a part of their name.
var products = map[uint16]map[string]uint16{
	hostscan.VendorMellanox: {
		"MT2910 Family [ConnectX-7]": 0x1021, "MT28908 Family [ConnectX-6]": 0x101b,
		"MT2892 Family [ConnectX-6 Dx]": 0x101d, "Data Direct": 0x2100,
	},
	hostscan.VendorNVIDIA: {
		"[GH200 120GB / 480GB]": 0x2342, "[GH200 144G HBM3e]": 0x2348,
		"[B200]": 0x2901, "[HGX GB200]": 0x2941, "[GB300]": 0x31c2,
	},
	hostscan.VendorAMD: {"Rage 3 [Rage XL": 0x4752, "Radeon 7000": 0x5159, "ES1000": 0x515e},
	vendorBroadcom: {
		"BCM57508 NetXtreme-E 10Gb": 0x1750, "BCM57504 NetXtreme-E 10Gb": 0x1751,
		"BCM57502 NetXtreme-E 10Gb": 0x1752, "BCM57608 ": 0x1760,
		"BCM5750X NetXtreme-E Ethernet Virtual": 0x1806, "BCM5750X NetXtreme-E RDMA Virtual": 0x1807,
	},
	vendorAmazon: {"Elastic Fabric Adapter": 0xefa0},
	vendorLSI:    {"PEX880xx": 0xc010, "PEX890xx": 0xc030},
	vendorTI:     {"XIO3130 PCI Express Switch (Upstream)": 0x8232, "XIO3130 PCI Express Switch (Downstream)": 0x8233},
	vendorQEMU:   {"PCIe Root port": 0x000c},
}

var (
	classNumber  = lazy.Regexp(`(?:^|^Class |\[)([0-9a-f]{4})\]?$`)
	revision     = lazy.Regexp(` \((rev|prog-if) [0-9a-f]{2}.*`)
	idNumbers    = lazy.Regexp(`(?:^|^Device | \[)([0-9a-f]{4}):([0-9a-f]{4})\]?$`)
	deviceNumber = lazy.Regexp(`(?:^| )Device ([0-9a-f]{4})$`)
)

// hex converts digits that a pattern has already matched.
func hex(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 16, 64)
	return n
}

type identity struct {
	id      hostscan.ID // either half may be unknown
	name    string      // without a known vendor's
	numeric bool        // the device id was printed, not looked up
}

func identify(description string) identity {
	it := identity{name: revision().ReplaceAllString(description, "")}
	if m := idNumbers().FindStringSubmatch(it.name); m != nil {
		id := hostscan.ID{Vendor: uint16(hex(m[1])), Device: uint16(hex(m[2]))}
		it = identity{id: id, name: strings.TrimSuffix(it.name, m[0]), numeric: true}
	}
	for _, v := range vendors {
		if rest, ok := strings.CutPrefix(it.name, v.name+" "); ok {
			it.name = rest
			if !it.numeric {
				it.id.Vendor = v.id
			}
			break
		}
	}
	if m := deviceNumber().FindStringSubmatch(it.name); m != nil && it.id.Vendor != 0 {
		return identity{id: hostscan.ID{Vendor: it.id.Vendor, Device: uint16(hex(m[1]))}, numeric: true}
	}
	if it.name == "Device" {
		it.name = ""
	}
	for part, device := range products[it.id.Vendor] {
		if !it.numeric && strings.Contains(it.name, part) {
			it.id.Device = max(it.id.Device, device)
		}
	}
	return it
}
