package domaindiff

import (
	"cmp"
	"maps"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// fillInPatterns match what libvirt's QEMU driver writes where the XML says nothing:
// an element as PATH, an attribute as PATH@NAME=VALUE, text as PATH=TEXT. A
// value is named wherever libvirt would choose no other, so that dropping a
// setting which is not the default still counts as a change.
var fillInPatterns = []string{
	`uuid(=.*)?`,
	`genid=.*`,
	`vcpu(=1|@placement=static)?`,
	`iothreadids/iothread(@id=.*)?`,
	`numatune/memory@(mode=strict|placement=(static|auto))`,
	`numatune/memnode@mode=strict`,
	`resource(/partition(=/machine)?)?`,
	`os(\[resolved\])?/(type@(arch=(x86_64|aarch64)|machine=pc-i440fx-.*))`,
	`os(\[resolved\])?/nvram(=.*|@(template|templateFormat|format)=.*)?`,
	`os\[resolved\]/(loader(=/usr/share/.*|@.*)?|firmware(/feature(@.*)?)?)`,
	`os/loader@(type=rom|format=raw)`,
	`cpu(@mode=custom|@match=exact|@check=(none|partial)|@migratable=on|/model(=qemu64|@fallback=(allow|forbid))?)?`,
	`cpu/(topology@(dies|clusters)=1|feature@policy=require|numa/cell@id=.*)`,
	`clock(@offset=utc)?`,
	`on_(poweroff|crash)(=destroy)?`,
	`on_reboot(=restart)?`,

	`devices/emulator(=/usr/(bin/(qemu-system-.*|kvm)|libexec/qemu-kvm))?`,
	`devices/[^/@]+/address(@.*)?`,
	`devices/(hostdev|interface)/source/address@(domain=0x0000|type=pci)`,
	`devices/hostdev@(mode=subsystem|managed=no)`,
	`devices/controller\[[\w-]+\]@index=.*`,
	`devices/controller\[(usb|sata|ide|fdc|scsi|virtio-serial|ccid)\](@type=.*)?`,
	`devices/controller\[usb\]@model=(qemu-xhci|piix3-uhci)`,
	`devices/controller\[scsi\]@model=lsilogic`,
	`devices/controller\[pci\]/model(@name=(pcie-root-port|pxb|pxb-pcie|x3130-upstream|xio3130-downstream))?`,
	`devices/controller\[pci\]/model@name=(pci|pcie-pci|i82801b11)-bridge`,
	`devices/controller\[pci\]/target(@(chassis|chassisNr|port|busNr)=.*)?`,
	`devices/disk\[\w+\](@type=file|@device=disk|/driver(@name=qemu|@type=raw)?)`,
	`devices/disk\[cdrom\]/readonly`,
	`devices/filesystem@(type=mount|accessmode=passthrough)`,
	`devices/interface/(mac(@address=.*)?|model(@type=rtl8139)?)`,
	`devices/serial/target(@type=(isa|system)-serial|@port=.*|/model(@name=((isa|pci|usb)-serial|pl011))?)?`,
	`devices/console/target(@type=serial|@port=.*)?`,
	`devices/input(@type=(mouse|keyboard)|@bus=ps2)?`,
	`devices/input\[tablet\]@bus=usb`,
	`devices/graphics(@port=-1|@autoport=yes|@listen=.*|/listen(@type=(address|none))?)`,
	`devices/video/model@(heads=1|primary=yes|vram=(16384|65536)|ram=65536|vgamem=16384)`,
	`devices/audio(@id=1|@type=(none|spice))?`,
	`devices/memballoon(@model=virtio)?`,
	`devices/watchdog(@model=itco|@action=reset)?`,
	`devices/rng/backend=/dev/random`,
	`devices/tpm(@model=tpm-tis|/backend@version=2.0)`,
}

var fillIns = lazy.Regexp(`^/domain/(?:` + strings.Join(fillInPatterns, "|") + `)$`)

// pathOf adds a stored element to its parent's path, with the variant in
// brackets where the fill-ins depend on one.
func pathOf(parent string, n *xmltree.Node) string {
	var variant string
	switch {
	case n.Name == "controller":
		variant = n.Attr("type")
	case n.Name == "disk" && parent == devicesPath:
		variant = cmp.Or(n.Attr("device"), "disk")
	case n.Name == "input" && n.Attr("type") == "tablet":
		variant = "tablet"
	case n.Name == "os" && n.Attr("firmware") != "" && n.Find("loader").Value() != "":
		variant = "resolved" // newer releases store the firmware that they picked
	}
	if variant == "" {
		return parent + "/" + n.Name
	}
	return parent + "/" + n.Name + "[" + variant + "]"
}

// filledIn reports whether libvirt would have written all of n by itself.
func filledIn(parent string, n *xmltree.Node) bool {
	path := pathOf(parent, n)
	if !fillIns().MatchString(path) {
		return false
	}
	rest := withoutFillIns(path, n, &xmltree.Node{})
	return len(rest.Attrs) == 0 && rest.Text == "" &&
		list.All(n.Children, func(child *xmltree.Node) bool { return filledIn(path, child) })
}

// withoutFillIns copies stored, less the attributes and text that wanted leaves to libvirt.
func withoutFillIns(path string, stored, wanted *xmltree.Node) *xmltree.Node {
	n := *stored
	n.Attrs = maps.Clone(stored.Attrs)
	maps.DeleteFunc(n.Attrs, func(name, value string) bool {
		_, given := wanted.Attrs[name]
		return !given && fillIns().MatchString(path+"@"+name+"="+value)
	})
	if wanted.Text == "" && n.Text != "" && fillIns().MatchString(path+"="+n.Text) {
		n.Text = ""
	}
	return &n
}
