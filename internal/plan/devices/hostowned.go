package devices

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// This file guards what is the host's own: its displays, its controllers and its VMD domains.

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
	name := c.name.Full(d.Address)
	switch {
	case topo.BehindVMD(d):
		text := name + " lies behind a VMD controller, and cannot be passed through by itself; " +
			"turn VMD off in the firmware"
		if controller, found := vmdOf(d, c.host.Devices); found {
			text += fmt.Sprintf(", or name the controller, %s, in its place", controller.Address)
		}
		return text
	case d.Integrated:
		return fmt.Sprintf("%s is the host's integrated display; --force-device %s adds it", name, d.Address)
	}
	return fmt.Sprintf("%s is the host's boot display; --force-device %s adds it", name, d.Address)
}

func vmdOf(d hostscan.Device, among []hostscan.Device) (controller hostscan.Device, found bool) {
	return list.Find(among, func(other hostscan.Device) bool { return topo.IsVMDOf(other, d) })
}

// checkVMD refuses a function behind a VMD controller, and notes those that go with a chosen controller.
func (c *chooser) checkVMD(chosen []hostscan.Device) {
	for _, d := range topo.Filter(c.host.Devices, topo.BehindVMD) {
		name := c.name.Full(d.Address)
		switch _, withController := vmdOf(d, chosen); {
		case c.chosen.has(d) && withController:
			c.BadSettingf("devices",
				"%s vanishes when its VMD controller is passed through; name only the controller", name)
		case c.chosen.has(d):
			c.Unsupportedf("exclude", "%s; or leave it out with --exclude %s", c.whyWithheld(d), d.Address)
		case withController && c.excluded.has(d):
			c.BadSettingf("exclude",
				"%s is excluded, but lies behind a VMD controller that is chosen; exclude both or neither", name)
		case withController && d.Kind() != hostscan.KindBridge:
			c.Notef("%s leaves the host with its VMD controller; the guest needs the vmd driver to see it", name)
		case c.withheld.has(d):
			c.Notef("left out: %s", c.whyWithheld(d))
		}
	}
}

func (c *chooser) noteDisplays(chosen []hostscan.Device) {
	for _, d := range c.devices(c.withheld) {
		if !c.chosen.has(d) && !topo.BehindVMD(d) {
			c.Notef("left out: %s", c.whyWithheld(d))
		}
	}
	for _, d := range chosen {
		if d.BootDisplay {
			c.Notef("%s is the host's boot display, and is passed through: the host loses its console there; "+
				"--exclude %s keeps it", c.name.Full(d.Address), d.Address)
		}
	}
}

// controllers names the classes that a message may have to name.
var controllers = map[hostscan.Class]string{
	0x0101: "IDE controller", 0x0104: "RAID controller", 0x0106: "SATA controller", 0x0107: "SAS controller",
	0x0200: "Ethernet controller", 0x0280: "network controller", 0x0300: "display", 0x0380: "display",
	0x0403: "audio device", 0x0601: "ISA bridge", 0x0c03: "USB controller", 0x0c05: "SMBus controller",
	0x0c07: "IPMI interface", 0x1080: "security processor",
}

// describe gives "the USB controller 0000:16:00.0".
func (c *chooser) describe(d hostscan.Device) string {
	const aspeed, matrox = 0x1a03, 0x102b
	name, known := controllers[d.Class]
	if !known {
		name = "function of class " + d.Class.String() + " at"
	}
	if d.ID.Vendor == aspeed || d.ID.Vendor == matrox {
		name = "BMC's " + name
	}
	return "the " + name + " " + c.name.Full(d.Address)
}

// isHostController reports whether d serves the host itself. A function on the card of a
// GPU or NIC, such as its audio or USB-C, does not, nor one on a card that was asked for.
func (c *chooser) isHostController(d hostscan.Device) bool {
	const audio, hostBridge, systemPeripheral, instrumentation = 0x0403, 0x0600, 0x0880, 0x1300
	inert := d.Driver == "" && slices.Contains([]hostscan.Class{hostBridge, systemPeripheral, instrumentation}, d.Class)
	if c.asked.has(d) || topo.OnVFIO(d) || inert || topo.IsDataDirect(d) || d.Kind() == hostscan.KindBridge {
		return false
	}
	card := topo.Filter(c.host.Devices, func(other hostscan.Device) bool { return other.Address.SameSlot(d.Address) })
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
		var taken, causes []hostscan.Device
		for _, other := range c.host.Devices {
			tie := tenancy.TieOf(d, other)
			leavesHost := tie >= tenancy.SameGroup || tie == tenancy.SameCard && c.chosen.has(other)
			if !leavesHost || seen.has(other) || c.excluded.has(other) || topo.BehindVMD(other) {
				continue
			}
			seen[other.Address] = true
			if c.isHostController(other) {
				taken = append(taken, other)
			} else if c.asked.has(other) {
				causes = append(causes, other)
			}
		}
		if len(taken) == 0 {
			continue
		}
		if len(causes) == 0 {
			causes = []hostscan.Device{d}
		}
		unit := "card"
		if d.IOMMUGroup != nil {
			unit = fmt.Sprint("IOMMU group, ", *d.IOMMUGroup)
		}
		c.Unsupportedf("exclude", "%s cannot go without its whole %s, which would take from the host %s; move it to a "+
			"slot with a group of its own, leave it out with --exclude %s, or give those up with --force-device %s",
			c.name.Full(causes[0].Address), unit, strings.Join(list.Map(taken, c.describe), ", "),
			strings.Join(Selectors(causes), ","), strings.Join(Selectors(taken), ","))
	}
}
