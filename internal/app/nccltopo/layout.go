package nccltopo

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// layout is a guest beside its host.
type layout struct {
	host, guest *hostscan.Host // the guest from inside, as scanned or as predicted
	domain      *guest.Layout  // nil if the guest was scanned
	pairs       []pair         // the GPUs and network cards, in the host's order
}

// pair is one function, as each side sees it.
type pair struct {
	host, guest *hostscan.Device
	how         string // "by serial number"
}

// inFile reports whether NCCL has a use for d. It takes any other function in its file for a switch.
func inFile(d *hostscan.Device) bool {
	kind := d.Kind()
	return kind == hostscan.KindGPU || kind == hostscan.KindNIC || kind == hostscan.KindEthernet
}

func ofDomain(h *hostscan.Host, g *guest.Layout) (layout, error) {
	seen, err := plan.Predict(h, g)
	if err != nil {
		return layout{}, fmt.Errorf("its guest's addresses cannot be told, since %w", err)
	}
	l := layout{host: h, guest: seen, domain: g}
	for i, d := range g.Devices {
		if displaced := layoutcheck.Displaced(h, g, d.Host); displaced != "" {
			return layout{}, fmt.Errorf("it passes %s through, but %s; name the domain's own host with --from", d.Host, displaced)
		}
		if i > 0 && g.Devices[i-1].Host == d.Host {
			return layout{}, fmt.Errorf("it passes %s through twice, and so cannot start; remove one", d.Host)
		}
		l.pairs = append(l.pairs, pair{h.Device(d.Host), seen.Device(d.Guest), "by the domain"})
	}
	return l.finished()
}

// finished keeps the pairs that belong in the file.
func (l layout) finished() (layout, error) {
	l.pairs = slices.DeleteFunc(l.pairs, func(p pair) bool { return !inFile(p.host) })
	slices.SortFunc(l.pairs, func(a, b pair) int { return a.host.Address.Compare(b.host.Address) })
	if len(l.gpus()) == 0 {
		return layout{}, errors.New("the guest has none of the host's GPUs, so NCCL has no use for a file")
	}
	hasRDMA := slices.ContainsFunc(l.pairs, func(p pair) bool { return p.host.Kind() == hostscan.KindNIC })
	if l.failsOnVirtualInterface() && !hasRDMA {
		return layout{}, errors.New(withoutProcessor + "NCCL can fail to start in a guest with several nodes and no RDMA NIC; " + rescan)
	}
	return l, nil
}

func (l layout) gpus() []pair {
	return slices.DeleteFunc(slices.Clone(l.pairs), func(p pair) bool { return p.host.Kind() != hostscan.KindGPU })
}

// machine is the scan that tells the processor. The guest's comes first, since NCCL would detect that one.
func (l layout) machine() *hostscan.Host {
	if nccl.KnowsProcessor(l.guest) {
		return l.guest
	}
	return l.host
}

func (l layout) file() []byte {
	var placements []nccl.Placement
	nodeOf := l.numbering()
	for _, p := range l.pairs {
		placements = append(placements, nccl.Placement{Host: p.host.Address, Guest: p.guest.Address, Node: nodeOf(p)})
	}
	return nccl.TopologyFile(l.machine(), l.host, placements)
}

// rater tells whether the model of NCCL, given file, rates the path between two devices as on the host.
func (l layout) rater(file []byte) func(a, b pair) bool {
	views := nccl.ViewsOf(l.host, l.guest, file)
	return func(a, b pair) bool {
		onHost, inGuest := [2]hostscan.Address{a.host.Address, b.host.Address}, [2]hostscan.Address{a.guest.Address, b.guest.Address}
		return views.Rate(onHost, inGuest).AsOnHost()
	}
}
