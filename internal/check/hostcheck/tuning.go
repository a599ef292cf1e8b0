package hostcheck

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

type expressCheck func(nic hostscan.Device, settings hostscan.Express) finding.Outcome

// withExpress gives judge a NIC's PCI Express settings. A virtual function follows its parent's.
func (c *checker) withExpress(judge expressCheck) func(hostscan.Device) finding.Outcome {
	return func(nic hostscan.Device) finding.Outcome {
		card := topo.Card(c.host, &nic)
		if reason, unread := topo.ConfigUnread(c.host, card); unread {
			return notShown("the PCI Express settings", reason)
		}
		if card.Config.Express == nil {
			return finding.Skip.AsIt("is not a PCI Express device")
		}
		return judge(nic, *card.Config.Express)
	}
}

// howToTune names setpci only for a virtual function's parent, which stays with the host and so is not
// prepare's to change. On a device that is bound to vfio-pci, what setpci writes is lost when it wakes.
func howToTune(nic hostscan.Device, valueAndMask string) finding.Remedy {
	if nic.PF == nil {
		return finding.ByPrepare
	}
	return finding.RunOn("set it on the parent, until the next boot",
		"setpci -s ", nic.PF.String(), " CAP_EXP+8.w="+valueAndMask)
}

func (c *checker) readRequest(nic hostscan.Device, e hostscan.Express) finding.Outcome {
	if e.MaxReadRequest >= topo.BestReadRequest {
		return finding.Pass.AsIt("has a MaxReadReq of %s", e.MaxReadRequest)
	}
	small := finding.Warn.AsIt("has a MaxReadReq of %s, less than the %s that it should have",
		e.MaxReadRequest, topo.BestReadRequest)
	if topo.LimitsReadRequests(c.host) {
		return small.Advise("the kernel argument pci=pcie_bus_perf relies on that limit; remove it and reboot")
	}
	return small.Fix(howToTune(nic, "5000:7000"))
}

func (c *checker) relaxedOrdering(nic hostscan.Device, e hostscan.Express) finding.Outcome {
	if e.RelaxedOrdering {
		return finding.Pass.AsIt("has relaxed ordering on")
	}
	off := finding.Warn.AsIt("has relaxed ordering off")
	if topo.ForbidsRelaxedOrdering(c.host, nic.Address) {
		return off.Advise("none: Linux turns it off because of a fault in this CPU's root ports")
	}
	return off.Fix(howToTune(nic, "0010:0010"))
}
