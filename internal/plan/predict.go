package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// The emulated bridges' ids, and their links as sysfs shows them.
var bridges = map[guest.Model]hostscan.Device{
	guest.RootPort: {
		Port: hostscan.RootPort, ID: hostscan.ID{Vendor: 0x1b36, Device: 0x000c},
		MaxLink: hostscan.Link{Speed: 16, Width: 32},
	},
	guest.UpstreamPort: {
		Port: hostscan.UpstreamPort, ID: hostscan.ID{Vendor: 0x104c, Device: 0x8232},
		MaxLink: hostscan.Link{Speed: 2.5, Width: 1},
	},
	guest.DownstreamPort: {Port: hostscan.DownstreamPort, ID: hostscan.ID{Vendor: 0x104c, Device: 0x8233}},
}

var genericPortIDs = map[guest.Model]hostscan.ID{
	guest.UpstreamPort:   {Vendor: 0x1b36, Device: 0x0015},
	guest.DownstreamPort: nccl.GenericDownstreamPort,
}

// bridgeOf returns what a guest sees of a controller.
func bridgeOf(c guest.Controller) hostscan.Device {
	d := bridges[c.Model]
	d.Class, d.Port = 0x0604, cmp.Or(d.Port, hostscan.PCIBridge)
	if c.Generic {
		d.ID, d.MaxLink = genericPortIDs[c.Model], c.Link
	}
	return d
}

func enumerate(g *guest.Layout) ([]pcie.Function, error) {
	plugs := list.Map(g.Devices, func(d guest.Device) guest.Plug { return d.Plug })
	functions, err := pcie.Enumerate(g.Controllers, plugs, PlatformOf(g).Traits().ScanOrder)
	if err != nil {
		return nil, err
	}
	for i, d := range g.Devices {
		if !slices.ContainsFunc(functions, func(f pcie.Function) bool { return f.Model == "" && f.Device == i }) {
			return nil, fmt.Errorf("device %s is plugged into a controller that does not exist "+
				"or does not lead to a root bus", d.Host)
		}
	}
	return functions, nil
}

// Number gives each device the guest address that follows from its plug. In a
// tree that is not sound it gives none, and [Predict] says why.
func Number(g *guest.Layout) {
	functions, _ := enumerate(g)
	functions = slices.DeleteFunc(functions, func(f pcie.Function) bool { return f.Model != "" })
	for i, f := range functions {
		g.Devices[f.Device].Guest, g.Devices[f.Device].Found = f.Address, i
	}
}

// Predict returns what a scan inside the guest will show: its cells, its bridges
// and the passed functions. A function that h lacks appears without ids.
func Predict(h *hostscan.Host, g *guest.Layout) (*hostscan.Host, error) {
	functions, err := enumerate(g)
	if err != nil {
		return nil, err
	}
	seen := &hostscan.Host{Arch: h.Arch, Processor: h.Processor, Nodes: g.Nodes()}
	for _, f := range functions {
		var d hostscan.Device
		if f.Model == "" {
			d = throughVFIO(h, g, g.Devices[f.Device])
		} else {
			d = bridgeOf(g.Controller(f.Index))
		}
		d.Address, d.Parent, d.Node = f.Address, f.Parent, (*hostscan.NodeID)(f.Root.Cell)
		if f.Root.SMMU != nil {
			// The guest's own name for it has an address that QEMU chooses.
			d.SMMU = fmt.Sprintf("the SMMU of bus %02x", f.Root.BusNr)
		}
		seen.Devices = append(seen.Devices, d)
	}
	if err := seen.Normalize(); err != nil {
		return nil, fmt.Errorf("in the guest: %w", err)
	}
	return seen, nil
}

// throughVFIO returns what a guest sees of a host function.
func throughVFIO(h *hostscan.Host, g *guest.Layout, passed guest.Device) hostscan.Device {
	d := h.Device(passed.Host)
	if d == nil {
		return hostscan.Device{}
	}
	card := topo.Card(h, d)
	seen := hostscan.Device{
		Class: d.Class, ID: d.ID, Subsystem: d.Subsystem, Name: d.Name,
		MaxLink: card.MaxLink, Link: card.Link, BARs: d.BARs, ManagesFabric: d.ManagesFabric,
	}
	for _, cell := range g.InitiatorCells {
		owner := initiatorOf(g, cell.ID)
		if owner != nil && owner.Host == passed.Host && d.Kind() != hostscan.KindBridge {
			seen.MemoryNodes = append(seen.MemoryNodes, hostscan.NodeID(cell.ID))
		}
	}
	if d.DataDirectOf != nil && g.Passes(*d.DataDirectOf) {
		seen.DataDirectOf = new(g.Device(*d.DataDirectOf).Guest)
	}
	return seen
}
