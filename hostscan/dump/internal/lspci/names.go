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

	classPCIBridge hostscan.Class = 0x0604
)

// classes holds lspci's names for the classes that servers have, in lower case.
var classes = map[string]hostscan.Class{
	"scsi storage controller": 0x0100, "ide interface": 0x0101, "raid bus controller": 0x0104,
	"sata controller":                 0x0106,
	"serial attached scsi controller": 0x0107, "non-volatile memory controller": 0x0108,
	"mass storage controller": 0x0180,
	"ethernet controller":     0x0200, "infiniband controller": 0x0207, "fabric controller": 0x0208,
	"network controller":        0x0280,
	"vga compatible controller": 0x0300, "3d controller": 0x0302, "display controller": 0x0380,
	"multimedia video controller": 0x0400, "multimedia audio controller": 0x0401, "audio device": 0x0403,
	"multimedia controller": 0x0480,
	"ram memory":            0x0500, "cxl": 0x0502, "memory controller": 0x0580,
	"host bridge": 0x0600, "isa bridge": 0x0601, "pci bridge": classPCIBridge,
	"semi-transparent pci-to-pci bridge": 0x0609, "bridge": 0x0680,
	"serial controller": 0x0700, "communication controller": 0x0780,
	"pic": 0x0800, "dma controller": 0x0801, "sd host controller": 0x0805, "iommu": 0x0806,
	"system peripheral": 0x0880,
	"co-processor":      0x0b40, "usb controller": 0x0c03, "fibre channel": 0x0c04, "smbus": 0x0c05,
	"infiniband":     0x0c06,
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
	{"Texas Instruments", 0x104c},
	{"Red Hat, Inc. QEMU", 0x1b36},
}

// products holds the devices whose id changes how they are treated, by a part of their name.
var products = []struct {
	vendor uint16
	part   string
	device uint16
}{
	{hostscan.VendorMellanox, "MT2910 Family [ConnectX-7]", 0x1021},
	{hostscan.VendorMellanox, "MT28908 Family [ConnectX-6]", 0x101b},
	{hostscan.VendorMellanox, "MT2892 Family [ConnectX-6 Dx]", 0x101d},
	{hostscan.VendorMellanox, "Data Direct", 0x2100},
	{hostscan.VendorNVIDIA, "[B200]", 0x2901},
	{hostscan.VendorNVIDIA, "[GH200 120GB / 480GB]", 0x2342},
	{hostscan.VendorNVIDIA, "[GH200 144G HBM3e]", 0x2348},
	{hostscan.VendorNVIDIA, "[HGX GB200]", 0x2941},
	{hostscan.VendorNVIDIA, "[GB300]", 0x31c2},
	{hostscan.VendorAMD, "Rage 3 [Rage XL", 0x4752},
	{hostscan.VendorAMD, "Radeon 7000", 0x5159},
	{hostscan.VendorAMD, "ES1000", 0x515e},
	{vendorAmazon, "Elastic Fabric Adapter", 0xefa0},
	{vendorBroadcom, "BCM57508 NetXtreme-E 10Gb", 0x1750},
	{vendorBroadcom, "BCM57504 NetXtreme-E 10Gb", 0x1751},
	{vendorBroadcom, "BCM57502 NetXtreme-E 10Gb", 0x1752},
	{vendorBroadcom, "BCM57608 ", 0x1760},
	{vendorBroadcom, "BCM5750X NetXtreme-E Ethernet Virtual", 0x1806},
	{vendorBroadcom, "BCM5750X NetXtreme-E RDMA Virtual", 0x1807},
	{vendorLSI, "PEX880xx", 0xc010},
	{vendorLSI, "PEX890xx", 0xc030},
	{0x104c, "XIO3130 PCI Express Switch (Upstream)", 0x8232},
	{0x104c, "XIO3130 PCI Express Switch (Downstream)", 0x8233},
	{0x1b36, "PCIe Root port", 0x000c},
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

func classOf(name string) (class hostscan.Class, known bool) {
	if m := classNumber().FindStringSubmatch(name); m != nil {
		return hostscan.Class(hex(m[1])), true
	}
	class, known = classes[strings.ToLower(name)]
	return class, known
}

// identity is what the description of a device or subsystem tells.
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
	for _, p := range products {
		if !it.numeric && p.vendor == it.id.Vendor && strings.Contains(it.name, p.part) {
			it.id.Device = p.device
		}
	}
	return it
}

// complete reports whether both halves of the id are known.
func (it identity) complete() bool { return it.numeric || it.id.Device != 0 }

const namesOnly = "without -nn lspci names some devices and gives no number; a half of an id that reads 0000 is unknown"
