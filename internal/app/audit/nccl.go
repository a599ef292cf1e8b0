package audit

import (
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ncclFindings looks at each GPU's path to the NIC that the host pairs it with.
func ncclFindings(c layoutcheck.Comparison, dom *libvirtxml.Domain) finding.List {
	hop := finding.Check{ID: finding.NCCLHop, Noun: "GPU", Expected: "no hop between emulated switches on the way to its NIC"}
	model := finding.Check{ID: finding.NCCLModel, Noun: "GPU", Expected: "NCCL rates the path to its NIC as on the host"}
	file, _ := domainxml.Carried(dom, nccl.DefaultTopologyPath)
	views, name, pairs := nccl.ViewsOf(c.Host, c.Guest, file), topo.NamesOf(c.Host), topo.Pairs(c.Host, c.HostDevices())
	for _, gpu := range topo.GPUs(c.HostDevices()) {
		nic, paired := pairs[gpu.Address]
		if !paired {
			continue
		}
		subject := name.Full(gpu.Address) + " and " + name.Full(nic)
		inGuest := [2]hostscan.Address{c.GuestOf(gpu.Address).Address, c.GuestOf(nic).Address}
		rating := views.Rate([2]hostscan.Address{gpu.Address, nic}, inGuest)
		const crossing = "the path crosses emulated switches, which NCCL rates at 3 GB/s"
		switch {
		case rating.Guest.Type != "PXB":
			hop.Pass(subject, "there is none")
		case rating.WithFile != nil:
			hop.Warn(subject, "", crossing+" unless it reads the domain's NCCL file", "see that the guest gets the file, or generate with --switches auto")
		default:
			hop.Fail(subject, "", crossing, layoutcheck.Regenerate)
		}
		observed, used := "by a model of NCCL: "+rating.String(), rating.InUse()
		switch {
		case topo.Rank(used.Type) > topo.Rank(rating.Host.Type),
			used.Bandwidth > 0 && used.Bandwidth < rating.Host.Bandwidth:
			model.Warn(subject, "", observed, layoutcheck.Regenerate)
		case used.Bandwidth == 0 || rating.Host.Bandwidth == 0:
			model.Skip(subject, observed)
		default:
			model.Pass(subject, observed)
		}
	}
	return append(hop.Findings(), model.Findings()...)
}

func nearestNICs(c layoutcheck.Comparison) finding.List {
	check := finding.Check{ID: finding.GPUNIC, Noun: "GPU", Expected: "one of its nearest NICs in the guest"}
	name, all, passed := topo.NamesOf(c.Host), c.Host.OfKind(hostscan.KindNIC), topo.Addresses(c.HostDevices())
	for _, gpu := range topo.GPUs(c.HostDevices()) {
		nearest := topo.Addresses(topo.Nearest(c.Host, gpu.Address, all))
		switch {
		case len(nearest) == 0:
		case slices.ContainsFunc(nearest, func(nic hostscan.Address) bool { return slices.Contains(passed, nic) }):
			check.Pass(name.Full(gpu.Address), "it has one")
		default:
			check.Warn(name.Full(gpu.Address), "", fmt.Sprintf("%s, at %s, is not passed through", name.Full(nearest[0]), c.Host.Path(gpu.Address, nearest[0])),
				"add --device nearest-nics, unless another guest has that NIC")
		}
	}
	return check.Findings()
}
