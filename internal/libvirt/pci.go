package libvirt

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// plugOf reads the guest address of a device or a controller.
func plugOf(n *node) guest.Plug {
	a := n.Find("address")
	if a.Attr("type") != "pci" {
		return guest.Plug{}
	}
	return guest.Plug{Controller: guest.ControllerIndex(number(a.Attr("bus"))), Slot: uint8(number(a.Attr("slot"))), Function: uint8(number(a.Attr("function")))}
}

// sourceOf returns the host function that a device passes through, as a <hostdev> or as an <interface>.
func sourceOf(device *node) (host hostscan.Address, passes bool) {
	a, kind := device.Find("source", "address"), device.Attr("type")
	isPCI := device.Name == "hostdev" && kind == "pci" || device.Name == "interface" && kind == "hostdev" && a.Attr("type") == "pci"
	return hostscan.Address{
		Domain: uint32(number(a.Attr("domain"))), Bus: uint8(number(a.Attr("bus"))),
		Slot: uint8(number(a.Attr("slot"))), Function: uint8(number(a.Attr("function"))),
	}, isPCI && a != nil
}

func isPassed(device *node) bool {
	_, passes := sourceOf(device)
	return passes
}

func isPCIController(device *node) bool {
	return device.Name == "controller" && device.Attr("type") == "pci"
}

// devicesWhere returns the children of <devices> that keep accepts.
func (d document) devicesWhere(keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(d.devices().Children), func(n *node) bool { return !keep(n) })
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
	raw := d.rawInitiators()
	for _, n := range d.devicesWhere(isPassed) {
		host, _ := sourceOf(n)
		g.Devices = append(g.Devices, guest.Device{
			Host: host, Plug: plugs[n], Managed: n.Attr("managed") == "yes", IOMMUFD: d.usesIOMMUFD(n),
			NoROM: n.Find("rom").Attr("enabled") == "no", Interface: n.Name == "interface", Initiators: initiatorsOf(n, raw),
			PlainVFIO: asksForPlainVFIO(n), Clique: d.overridden(n, cliqueProperty) != "",
		})
	}
	for _, n := range d.devices().Children {
		if !isPassed(n) && !isPCIController(n) && g.RootAbove(plugs[n].Controller).Model.IsExpander() {
			g.Strays = append(g.Strays, plugs[n])
		}
	}
	slices.SortStableFunc(g.Devices, func(a, b guest.Device) int { return a.Host.Compare(b.Host) })
	plan.Number(g)
	return err
}

func asksForPlainVFIO(device *node) bool {
	return slices.Contains([]string{"vfio-pci", "vfio_pci"}, device.Find("driver").Attr("model"))
}

func (d document) usesIOMMUFD(device *node) bool {
	return cmp.Or(device.Find("driver").Attr("iommufd"), d.Find("iommufd").Attr("enabled")) == "yes"
}

func (d document) writePCI(g *guest.Layout) {
	var plugs []guest.Plug
	for _, c := range g.Controllers {
		plugs = append(plugs, c.Plug)
	}
	for _, device := range g.Devices {
		plugs = append(plugs, device.Plug)
	}
	d.writeControllers(g.Controllers, plugs)

	// A device that the base has keeps its element, for its alias, driver, boot order, MAC and VLAN.
	elements := map[hostscan.Address]*node{}
	for _, n := range d.devicesWhere(isPassed) {
		if host, _ := sourceOf(n); g.Passes(host) && elements[host] == nil {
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
		n := d.devices().Insert(at+i, xmltree.Newf(`<controller type="pci" index="%d" model="%s"/>`, c.Index, c.Model))
		if devices, isSwitchPort := switchPorts[c.Model]; isSwitchPort {
			n.Append(xmltree.Newf(`<model name="%s"/>`, devices.classic))
		}
		switch {
		case c.Model.IsPort():
			target := n.Append(xmltree.Newf(`<target chassis="%d" port="%d"/>`, c.Chassis, c.Plug.Slot<<3|c.Plug.Function))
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

const addressAttrs = `domain="0x%04x" bus="0x%02x" slot="0x%02x" function="0x%x"`

func newHostdev(host hostscan.Address) *node {
	return xmltree.Newf(`<hostdev mode="subsystem" type="pci" managed="yes"><source><address `+addressAttrs+`/></source></hostdev>`,
		host.Domain, host.Bus, host.Slot, host.Function)
}

// setPlug gives n its guest address. all holds the other plugs, since a guest
// looks past function 0 of a slot only if that says that there are more.
func setPlug(n *node, plug guest.Plug, all []guest.Plug) {
	if plugOf(n) != plug {
		replace(n, xmltree.Newf(`<address type="pci" `+addressAttrs+`/>`, 0, plug.Controller, plug.Slot, plug.Function))
	}
	hasMore := plug.Function == 0 && slices.Contains(all, guest.Plug{Controller: plug.Controller, Slot: plug.Slot, Function: 1})
	n.Find("address").SetAttr("multifunction", map[bool]string{true: "on"}[hasMore])
}
