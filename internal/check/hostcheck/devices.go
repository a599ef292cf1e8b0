package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c checker) present() finding.List {
	check := finding.Check{ID: finding.DevicePresent, Noun: "device", Expected: "on the host, and answering"}
	for _, a := range c.guest.Addresses() {
		displaced := layoutcheck.Displaced(c.host, c.guest, a)
		switch d, subject := c.host.Device(a), c.name.Full(a); {
		case displaced != "":
			check.Fail(subject, "", displaced, layoutcheck.FindDevice)
		case d.Config != nil && d.Config.Unresponsive:
			check.Fail(subject, "", "it does not answer: its configuration space reads as all ones",
				finding.Advise("it fell off the bus or did not come back from a reset; power-cycle the host"))
		default:
			check.Pass(subject, "it is on the host")
		}
	}
	return check.Findings()
}

// bars finds what the host found no address for. VFIO cannot map such a BAR, whatever the guest's window.
func (c checker) bars() finding.List {
	const remedy = "turn on Above 4G Decoding in the host's firmware, and enlarge its high MMIO range; or boot the host with pci=realloc"
	check := finding.Check{ID: finding.DeviceBARs, Noun: "device", Expected: "every memory BAR assigned on the host"}
	for _, d := range c.devices {
		i := slices.IndexFunc(d.BARs, func(bar hostscan.BAR) bool { return bar.Unassigned && !bar.IO })
		switch subject := c.name.Full(d.Address); {
		case d.BARs == nil:
			check.Skip(subject, c.why(hostscan.FactBARs, "the BARs"))
		case i >= 0:
			check.Fail(subject, "", fmt.Sprintf("the host found no room for BAR %d, of %s", d.BARs[i].Index, d.BARs[i].Size), finding.Advise(remedy))
		case topo.LacksLargeBAR(d):
			check.Fail(subject, "", "the BAR that maps its memory is missing, as when the host finds no room for it", finding.Advise(remedy))
		default:
			check.Pass(subject, "it has an address on the host for every memory BAR")
		}
	}
	return check.Findings()
}

func (c checker) inUse() finding.List {
	check := finding.Check{ID: finding.DeviceInUse, Noun: "device", Expected: "nothing on the host depends on it"}
	for _, d := range c.devices {
		switch subject, uses := c.name.Full(d.Address), topo.DescribeUses(c.host, d); {
		case uses != "" && c.guest.Forced(d.Address):
			check.Warn(subject, "", "the host depends on it: "+uses,
				finding.Advise("it is forced: the host loses this when the guest takes the device"))
		case uses != "":
			check.Fail(subject, "", "the host depends on it: "+uses,
				finding.Advise("move that elsewhere").Besides(fmt.Sprintf("generate with --exclude %s, or --force-device %[1]s", d.Address)))
		case c.lacks(hostscan.FactUses):
			check.Skip(subject, c.why(hostscan.FactUses, "which devices the host itself uses"))
		default:
			check.Pass(subject, "it is not in use by the host")
		}
	}
	return check.Findings()
}

func (c checker) holders() finding.List {
	check := finding.Check{ID: finding.DeviceHolder, Noun: "device", Expected: "no other domain has it or its IOMMU group"}
	conflicts := c.ledger().Conflicts(c.guest)
	for _, d := range c.devices {
		subject := c.name.Full(d.Address)
		if c.stack.Daemon == nil {
			check.Skip(subject, c.stack.unknown("which devices other domains have"))
			continue
		}
		free := true
		for _, conflict := range conflicts {
			switch other := conflict.With; {
			case slices.Contains(conflict.Running, d.Address):
				check.Fail(subject, "", "the running domain "+other.Name+" holds it", finding.Advise("shut that down, or choose other devices"))
			case slices.Contains(conflict.Later, d.Address):
				check.Warn(subject, "", "the domain "+other.Name+" is defined with it too", finding.Advise("only one of the two can run at a time"))
			default:
				continue
			}
			free = false
		}
		if free {
			check.Pass(subject, "it belongs to no other domain")
		}
	}
	return check.Findings()
}

func (c checker) resets() finding.List {
	check := finding.Check{ID: finding.DeviceReset, Noun: "device", Expected: "a way to reset it between guests"}
	for _, d := range c.devices {
		switch subject := c.name.Full(d.Address); {
		case d.ResetMethods == nil:
			check.Skip(subject, "the scan does not show reset methods")
		case len(d.ResetMethods) == 0:
			check.Warn(subject, "", "the kernel has no reset method for it",
				finding.Advise("stop and start the guest once before you rely on it: a second start may need a host reboot"))
		default:
			check.Pass(subject, "it can be reset by "+strings.Join(d.ResetMethods, " or "))
		}
	}
	return check.Findings()
}

func (c checker) virtualFunctions() finding.List {
	check := finding.Check{ID: finding.SRIOVParent, Noun: "device", Expected: "no virtual functions on a device that is passed whole"}
	passed := topo.Addresses(c.devices)
	for _, d := range c.devices {
		vfs := topo.VirtualFunctions(c.host, d)
		sure := false
		if len(vfs) > 0 {
			_, sure = topo.ParentsAmong(c.host, vfs[0], passed)
		}
		switch subject := c.name.Full(d.Address); {
		case len(vfs) > 0 && !sure:
			check.Warn(subject, "", "its card has virtual functions, and the source does not say of which port",
				finding.Advise("run this on the host itself, which knows their parent"))
		case len(vfs) > 0:
			check.Fail(subject, "", "it has "+termtext.Count(len(vfs), "virtual function")+", and so cannot be passed whole",
				finding.RunOn("pass one of those instead; or, if nothing uses them, remove them as root",
					"echo 0 > /sys/bus/pci/devices/", d.Address.String(), "/sriov_numvfs"))
		case c.lacks(hostscan.FactSRIOV):
			check.Skip(subject, c.why(hostscan.FactSRIOV, "virtual functions"))
		default:
			check.Pass(subject, "it is free of virtual functions")
		}
	}
	return check.Findings()
}

// guids covers InfiniBand virtual functions, which stay down until they are given one.
func (c checker) guids() finding.List {
	check := finding.Check{ID: finding.SRIOVGUID, Noun: "virtual function", Expected: "a GUID of its own"}
	for _, d := range topo.NICs(c.devices) {
		const infiniBand hostscan.Class = 0x0207
		if d.PF == nil || d.Class != infiniBand {
			continue
		}
		subject := c.name.Full(d.Address)
		if d.RDMA == nil || d.RDMA.GUID == "" {
			check.Skip(subject, "it shows its GUID only under the NIC's own driver")
			continue
		}
		shared := slices.ContainsFunc(c.host.Devices, func(other hostscan.Device) bool {
			return other.Address != d.Address && other.RDMA != nil && other.RDMA.GUID == d.RDMA.GUID
		})
		if strings.Trim(d.RDMA.GUID, "0:") == "" || shared {
			check.Fail(subject, "", "its GUID is "+d.RDMA.GUID+", which is zero or another function's too",
				finding.Advise("set one with 'ip link set PF vf N node_guid GUID port_guid GUID', rebind it, and turn on virtualization in the subnet manager"))
		} else {
			check.Pass(subject, "it has a GUID of its own")
		}
	}
	return check.Findings()
}
