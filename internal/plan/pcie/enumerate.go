package pcie

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
)

// Function is a bridge or a device, as the guest sees it.
type Function struct {
	Address hostscan.Address
	Parent  *hostscan.Address
	Root    guest.Controller      // its root bus
	Model   guest.Model           // a bridge's; empty for a device
	Index   guest.ControllerIndex // a bridge's
	Device  int                   // a device's position among those given to Enumerate
}

// OverlapError reports a tree that runs into the next root bus's numbers, or past 255.
// Neither libvirt nor QEMU notices, and the guest loses devices.
type OverlapError struct {
	Root              guest.ControllerIndex
	First, Last, Next int
}

func (e *OverlapError) Error() string {
	return fmt.Sprintf("the tree of PCI controller %d takes buses %d to %d, but has room only up to %d",
		e.Root, e.First, e.Last, e.Next-1)
}

// ScanOrder says where bus 0 comes among the root buses that Linux scans. It follows
// QEMU's ACPI tables, which on every machine list the expanders last first.
type ScanOrder int

// The orders.
const (
	Bus0First ScanOrder = iota
	Bus0Last
)

type enumerator struct {
	bridges []guest.Controller
	devices []guest.Plug
	found   []Function
	lastBus int
}

// Enumerate numbers the buses depth first, as OVMF and SeaBIOS do. It returns the
// functions in the order in which Linux finds them, which decides names such as
// mlx5_0. A device whose controller does not lead to a root bus is left out.
func Enumerate(controllers []guest.Controller, devices []guest.Plug, order ScanOrder) ([]Function, error) {
	e := enumerator{devices: devices}
	var roots []guest.Controller
	var bus0 guest.Controller
	seen := map[guest.ControllerIndex]bool{0: true}
	for _, c := range controllers {
		switch {
		case c.Model.IsRoot():
			bus0.SMMU = c.SMMU
		case seen[c.Index]:
			return nil, fmt.Errorf("a %s controller has no index of its own", c.Model)
		case c.Model.IsExpander():
			roots = append(roots, c)
		case !c.Plug.IsSet():
			return nil, fmt.Errorf("PCI controller %d has no address yet", c.Index)
		default:
			e.bridges = append(e.bridges, c)
		}
		seen[c.Index] = true
	}
	slices.SortStableFunc(e.bridges, func(a, b guest.Controller) int { return a.Plug.Compare(b.Plug) })
	slices.SortFunc(roots, func(a, b guest.Controller) int { return cmp.Compare(b.Index, a.Index) })
	if order == Bus0Last {
		roots = append(roots, bus0)
	} else {
		roots = slices.Insert(roots, 0, bus0)
	}

	for _, root := range roots {
		e.lastBus = root.BusNr
		e.walk(root.Index, nil, root)
		next := maxBus + 1
		for _, other := range roots {
			if other.Index != root.Index && other.BusNr >= root.BusNr {
				next = min(next, other.BusNr)
			}
		}
		if e.lastBus >= next {
			return nil, &OverlapError{root.Index, root.BusNr, e.lastBus, next}
		}
	}
	return e.found, nil
}

// walk lists what is on a controller, whose bus number is the last one given out.
func (e *enumerator) walk(index guest.ControllerIndex, parent *hostscan.Address, root guest.Controller) {
	bus := uint8(e.lastBus)
	at := func(p guest.Plug) hostscan.Address {
		return hostscan.Address{Bus: bus, Slot: p.Slot, Function: p.Function}
	}
	// Linux registers a bus's own functions before it descends.
	var own []Function
	for i, plug := range e.devices {
		if plug.IsSet() && plug.Controller == index {
			own = append(own, Function{Address: at(plug), Parent: parent, Root: root, Device: i})
		}
	}
	slices.SortStableFunc(own, func(a, b Function) int { return a.Address.Compare(b.Address) })
	e.found = append(e.found, own...)
	for _, bridge := range e.bridges {
		if bridge.Plug.Controller == index {
			e.found = append(e.found, Function{
				Address: at(bridge.Plug), Parent: parent, Root: root, Model: bridge.Model, Index: bridge.Index,
			})
			e.lastBus++
			e.walk(bridge.Index, new(at(bridge.Plug)), root)
		}
	}
}
