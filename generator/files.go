package generator

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/plan/manifest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// closeEmpty shortens what encoding/xml writes as <a x="1"></a>. Text cannot be
// taken for a tag, since its angle brackets are escaped.
func closeEmpty(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "></")
		if out.WriteString(before); !found {
			return out.String()
		}
		if tag := before[strings.LastIndexByte(before, '<')+1:]; len(tag) == len(before) || tag == "" || tag[0] == '/' || tag[0] == '!' || strings.HasSuffix(tag, "/") {
			out.WriteString(">")
			text = text[len(before)+1:]
			continue
		}
		out.WriteString("/")
		text = after[strings.IndexByte(after, '>'):]
	}
}

// finish writes what depends on guest addresses, which follow from the finished tree.
func (p *planner) finish() (*Plan, error) {
	// A base's hostdev interfaces may have no address yet, and are no part of the plan.
	planned, devices := *p.dom, *p.dom.Devices
	planned.Devices, devices.Interfaces = &devices, nil
	var err error
	if p.view, err = guestview.Predict(&planned, p.host); err != nil {
		return nil, err
	}
	plan := &Plan{view: p.view, ncclTopology: nccl.TopologyFile(p.host, p.placements()), guestEnv: p.rails().File()}
	domainxml.Carry(p.dom, nccl.DefaultTopologyPath, plan.ncclTopology)
	domainxml.Carry(p.dom, guestenv.Path, plan.guestEnv)
	if err := manifest.Write(p.dom, p.manifest()); err != nil {
		return nil, err
	}
	text, err := p.dom.Marshal()
	if err != nil {
		return nil, err
	}
	// Other programs' metadata stays as they wrote it.
	end := strings.LastIndex(text, "</metadata>")
	plan.domainXML = []byte(text[:end] + closeEmpty(text[end:]) + "\n")
	plan.notes, plan.summary = p.notes, p.summarize(plan.ncclTopology)
	return plan, nil
}

func (p *planner) guestOf(host hostscan.Address) hostscan.Address {
	guest, _ := p.view.GuestOf(host)
	return guest
}

// placements lists the GPUs and NICs. NCCL takes any other function in its file for a switch.
func (p *planner) placements() []nccl.Placement {
	var placements []nccl.Placement
	for _, d := range p.devices {
		if !slices.Contains([]hostscan.Kind{hostscan.KindGPU, hostscan.KindNIC, hostscan.KindEthernet}, d.Kind()) {
			continue
		}
		placement := nccl.Placement{Host: d.Address, Guest: p.guestOf(d.Address), Node: -1}
		if node := p.view.Guest.Device(placement.Guest).Node; node != nil {
			placement.Node = *node
		}
		placements = append(placements, placement)
	}
	return placements
}

func (p *planner) rails() guestenv.Rails {
	var probed []hostscan.Device
	var nics []hostscan.Address
	for _, passed := range p.view.Probed {
		d := *p.view.Guest.Device(passed.Guest)
		if probed = append(probed, d); d.Kind() == hostscan.KindNIC {
			nics = append(nics, d.Address)
		}
	}
	pairs := map[hostscan.Address]hostscan.Address{}
	for gpu, nic := range p.pairs {
		pairs[p.guestOf(gpu)] = p.guestOf(nic)
	}
	return guestenv.RailsOf(nics, guestenv.KernelNames(probed), pairs)
}

func (p *planner) manifest() manifest.Manifest {
	m := manifest.Manifest{Switches: p.mode, Fingerprint: manifest.Fingerprint(p.host, topo.Addresses(p.devices))}
	for _, cell := range p.cells.Cells {
		m.Cells = append(m.Cells, manifest.Cell{ID: cell.ID, Node: cell.Node})
	}
	for _, d := range p.devices {
		entry := manifest.Device{Host: d.Address, Guest: p.guestOf(d.Address), Kind: d.Kind(), ID: d.ID, Forced: slices.Contains(p.forced, d.Address)}
		if nic, paired := p.pairs[d.Address]; paired {
			entry.NIC = &nic
		}
		m.Devices = append(m.Devices, entry)
	}
	return m
}
