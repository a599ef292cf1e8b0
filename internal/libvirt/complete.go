package libvirt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// completer fills in what libvirt would.
type completer struct {
	controllers []guest.Controller // by index
	taken       map[guest.Plug]bool
	express     bool // the machine has PCI Express
	guessed     bool
}

// complete gives g the domain's PCI controllers, with the indexes and addresses
// that it leaves to libvirt, and returns where each device sits. Each device gets
// the port that libvirt would choose; slot numbers on bus 0 may differ.
func (d document) complete(g *guest.Layout) (map[*node]guest.Plug, error) {
	traits := plan.PlatformOf(g).Traits()
	c := &completer{taken: map[guest.Plug]bool{}, express: traits.Covers(g.Machine)}
	plugs := map[*node]guest.Plug{}
	var given []guest.Controller
	var highest guest.ControllerIndex
	for _, n := range d.devices().Children {
		plugs[n] = plugOf(n)
		c.taken[plugs[n]] = plugs[n].IsSet()
		highest = max(highest, plugs[n].Controller)
		if isPCIController(n) {
			given = append(given, d.controller(n))
			highest = max(highest, given[len(given)-1].Index)
		}
	}
	if highest > pcie.MaxIndex || len(given) > pcie.MaxIndex+1 {
		return nil, fmt.Errorf("it has a PCI controller beyond libvirt's highest index of %d", pcie.MaxIndex)
	}
	repeated := c.index(given, highest)
	for index := 1; index < len(c.controllers); index++ {
		c.plugController(index)
	}
	// Emulated devices alone move no passed function, so they do not count as a guess.
	g.Guessed = c.guessed
	for _, n := range d.unplugged() {
		plugs[n] = c.emptyPort()
		g.Guessed = g.Guessed || isPassed(n)
	}
	g.Controllers = slices.Concat(c.controllers, repeated)
	return plugs, nil
}

// index numbers the controllers and fills the gaps. It returns those that repeat an index.
func (c *completer) index(given []guest.Controller, highest guest.ControllerIndex) []guest.Controller {
	byIndex := map[guest.ControllerIndex]guest.Controller{}
	var open, repeated []guest.Controller
	for _, controller := range given {
		switch _, taken := byIndex[controller.Index]; {
		case controller.Index == noIndex:
			open = append(open, controller)
		case taken:
			repeated = append(repeated, controller)
		default:
			byIndex[controller.Index] = controller
		}
	}
	c.controllers = []guest.Controller{cmp.Or(byIndex[0], guest.Controller{Model: guest.Root})}
	for index := guest.ControllerIndex(1); index <= highest || len(open) > 0; index++ {
		switch controller, exists := byIndex[index]; {
		case exists:
			c.controllers = append(c.controllers, controller)
		case len(open) > 0:
			c.add(open[0])
			open = open[1:]
		case c.express:
			c.add(guest.Controller{Model: guest.RootPort})
		default:
			c.add(guest.Controller{Model: "pci-bridge"})
		}
	}
	return repeated
}

func (c *completer) add(controller guest.Controller) {
	controller.Index = guest.ControllerIndex(len(c.controllers))
	if controller.Model.IsPort() {
		controller.Chassis = cmp.Or(controller.Chassis, int(controller.Index))
	}
	c.controllers = append(c.controllers, controller)
}

func (c *completer) plugController(index int) {
	controller := c.controllers[index]
	if controller.Model.IsExpander() && controller.BusNr == 0 {
		lowest := 256
		for _, other := range c.controllers {
			lowest = min(lowest, cmp.Or(other.BusNr, lowest))
		}
		controller.BusNr, c.guessed = max(lowest, 3)-2, true
	}
	switch {
	case controller.Plug.IsSet():
	case controller.Model == guest.UpstreamPort || controller.Model == "pcie-to-pci-bridge":
		controller.Plug = c.emptyPort()
	case controller.Model == guest.DownstreamPort:
		controller.Plug = c.take(func(m guest.Model) bool { return m == guest.UpstreamPort }, 0, 32, 1)
	default:
		controller.Plug = c.onBus0(8)
	}
	c.controllers[index] = controller
}

// take returns the first unused place on the lowest controller whose model fits.
func (c *completer) take(fits func(guest.Model) bool, firstSlot, slots, functions uint8) guest.Plug {
	for _, controller := range c.controllers {
		for slot := firstSlot; slot < slots && fits(controller.Model); slot++ {
			for function := range functions {
				plug := guest.Plug{Controller: controller.Index, Slot: slot, Function: function}
				if !c.taken[plug] {
					c.taken[plug], c.guessed = true, true
					return plug
				}
			}
		}
	}
	return guest.Plug{}
}

func (c *completer) onBus0(functions uint8) guest.Plug {
	return c.take(func(m guest.Model) bool { return m == c.controllers[0].Model }, 2, 0x1f, functions)
}

func (c *completer) emptyPort() guest.Plug {
	if !c.express {
		return c.onBus0(1)
	}
	plug := c.take(guest.Model.IsPort, 0, 1, 1)
	if !plug.IsSet() && len(c.controllers) <= pcie.MaxIndex {
		c.add(guest.Controller{Model: guest.RootPort, Plug: c.onBus0(8)})
		plug = c.take(guest.Model.IsPort, 0, 1, 1)
	}
	return plug
}

// unplugged lists the devices that libvirt will seek a port for, in the order in which it does.
func (d document) unplugged() []*node {
	var waiting []*node
	for _, name := range strings.Fields("interface filesystem controller disk hostdev memballoon rng input vsock") {
		waits := func(n *node) bool { return n.Name == name && needsPort(n) && !plugOf(n).IsSet() }
		waiting = append(waiting, d.devicesWhere(waits)...)
		if name == "controller" {
			waiting = append(waiting, d.impliedControllers()...)
		}
	}
	return waiting
}

func needsPort(device *node) bool {
	switch kind := device.Attr("type"); device.Name {
	case "controller":
		return kind != "sata" && kind != "pci" && device.Attr("model") != "none"
	case "disk":
		return cmp.Or(device.Find("target").Attr("bus"), "virtio") == "virtio"
	case "hostdev":
		return kind == "pci" || kind == "mdev"
	case "memballoon":
		return device.Attr("model") != "none"
	case "input":
		return device.Attr("bus") == "virtio"
	}
	return true
}

// impliedControllers are those that libvirt adds where devices need them and the domain has none.
func (d document) impliedControllers() []*node {
	var implied []*node
	need := func(kind string, needed bool) {
		if needed && withAttr(d.All("devices", "controller"), "type", kind) == nil {
			implied = append(implied, xmltree.Newf(`<controller type="%s"/>`, kind))
		}
	}
	p, _ := platform.For(d.arch())
	need("usb", p.Traits().ImpliesUSB)
	need("scsi", withAttr(d.All("devices", "disk", "target"), "bus", "scsi") != nil)
	need("virtio-serial", withAttr(d.All("devices", "channel", "target"), "type", "virtio") != nil)
	return implied
}
