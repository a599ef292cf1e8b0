package plan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// writeFiles makes what depends on guest addresses, which follow from the finished tree.
func (p *planner) writeFiles(mode guest.SwitchMode) {
	g := p.guest
	seen, err := Predict(p.host, g)
	if err != nil {
		p.Problemf("%v", err)
		return
	}
	pairs := topo.Pairs(p.host, p.devices)
	g.NCCLFile, g.EnvFile = p.ncclFile(p.placements(seen)), p.rails(seen, pairs).File()
	g.Record = &guest.Record{Switches: mode, Fingerprint: guest.Fingerprint(p.host, g.Addresses())}
	for _, d := range p.devices {
		promise := guest.Promise{Host: d.Address, Guest: g.Device(d.Address).Guest, Kind: d.Kind(), ID: d.ID, Forced: slices.Contains(p.forced, d.Address)}
		if nic, paired := pairs[d.Address]; paired {
			promise.NIC = &nic
		}
		g.Record.Devices = append(g.Record.Devices, promise)
	}
}

func (p *planner) ncclFile(placements []nccl.Placement) []byte {
	severalNodes := slices.ContainsFunc(placements, func(other nccl.Placement) bool { return other.Node != placements[0].Node })
	if severalNodes && !nccl.KnowsProcessor(p.host) && len(topo.NICs(p.devices)) == 0 {
		p.Notef("the source does not name the host's processor, which the NCCL file must state for a guest with several cells " +
			"and no RDMA NIC, or NCCL may fail to start; plan from a scan of the host itself")
	}
	return nccl.TopologyFile(p.host, p.host, placements)
}

// placements lists the GPUs, the NICs and their Data Direct functions. NCCL takes any other function in its file for a switch.
func (p *planner) placements(seen *hostscan.Host) []nccl.Placement {
	var placements []nccl.Placement
	direct := topo.Addresses(topo.DataDirectFunctions(p.host))
	for _, d := range p.guest.Devices {
		inGuest := seen.Device(d.Guest)
		if kind := p.host.Device(d.Host).Kind(); kind == hostscan.KindGPU || kind == hostscan.KindNIC || kind == hostscan.KindEthernet || slices.Contains(direct, d.Host) {
			node := *cmp.Or(inGuest.Node, new(hostscan.NodeID(-1)))
			placements = append(placements, nccl.Placement{Host: d.Host, Guest: d.Guest, Node: node})
		}
	}
	return placements
}

func (p *planner) rails(seen *hostscan.Host, pairs map[hostscan.Address]hostscan.Address) guestenv.Rails {
	var scanned []hostscan.Device
	for _, d := range p.guest.InScanOrder() {
		scanned = append(scanned, *seen.Device(d.Guest))
	}
	nics := topo.Filter(scanned, func(d hostscan.Device) bool { return d.Kind() == hostscan.KindNIC })
	inGuest := map[hostscan.Address]hostscan.Address{}
	for gpu, nic := range pairs {
		inGuest[p.guest.Device(gpu).Guest] = p.guest.Device(nic).Guest
	}
	rails := guestenv.RailsOf(topo.Addresses(nics), guestenv.KernelNames(scanned), inGuest)
	rails.Mapping = p.spec.NVSHMEMMapping == guest.On
	return rails
}
