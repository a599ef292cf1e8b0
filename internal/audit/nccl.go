package audit

import (
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/domainxml"
	"github.com/vmtopo/vmtopo/internal/finding"
	"github.com/vmtopo/vmtopo/internal/label"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/selection"
	"github.com/vmtopo/vmtopo/internal/topocheck"
)

// ncclFindings looks at each GPU's path to the NIC that the host pairs it with.
func ncclFindings(c topocheck.Comparison, dom *libvirtxml.Domain) finding.List {
	hop := finding.Check{ID: "nccl.hop", Noun: "GPU", Expected: "no hop between emulated switches on the way to its NIC"}
	model := finding.Check{ID: "nccl.model", Noun: "GPU", Expected: "NCCL rates the path to its NIC as on the host"}
	file, _ := domainxml.Carried(dom, nccl.DefaultTopologyPath)
	views, name, pairs := nccl.ViewsOf(c.Host, c.Guest, file), label.Of(c.Host), selection.Pairs(c.Host, c.HostDevices())
	for _, gpu := range selection.GPUs(c.HostDevices()) {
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
			hop.Fail(subject, "", crossing, topocheck.Regenerate)
		}
		observed, used := "by a model of NCCL: "+rating.String(), rating.InUse()
		switch {
		case selection.Rank(hostscan.PathClass(used.Type)) > selection.Rank(hostscan.PathClass(rating.Host.Type)),
			used.Bandwidth > 0 && used.Bandwidth < rating.Host.Bandwidth:
			model.Warn(subject, "", observed, topocheck.Regenerate)
		case used.Bandwidth == 0 || rating.Host.Bandwidth == 0:
			model.Skip(subject, observed)
		default:
			model.Pass(subject, observed)
		}
	}
	return append(hop.Findings(), model.Findings()...)
}

func nearestNICs(c topocheck.Comparison) finding.List {
	check := finding.Check{ID: "gpu.nic", Noun: "GPU", Expected: "one of its nearest NICs in the guest"}
	name, all, passed := label.Of(c.Host), c.Host.OfKind(hostscan.KindNIC), selection.Addresses(c.HostDevices())
	for _, gpu := range selection.GPUs(c.HostDevices()) {
		nearest := selection.Addresses(selection.Nearest(c.Host, gpu.Address, all))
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
