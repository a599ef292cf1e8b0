package basedomain

import (
	"maps"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
)

type controllers map[domainxml.Index]libvirtxml.DomainController

// stripControllers keeps the controllers on bus 0 that the remaining devices
// sit on, so that those keep their guest addresses and the guest its interface names.
func (b *Base) stripControllers() {
	devices := b.Domain.Devices
	old, all := controllers{}, 0
	devices.Controllers = slices.DeleteFunc(devices.Controllers, func(c libvirtxml.DomainController) bool {
		if c.Type == "pci" && c.Index != nil {
			old[domainxml.Index(*c.Index)] = c
		}
		return c.Type == "pci"
	})
	if _, ok := old[0]; !ok {
		old[0] = libvirtxml.DomainController{Type: "pci", Index: new(uint(0)), Model: domainxml.Root}
	}
	used := map[domainxml.Index]bool{0: true}
	moved := 0
	for _, address := range domainxml.Addresses(devices) {
		plug, plugged := domainxml.PlugOf(*address)
		if !plugged {
			continue
		}
		all++
		chain, ok := old.chain(plug.Controller)
		if !ok {
			*address = nil
			moved++
		}
		for _, index := range chain {
			used[index] = true
		}
	}
	if moved > 0 {
		b.note("%d of %d emulated devices sat on a controller that is replaced: they get new addresses, so an interface may change its name in the guest", moved, all)
	}
	b.renumber(old, used)
}

// chain returns the controllers from index up to bus 0, if all have an address and none is an expander.
func (cs controllers) chain(index domainxml.Index) (chain []domainxml.Index, ok bool) {
	for index != 0 {
		c := cs[index]
		plug, plugged := domainxml.PlugOf(c.Address)
		if !plugged || strings.HasSuffix(c.Model, "expander-bus") || slices.Contains(chain, index) {
			return nil, false
		}
		chain, index = append(chain, index), plug.Controller
	}
	return chain, true
}

func (b *Base) renumber(old controllers, used map[domainxml.Index]bool) {
	// An empty root port ahead of a used one stays too: it holds a bus number.
	position := func(c libvirtxml.DomainController) int {
		if plug, plugged := domainxml.PlugOf(c.Address); plugged && plug.Controller == 0 {
			return int(plug.Slot)<<3 | int(plug.Function)
		}
		return -1
	}
	last := -1
	for index := range used {
		last = max(last, position(old[index]))
	}
	renumbered := map[domainxml.Index]uint{}
	for _, index := range slices.Sorted(maps.Keys(old)) {
		c := old[index]
		placeholder := c.Model == domainxml.RootPort && position(c) >= 0 && position(c) < last
		if !used[index] && !placeholder {
			continue
		}
		if !used[index] {
			b.bus0.EmptyPorts++
		}
		renumbered[index] = uint(len(b.bus0.Controllers))
		c.Index = new(renumbered[index])
		if c.PCI != nil && c.PCI.Target != nil && c.PCI.Target.Chassis != nil {
			c.PCI.Target.Chassis = c.Index
		}
		b.bus0.Controllers = append(b.bus0.Controllers, c)
	}
	all := domainxml.Addresses(b.Domain.Devices)
	for i := range b.bus0.Controllers {
		all = append(all, &b.bus0.Controllers[i].Address)
	}
	for _, address := range all {
		if plug, plugged := domainxml.PlugOf(*address); plugged {
			(*address).PCI.Bus = new(renumbered[plug.Controller])
			if plug.Controller == 0 {
				b.bus0.TakenSlots = append(b.bus0.TakenSlots, plug.Slot)
			}
		}
	}
}

// Bus0 describes the main bus as it is now, with any devices added since Open.
func (b *Base) Bus0() pcitree.Bus0 {
	bus0 := b.bus0
	bus0.Unplugged = domainxml.Unplugged(b.Domain.Devices)
	return bus0
}
