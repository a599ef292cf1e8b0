package libvirt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/libvirt/secret"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// cliqueProperty tells NVIDIA's driver which GPUs may use peer-to-peer DMA.
const cliqueProperty = "x-nv-gpudirect-clique"

func (d document) qemuArgs() []*node { return d.All(qemu+"commandline", qemu+"arg") }

// override returns the QEMU properties that the domain sets on a device, or nil.
func (d document) override(device *node) *node {
	return withAttr(d.All(qemu+"override", qemu+"device"), "alias", device.Find("alias").Attr("name"))
}

// overridden returns the value that the domain's override gives a property of a device, or "".
func (d document) overridden(device *node, property string) string {
	return withAttr(d.override(device).All(qemu+"frontend", qemu+"property"), "name", property).Attr("value")
}

// joinClique puts a GPU into clique 0. An override finds its device by a user alias.
func (d document) joinClique(gpu *node, host hostscan.Address) {
	if alias := ensure(gpu, "alias"); !strings.HasPrefix(alias.Attr("name"), "ua-") {
		alias.SetAttr("name", "ua-gpu-"+strings.NewReplacer(":", "-", ".", "-").Replace(host.String()))
	}
	if d.override(gpu) == nil {
		override := xmltree.Newf(`<device alias="%s"><frontend/></device>`, gpu.Find("alias").Attr("name"))
		ensure(d.node, qemu+"override").Append(override)
	}
	frontend := ensure(d.override(gpu), qemu+"frontend")
	if withAttr(frontend.Children, "name", cliqueProperty) == nil {
		frontend.Append(xmltree.Newf(`<property name="%s" type="unsigned" value="0"/>`, cliqueProperty))
	}
}

// namesHardware matches a raw QEMU argument that names a bus, a hostdev or a part of the i440fx chipset.
var namesHardware = lazy.Regexp(`pci\.|hostdev|PIIX|i440FX`)

// dropStaleOverrides removes the base's QEMU overrides for devices that are
// gone, and warns of raw arguments that may name them.
func (d document) dropStaleOverrides(log *remark.Log) {
	for _, arg := range d.qemuArgs() {
		if value := arg.Attr("value"); namesHardware().MatchString(value) {
			log.Notef("--base: the QEMU argument %q is kept, "+
				"but the buses and devices that it may name have changed; check it",
				secret.Shown(secret.QEMUArgument, value))
		}
	}
	for _, override := range d.All(qemu+"override", qemu+"device") {
		alias := override.Attr("alias")
		hasAlias := func(n *node) bool { return n.Find("alias").Attr("name") == alias }
		if !slices.ContainsFunc(d.devices().Children, hasAlias) {
			override.Remove()
		}
	}
	removeIfEmpty(d.Find(qemu + "override"))
}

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
	experimental := "x-" + name // as the downstream port spells it
	values := []string{d.overridden(port, name), d.overridden(port, experimental)}
	for _, child := range port.Children {
		values = append(values, child.Attr(name))
	}
	for _, arg := range slices.Backward(d.qemuArgs()) { // the last -global counts
		key, value, _ := strings.Cut(arg.Attr("value"), "=")
		if key == device+"."+name || key == device+"."+experimental {
			values = append(values, value)
		}
	}
	return cmp.Or(values...)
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
