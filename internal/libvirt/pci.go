package libvirt

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// addressIn reads an <address> element. What it lacks is 0.
func addressIn(a *node) hostscan.Address {
	part := func(name string) uint8 { return uint8(number(a.Attr(name))) }
	domain := uint32(number(a.Attr("domain")))
	return hostscan.Address{Domain: domain, Bus: part("bus"), Slot: part("slot"), Function: part("function")}
}

// plugOf reads the guest address of a device or a controller.
func plugOf(n *node) guest.Plug {
	element := n.Find("address")
	if element.Attr("type") != "pci" {
		return guest.Plug{}
	}
	a, controller := addressIn(element), guest.ControllerIndex(number(element.Attr("bus")))
	return guest.Plug{Controller: controller, Slot: a.Slot, Function: a.Function}
}

// isPassed reports whether a device passes a host's PCI function through, as a <hostdev> or as an <interface>.
func isPassed(device *node) bool {
	a, kind := device.Find("source", "address"), device.Attr("type")
	return device.Name == "hostdev" && kind == "pci" && a != nil ||
		device.Name == "interface" && kind == "hostdev" && a.Attr("type") == "pci"
}

// sourceOf reads the host address of a passed device.
func sourceOf(device *node) hostscan.Address { return addressIn(device.Find("source", "address")) }

func isPCIController(device *node) bool {
	return device.Name == "controller" && device.Attr("type") == "pci"
}

// noIndex marks a controller that leaves its index to libvirt.
const noIndex guest.ControllerIndex = -1

func controllerOf(n *node) guest.Controller {
	target := n.Find("target")
	c := guest.Controller{
		Index: guest.ControllerIndex(number(n.Attr("index"))), Model: guest.Model(n.Attr("model")), Plug: plugOf(n),
		BusNr: number(target.Attr("busNr")), NoHotplug: target.Attr("hotplug") == "off",
	}
	if n.Attr("index") == "" && !c.Model.IsRoot() {
		c.Index = noIndex
	}
	if c.Model.IsPort() {
		c.Chassis = number(cmp.Or(target.Attr("chassis"), n.Attr("index")))
	}
	if cell := target.Find("node"); cell != nil {
		c.Cell = new(guest.CellID(number(cell.Value())))
	}
	return c
}

// readPCI fills in g's controllers and devices, at the addresses that libvirt would give them.
func (d document) readPCI(g *guest.Layout) error {
	plugs, err := d.complete(g)
	d.readSMMUs(g)
	g.Devices = d.passedDevices(plugs)
	for _, n := range d.devicesWhere(isEmulated) {
		if g.RootAbove(plugs[n].Controller).Model.IsExpander() {
			g.Strays = append(g.Strays, plugs[n])
		}
	}
	plan.Number(g)
	return err
}

func isEmulated(device *node) bool { return !isPassed(device) && !isPCIController(device) }

// passedDevices is in host address order.
func (d document) passedDevices(plugs map[*node]guest.Plug) []guest.Device {
	raw := d.rawInitiators()
	devices := list.Map(d.devicesWhere(isPassed), func(n *node) guest.Device {
		initiators := append(setIn[guest.CellID](n.Find("acpi"), "nodeset"), raw[n]...)
		slices.Sort(initiators)
		return guest.Device{
			Host: sourceOf(n), Plug: plugs[n], Initiators: slices.Compact(initiators), Interface: n.Name == "interface",
			Managed: n.Attr("managed") == "yes", IOMMUFD: d.usesIOMMUFD(n), PlainVFIO: asksForPlainVFIO(n),
			NoROM: n.Find("rom").Attr("enabled") == "no", Clique: d.overridden(n, cliqueProperty) != "",
		}
	})
	slices.SortStableFunc(devices, func(a, b guest.Device) int { return a.Host.Compare(b.Host) })
	return devices
}

func asksForPlainVFIO(device *node) bool {
	return slices.Contains([]string{"vfio-pci", "vfio_pci"}, device.Find("driver").Attr("model"))
}

func (d document) usesIOMMUFD(device *node) bool {
	return cmp.Or(device.Find("driver").Attr("iommufd"), d.Find("iommufd").Attr("enabled")) == "yes"
}

func (d document) writePCI(g *guest.Layout) {
	plugs := list.Map(g.Controllers, func(c guest.Controller) guest.Plug { return c.Plug })
	for _, device := range g.Devices {
		plugs = append(plugs, device.Plug)
	}
	d.writeControllers(g.Controllers, plugs)

	// A device that the base has keeps its element, for its alias, driver, boot order, MAC and VLAN.
	elements := map[hostscan.Address]*node{}
	for _, n := range d.devicesWhere(isPassed) {
		if host := sourceOf(n); g.Passes(host) && elements[host] == nil {
			elements[host] = n
		} else {
			n.Remove()
		}
	}
	for _, device := range g.Devices {
		n := elements[device.Host]
		if n == nil {
			n = add(d.devices(), newHostdev(device.Host))
		}
		if device.NoROM && n.Find("rom") == nil {
			add(n, xmltree.Newf(`<rom enabled="no"/>`))
		}
		if device.IOMMUFD && !d.usesIOMMUFD(n) {
			ensure(n, "driver").SetAttr("iommufd", "yes")
		}
		if asksForPlainVFIO(n) && !device.PlainVFIO {
			n.Find("driver").SetAttr("model", "")
		}
		setPlug(n, device.Plug, plugs)
		if device.Clique {
			d.joinClique(n, device.Host)
		}
	}
}

// writeControllers adds the controllers after those that the base keeps, which come first by index.
func (d document) writeControllers(controllers []guest.Controller, plugs []guest.Plug) {
	kept := d.devicesWhere(isPCIController)
	for _, n := range kept {
		if controllers[controllerOf(n).Index].NoHotplug {
			ensure(n, "target").SetAttr("hotplug", "off")
		}
	}
	at := slices.Index(d.devices().Children, kept[len(kept)-1]) + 1
	for i, c := range controllers[len(kept):] {
		n := d.devices().Insert(at+i, newController(c))
		if devices, isSwitchPort := switchPorts[c.Model]; isSwitchPort {
			n.Append(xmltree.Newf(`<model name="%s"/>`, devices.classic))
		}
		switch {
		case c.Model.IsPort():
			port := c.Plug.Slot<<3 | c.Plug.Function
			target := n.Append(xmltree.Newf(`<target chassis="%d" port="%d"/>`, c.Chassis, port))
			if c.NoHotplug {
				target.SetAttr("hotplug", "off")
			}
		case c.Model.IsExpander():
			target := n.Append(xmltree.Newf(`<target busNr="%d"/>`, c.BusNr))
			if c.Cell != nil {
				target.Append(xmltree.Newf("<node>%d</node>", *c.Cell))
			}
		}
		setPlug(n, c.Plug, plugs)
	}
}

func newController(c guest.Controller) *node {
	return xmltree.Newf(`<controller type="pci" index="%d" model="%s"/>`, c.Index, c.Model)
}

const addressAttrs = `domain="0x%04x" bus="0x%02x" slot="0x%02x" function="0x%x"`

func newHostdev(host hostscan.Address) *node {
	const start = `<hostdev mode="subsystem" type="pci" managed="yes"><source><address `
	return xmltree.Newf(start+addressAttrs+`/></source></hostdev>`, host.Domain, host.Bus, host.Slot, host.Function)
}

// setPlug gives n its guest address. all holds the other plugs, since a guest
// looks past function 0 of a slot only if that says that there are more.
func setPlug(n *node, plug guest.Plug, all []guest.Plug) {
	if plugOf(n) != plug {
		replace(n, xmltree.Newf(`<address type="pci" `+addressAttrs+`/>`, 0, plug.Controller, plug.Slot, plug.Function))
	}
	next, multifunction := plug, ""
	next.Function = 1
	if plug.Function == 0 && slices.Contains(all, next) {
		multifunction = "on"
	}
	n.Find("address").SetAttr("multifunction", multifunction)
}
