package layoutcheck

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// xio3130Bandwidth is NCCL's rating, in GB/s, of a hop between two of the switches that a plan uses.
const xio3130Bandwidth = 3

// ncclPaths looks at each GPU's path to the NIC that the host pairs it with.
func (c comparison) ncclPaths() finding.List {
	hop := finding.Check{ID: finding.NCCLHop, Noun: "GPU", Expected: "no slow hop between emulated switches to its NIC"}
	model := finding.Check{ID: finding.NCCLModel, Noun: "GPU", Expected: "NCCL rates the path to its NIC as on the host"}
	views, name, pairs := nccl.ViewsOf(c.host, c.seen, c.guest.NCCLFile), topo.NamesOf(c.host), topo.Pairs(c.host, c.passed())
	for _, gpu := range topo.GPUs(c.passed()) {
		nic, paired := pairs[gpu.Address]
		if !paired {
			continue
		}
		subject := name.Full(gpu.Address) + " and " + name.Full(nic)
		inGuest := [2]hostscan.Address{c.inGuest(gpu.Address).Address, c.inGuest(nic).Address}
		rating := views.Rate([2]hostscan.Address{gpu.Address, nic}, inGuest)
		rate := rating.Guest.SwitchBandwidth
		crossing := fmt.Sprintf("the path crosses emulated switches, which NCCL rates at %.3g GB/s", rate)
		switch {
		case rating.Guest.Type == hostscan.PIX:
			hop.Pass(subject, "the GPU shares an emulated switch with its NIC")
		case rating.Guest.Type != hostscan.PXB:
			hop.Pass(subject, "the GPU reaches its NIC through the guest's CPU, and so not by a hop between emulated switches")
		case rate == 0:
			hop.Skip(subject, "the path crosses generic switch ports whose speed or width is not understood")
		case rate > xio3130Bandwidth && rating.Host.Bandwidth == 0:
			hop.Skip(subject, crossing+"; the scan lacks a speed to compare that with")
		case rate > xio3130Bandwidth && rate >= rating.Host.Bandwidth:
			hop.Pass(subject, crossing+", no slower than the host's path")
		case rating.WithFile != nil:
			hop.Warn(subject, "", crossing+" unless it reads the domain's NCCL file",
				finding.Advise("see that the guest gets the file, or generate with --switches auto"))
		default:
			hop.Fail(subject, "", crossing, finding.Regenerate)
		}
		observed, used := "the GPU has a path to its NIC that a model of NCCL rates as "+rating.String(), rating.InUse()
		switch {
		case !nccl.Covers(gpu):
			model.Skip(subject, "the model of NCCL leaves out NVLink-C2C, over which a Grace GPU sends its data")
		case topo.Rank(used.Type) > topo.Rank(rating.Host.Type),
			used.Bandwidth > 0 && used.Bandwidth < rating.Host.Bandwidth:
			model.Warn(subject, "", "a model of NCCL rates their path worse in the guest: "+rating.String(), finding.Regenerate)
		case used.Bandwidth == 0 || rating.Host.Bandwidth == 0:
			model.Skip(subject, observed+"; the scan lacks a speed, so the two cannot be compared")
		default:
			model.Pass(subject, observed)
		}
	}
	return append(hop.Findings(), model.Findings()...)
}

func (c comparison) nearestNICs() finding.List {
	check := finding.Check{ID: finding.GPUNIC, Noun: "GPU", Expected: "one of its nearest NICs in the guest"}
	name, all, passed := topo.NamesOf(c.host), c.host.OfKind(hostscan.KindNIC), topo.Addresses(c.passed())
	for _, gpu := range topo.GPUs(c.passed()) {
		nearest := topo.Addresses(topo.Nearest(c.host, gpu.Address, all))
		switch {
		case len(nearest) == 0:
		case slices.ContainsFunc(nearest, func(nic hostscan.Address) bool { return slices.Contains(passed, nic) }):
			check.Pass(name.Full(gpu.Address), "it has one of its nearest NICs in the guest")
		default:
			check.Warn(name.Full(gpu.Address), "",
				fmt.Sprintf("its nearest NIC, %s, at %s, is not passed through", name.Full(nearest[0]), c.host.Path(gpu.Address, nearest[0])),
				finding.RegenerateWith("nearest-nics").When("unless another guest has that NIC"))
		}
	}
	return check.Findings()
}

// InstallUnit is the remedy for a running guest that lacks one of its domain's files.
func InstallUnit(g *guest.Layout) finding.Remedy {
	if g.NCCLFile == nil {
		return finding.Regenerate
	}
	return finding.Advise("'vmtopo validate --install DOMAIN' adds a unit to the guest that writes the domain's files at every boot")
}

// NCCLFile checks the file that NCCL will find in a running guest, if one exists, against the domain's.
func NCCLFile(h *hostscan.Host, g *guest.Layout, got string, exists bool) finding.List {
	const subject = "NCCL's topology file"
	check := finding.Check{ID: finding.GuestNCCLFile, Expected: "the domain's file, where NCCL looks for it"}
	want, carried, mode := g.NCCLFile, g.NCCLFile != nil, plan.SwitchesOf(h, g)
	switch {
	case !carried && exists:
		check.Skip(subject, "the guest has one, but the domain carries none to compare it with")
	case !carried:
		check.Warn(subject, "a file that gives the host's links",
			"the domain carries none, so NCCL rates the emulated links in place of the host's", finding.Regenerate)
	case !exists && len(plan.CoherentGPUsBelowSwitches(h, g.HostDevices(h))) > 0:
		const observed = "it is missing from the guest, whose tree does not show which NIC is beside a Grace GPU"
		check.Fail(subject, "", observed, InstallUnit(g))
	case !exists && mode == guest.SwitchesAuto: // the tree alone still pairs each GPU with its NIC
		check.Warn(subject, "", "it is missing from the guest", InstallUnit(g))
	case !exists:
		check.Fail(subject, "", "it is missing from the guest, and --switches "+string(mode)+" relies on it", InstallUnit(g))
	case got != string(want):
		check.Fail(subject, "", "the guest's file differs from the domain's",
			InstallUnit(g).Because("remove any stale NCCL_TOPO_FILE setting"))
	default:
		check.Pass(subject, "the guest has the domain's file, where NCCL looks for it")
	}
	return check.Findings()
}
