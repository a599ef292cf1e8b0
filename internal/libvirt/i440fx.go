package libvirt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// i440fxTypes matches QEMU's default machine under all its names, the distributions' too.
var i440fxTypes = lazy.Regexp(`^(|pc|ubuntu|pc-i440fx-.*|pc-[01]\.\d+|rhel6\..*)$`)

func (d document) isI440FX() bool {
	return cmp.Or(d.arch(), "x86_64") == "x86_64" && i440fxTypes().MatchString(d.machine())
}

// convertToQ35 replaces the chipset, since i440fx has no PCI Express. Every device stays, on the buses that q35 has.
func (d document) convertToQ35(log *remark.Log) {
	log.Notef("--base: the machine %s has no PCI Express, and becomes q35. To the guest that is a new mainboard: "+
		"interfaces get new names, so match them by MAC; UEFI may lose its boot entry, and fall back on "+
		"EFI/BOOT/BOOTX64.EFI; Windows may ask to be activated again; and a saved state cannot be resumed",
		cmp.Or(d.machine(), "pc"))
	d.Find("os", "type").SetAttr("machine", "q35")

	hasUSB := false
	for _, device := range slices.Clone(d.devices().Children) {
		if device.Find("address").Attr("type") == "pci" {
			device.RemoveAll("address")
		}
		kind, model := device.Attr("type"), device.Attr("model")
		switch {
		case isPCIController(device) && controllerOf(device).Model.IsRoot():
			device.SetAttr("model", string(guest.Root))
		case isPCIController(device), device.Name == "controller" && kind == "ide":
			device.Remove()
		case device.Name == "controller" && kind == "usb" && number(device.Attr("index")) == 0 && model != "none":
			// The first USB bus was the chipset's, or a set of companions that need fixed addresses.
			if hasUSB {
				device.Remove()
			} else if !strings.Contains(model, "xhci") {
				device.SetAttr("model", "qemu-xhci")
				device.RemoveAll("master")
				log.Notef("--base: the USB controller becomes qemu-xhci")
			}
			hasUSB = true
		case device.Name == "disk":
			d.moveOffIDE(device, log)
		}
	}
}

func (d document) moveOffIDE(disk *node, log *remark.Log) {
	target := disk.Find("target")
	onIDE := target.Attr("bus") == "ide" || target.Attr("bus") == "" && strings.HasPrefix(target.Attr("dev"), "hd")
	if !onIDE {
		return
	}
	name := d.freeTarget("sd", "sata").Attr("dev")
	log.Notef("--base: the IDE drive %s becomes the SATA drive %s; "+
		"the guest needs an AHCI driver to see it, in its initramfs if it boots from it", target.Attr("dev"), name)
	target.SetAttr("dev", name)
	target.SetAttr("bus", "sata")
	disk.RemoveAll("address")
}
