package libvirt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
)

// switchPorts names QEMU's two devices for each kind of switch port. A plan states
// the classic one, since its ratings and its predicted ids hold for no other.
var switchPorts = map[guest.Model]struct{ classic, generic string }{
	guest.UpstreamPort:   {"x3130-upstream", "pcie-upstream-port"},
	guest.DownstreamPort: {"xio3130-downstream", "pcie-downstream-port"},
}

// controller is controllerOf, with what the whole document says of a generic switch port.
func (d document) controller(n *node) guest.Controller {
	c := controllerOf(n)
	devices, isSwitchPort := switchPorts[c.Model]
	device := cmp.Or(d.overridden(n, "driver"), n.Find("model").Attr("name"))
	if !isSwitchPort || device != devices.generic {
		return c
	}
	const defaultSpeed, defaultWidth = "64", "32"
	speed := cmp.Or(d.linkSetting(n, device, "speed"), defaultSpeed)
	width := cmp.Or(d.linkSetting(n, device, "width"), defaultWidth)
	c.Generic, c.Link = true, parseLink(speed, width)
	return c
}

// linkSetting returns a port's speed or width from the place that counts most, or "".
func (d document) linkSetting(port *node, device, name string) string {
	var stated string
	for _, child := range port.Children {
		stated = cmp.Or(stated, child.Attr(name))
	}
	experimental := "x-" + name // as the downstream port spells it
	return cmp.Or(d.overridden(port, name), d.overridden(port, experimental), stated,
		d.global(device, name), d.global(device, experimental))
}

// parseLink takes QEMU's values, in which 2.5 GT/s is "2_5". For others it gives the zero Link.
func parseLink(speed, width string) hostscan.Link {
	var link hostscan.Link
	link.Speed, _ = strconv.ParseFloat(strings.Replace(speed, "_", ".", 1), 64)
	link.Width, _ = strconv.Atoi(width)
	speeds, widths := []float64{2.5, 5, 8, 16, 32, 64}, []int{1, 2, 4, 8, 12, 16, 32}
	if !slices.Contains(speeds, link.Speed) || !slices.Contains(widths, link.Width) {
		return hostscan.Link{}
	}
	return link
}
