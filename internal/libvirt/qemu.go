package libvirt

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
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

// global returns the value that the last raw "-global DEVICE.PROPERTY=VALUE" gives a property, or "".
func (d document) global(device, property string) string {
	var last string
	for _, arg := range d.qemuArgs() {
		if value, found := strings.CutPrefix(arg.Attr("value"), device+"."+property+"="); found {
			last = value
		}
	}
	return last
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
				"but the buses and devices that it may name have changed; check it", value)
		}
	}
	for _, override := range d.All(qemu+"override", qemu+"device") {
		alias := override.Attr("alias")
		hasAlias := func(n *node) bool { return n.Find("alias").Attr("name") == alias }
		if !slices.ContainsFunc(d.devices().Children, hasAlias) {
			override.Remove()
			log.Notef("--base: the QEMU override for %s is dropped: no device has that alias any more", alias)
		}
	}
	removeIfEmpty(d.Find(qemu + "override"))
}
