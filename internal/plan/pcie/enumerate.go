package pcie

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
)

// Function is a bridge or a device, as the guest sees it.
type Function struct {
	Address hostscan.Address
	Parent  *hostscan.Address
	Cell    *cells.ID
	Model   Model // a bridge's; empty for a device
	Device  int   // a device's position among those given to Enumerate
}

// OverlapError reports a tree that runs into the next root bus's numbers, or past 255.
// Neither libvirt nor QEMU notices, and the guest loses devices.
type OverlapError struct {
	Root              Index
	First, Last, Next int
}

func (e *OverlapError) Error() string {
	return fmt.Sprintf("the tree of PCI controller %d takes buses %d to %d, but has room only up to %d",
		e.Root, e.First, e.Last, e.Next-1)
}

type enumerator struct {
	bridges []Controller
	devices []Plug
	found   []Function
	lastBus int
}

// Enumerate numbers the buses depth first, as OVMF and SeaBIOS do. It returns the
// functions in the order in which Linux finds them, which decides names such as
// mlx5_0. A device whose controller does not lead to a root bus is left out.
func Enumerate(controllers []Controller, devices []Plug) ([]Function, error) {
	e := enumerator{devices: devices}
	var roots []Controller
	seen := map[Index]bool{0: true}
	for _, c := range controllers {
		switch {
		case c.Model.IsRoot():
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
	slices.SortStableFunc(e.bridges, func(a, b Controller) int { return a.Plug.Compare(b.Plug) })
	// After bus 0, Linux follows QEMU's ACPI tables, which list the expanders last first.
	slices.SortFunc(roots, func(a, b Controller) int { return cmp.Compare(b.Index, a.Index) })
	roots = append([]Controller{{}}, roots...)

	for _, root := range roots {
		e.lastBus = root.BusNr
		e.walk(root.Index, nil, root.Cell)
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
func (e *enumerator) walk(index Index, parent *hostscan.Address, cell *cells.ID) {
	bus := uint8(e.lastBus)
	at := func(p Plug) hostscan.Address { return hostscan.Address{Bus: bus, Slot: p.Slot, Function: p.Function} }
	// Linux registers a bus's own functions before it descends.
	var own []Function
	for i, plug := range e.devices {
		if plug.IsSet() && plug.Controller == index {
			own = append(own, Function{Address: at(plug), Parent: parent, Cell: cell, Device: i})
		}
	}
	slices.SortStableFunc(own, func(a, b Function) int { return a.Address.Compare(b.Address) })
	e.found = append(e.found, own...)
	for _, bridge := range e.bridges {
		if bridge.Plug.Controller == index {
			e.found = append(e.found, Function{Address: at(bridge.Plug), Parent: parent, Cell: cell, Model: bridge.Model})
			e.lastBus++
			e.walk(bridge.Index, new(at(bridge.Plug)), cell)
		}
	}
}
