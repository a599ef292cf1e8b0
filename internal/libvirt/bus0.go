package libvirt

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// stripControllers keeps the controllers on bus 0 that the emulated devices sit
// on, so that those keep their guest addresses and the guest its interface names.
func (d document) stripControllers(log *remark.Log) pcie.Bus0 {
	old := map[guest.ControllerIndex]*node{}
	for _, n := range d.devicesWhere(isPCIController) {
		if index := controllerOf(n).Index; index == noIndex || old[index] != nil {
			n.Remove()
		} else {
			old[index] = n
		}
	}
	if old[0] == nil {
		root := xmltree.Newf(`<controller type="pci" index="0" model="%s"/>`, guest.Root)
		if first := d.Find("devices", "controller"); first != nil {
			old[0] = d.devices().Insert(slices.Index(d.devices().Children, first), root)
		} else {
			old[0] = add(d.devices(), root)
		}
	}

	used, moved := map[guest.ControllerIndex]bool{0: true}, 0
	emulated := d.devicesWhere(func(n *node) bool { return !isPCIController(n) && !isPassed(n) && plugOf(n).IsSet() })
	for _, n := range emulated {
		chain, onBus0 := chainToBus0(old, plugOf(n).Controller)
		if !onBus0 {
			n.RemoveAll("address")
			moved++
		}
		for _, index := range chain {
			used[index] = true
		}
	}
	if moved > 0 {
		log.Notef("--base: %d of %d emulated devices sat on a controller that is replaced: "+
			"they get new addresses, so an interface may change its name in the guest", moved, len(emulated))
	}
	bus0 := d.renumber(old, used)
	bus0.Unplugged = len(slices.DeleteFunc(d.unplugged(), isPassed))
	return bus0
}

// chainToBus0 returns the controllers from index up to bus 0, if all have an address and none is an expander.
func chainToBus0(controllers map[guest.ControllerIndex]*node, index guest.ControllerIndex) (chain []guest.ControllerIndex, ok bool) {
	for index != 0 {
		c := controllerOf(controllers[index])
		if !c.Plug.IsSet() || c.Model.IsExpander() || slices.Contains(chain, index) {
			return nil, false
		}
		chain, index = append(chain, index), c.Plug.Controller
	}
	return chain, true
}

// renumber removes the controllers that are not needed, and closes the gaps in the indexes of the rest.
func (d document) renumber(old map[guest.ControllerIndex]*node, used map[guest.ControllerIndex]bool) (bus0 pcie.Bus0) {
	var lastUsed guest.Plug
	for index := range used {
		if plug := plugOf(old[index]); plug.Controller == 0 && plug.Compare(lastUsed) > 0 {
			lastUsed = plug
		}
	}
	// Once devices sit on the ports that vmtopo planned, the spare ones beside them stay where they are.
	record, _ := d.record()
	keepsSpares := record != nil && len(used) > 1
	var kept []*node
	renumbered := map[guest.ControllerIndex]int{}
	for _, index := range slices.Sorted(maps.Keys(old)) {
		n, c := old[index], controllerOf(old[index])
		// An empty root port ahead of a used one stays too: it holds a bus number.
		onBus0 := c.Model == guest.RootPort && c.Plug.IsSet() && c.Plug.Controller == 0
		if stays := used[index] || onBus0 && (keepsSpares || c.Plug.Compare(lastUsed) < 0); !stays {
			n.Remove()
			continue
		}
		if !used[index] {
			bus0.EmptyPorts++
		}
		renumbered[index], kept = len(kept), append(kept, n)
		n.SetAttr("index", strconv.Itoa(renumbered[index]))
		if target := n.Find("target"); target.Attr("chassis") != "" {
			target.SetAttr("chassis", n.Attr("index"))
		}
	}
	for _, n := range d.devicesWhere(func(n *node) bool { return !isPassed(n) && plugOf(n).IsSet() }) {
		plug := plugOf(n)
		if plug.Controller == 0 {
			bus0.TakenSlots = append(bus0.TakenSlots, plug.Slot)
		} else if bus := renumbered[plug.Controller]; bus != int(plug.Controller) {
			n.Find("address").SetAttr("bus", fmt.Sprintf("0x%02x", bus))
		}
	}
	for _, n := range kept {
		bus0.Controllers = append(bus0.Controllers, d.controller(n))
	}
	return bus0
}
