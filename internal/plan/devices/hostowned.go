package devices

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// offered leaves out the devices that neither the default nor a kind's selector stands for.
func (c *chooser) offered(devices []hostscan.Device) (offered []hostscan.Device) {
	for _, d := range devices {
		if !topo.IsHostDisplay(c.host, d) && !topo.BehindVMD(d) {
			offered = append(offered, d)
		} else if !c.excluded.has(d) {
			c.withheld[d.Address] = true
		}
	}
	return offered
}

// whyWithheld says why offered leaves d out, and how to get it.
func (c *chooser) whyWithheld(d hostscan.Device) string {
	name, kind := c.name.Full(d.Address), "boot"
	if topo.BehindVMD(d) {
		text := name + " lies behind a VMD controller, and cannot go by itself; turn VMD off in the firmware"
		if controller, found := vmdOf(d, c.host.Devices); found {
			text += fmt.Sprintf(", or name the controller, %s, in its place", controller.Address)
		}
		return text
	}
	if d.Integrated {
		kind = "integrated"
	}
	return fmt.Sprintf("%s is the host's %s display; --force-device %s adds it", name, kind, d.Address)
}

func vmdOf(d hostscan.Device, among []hostscan.Device) (controller hostscan.Device, found bool) {
	return list.Find(among, func(other hostscan.Device) bool { return topo.IsVMDOf(other, d) })
}

// checkWithheld looks at the host's displays, and at what lies behind VMD.
func (c *chooser) checkWithheld(chosen []hostscan.Device) {
	for _, d := range c.host.Devices {
		name, withController := c.name.Full(d.Address), false
		if topo.BehindVMD(d) {
			_, withController = vmdOf(d, chosen)
		}
		switch {
		case withController && (c.chosen.has(d) || c.excluded.has(d)):
			c.BadSettingf("devices", "%s goes wherever its VMD controller does; name only the controller", name)
		case withController && d.Kind() != hostscan.KindBridge:
			c.Notef("%s leaves the host with its VMD controller; the guest needs the vmd driver to see it", name)
		case c.chosen.has(d) && topo.BehindVMD(d):
			c.Unsupportedf("exclude", "%s; or leave it out with --exclude %s", c.whyWithheld(d), d.Address)
		case c.chosen.has(d) && d.BootDisplay:
			c.Notef("%s is the host's boot display, and is passed through: the host loses its console there; "+
				"--exclude %s keeps it", name, d.Address)
		case c.withheld.has(d) && !c.chosen.has(d):
			c.Notef("left out: %s", c.whyWithheld(d))
		}
	}
}

var controllers = map[hostscan.Class]string{
	0x0104: "RAID controller", 0x0106: "SATA controller", 0x0200: "Ethernet controller", 0x0300: "display",
	0x0c03: "USB controller",
}

// describe gives "the USB controller 0000:16:00.0".
func (c *chooser) describe(d hostscan.Device) string {
	class := cmp.Or(controllers[d.Class], "function of class "+d.Class.String()+" at")
	return "the " + class + " " + c.name.Full(d.Address)
}

// isHostController reports whether d serves the host itself. A function on the card of a
// GPU or NIC, such as its audio or USB-C, does not, nor one on a card that was asked for.
func (c *chooser) isHostController(d hostscan.Device) bool {
	const audio, hostBridge, systemPeripheral, instrumentation = 0x0403, 0x0600, 0x0880, 0x1300
	inert := d.Driver == "" && slices.Contains([]hostscan.Class{hostBridge, systemPeripheral, instrumentation}, d.Class)
	if c.asked.has(d) || topo.OnVFIO(d) || inert || topo.IsDataDirect(d) || d.Kind() == hostscan.KindBridge {
		return false
	}
	card := list.Filter(c.host.Devices, func(other hostscan.Device) bool { return other.Address.SameSlot(d.Address) })
	if slices.ContainsFunc(card, func(other hostscan.Device) bool { return other.Integrated }) {
		return d.Class != audio
	}
	hostKinds := []hostscan.Kind{hostscan.KindOther, hostscan.KindEthernet, hostscan.KindBridge}
	return topo.IsHostDisplay(c.host, d) || list.All(card, func(other hostscan.Device) bool {
		return !c.asked.has(other) && slices.Contains(hostKinds, other.Kind())
	})
}

// checkHostControllers refuses a choice that takes the host's controllers along.
func (c *chooser) checkHostControllers(chosen []hostscan.Device) {
	seen := set{}
	for _, d := range chosen {
		if seen.has(d) || topo.BehindVMD(d) || c.isHostController(d) {
			continue
		}
		unit := list.Filter(tenancy.Tied(c.host, d), func(other hostscan.Device) bool {
			tie := tenancy.TieOf(d, other)
			leavesHost := tie >= tenancy.SameGroup || tie == tenancy.SameCard && c.chosen.has(other)
			return leavesHost && !seen.has(other) && !c.excluded.has(other) && !topo.BehindVMD(other)
		})
		maps.Copy(seen, setOf(topo.Addresses(unit)))
		taken, causes := list.Filter(unit, c.isHostController), list.Filter(unit, c.asked.has)
		if len(taken) == 0 {
			continue
		}
		if len(causes) == 0 {
			causes = []hostscan.Device{d}
		}
		c.Unsupportedf("exclude", "%s cannot go without its card and its IOMMU group, which would take from the host "+
			"%s; move it to another slot, leave it out with --exclude %s, or give those up with --force-device %s",
			c.name.Full(causes[0].Address), strings.Join(list.Map(taken, c.describe), ", "),
			selectorOf(causes), selectorOf(taken))
	}
}

func selectorOf(devices []hostscan.Device) string {
	return strings.Join(list.Map(topo.Addresses(devices), hostscan.Address.String), ",")
}
