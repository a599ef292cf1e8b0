package libvirt

import (
	"errors"
	"slices"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// Personalize makes a base fit for one of several guests. What must differ between
// them is taken out, and libvirt gives each its own when it is defined.
func Personalize(base string) ([]byte, error) {
	d, err := parse([]byte(base))
	if err != nil {
		return nil, err
	}
	d.RemoveAll("uuid", "genid")
	for _, nvram := range d.All("os", "nvram") {
		if nvram.Attr("template") != "" {
			d.Find("os").Append(xmltree.Newf(`<nvram template="%s"/>`, nvram.Attr("template")))
		}
		nvram.Remove()
	}
	for _, device := range slices.Concat(d.All("devices", "hostdev"), d.All("devices", "interface")) {
		switch kind := device.Attr("type"); {
		case device.Name == "hostdev" && kind == "pci":
			device.Remove()
		case device.Name == "hostdev" || kind == "hostdev":
			return nil, errors.New("it passes a host device other than by a PCI <hostdev>, which only one guest could have; remove that")
		default:
			device.RemoveAll("mac", "target")
		}
	}
	return []byte(d.String()), nil
}

// WritableDisks names the storage that a domain writes to and does not share.
func WritableDisks(text []byte) []string {
	d, _ := parse(text)
	var names []string
	for _, disk := range d.All("devices", "disk") {
		source := disk.Find("source")
		if source == nil || disk.Find("readonly") != nil || disk.Find("shareable") != nil || disk.Attr("device") == "cdrom" {
			continue
		}
		switch {
		case source.Attr("volume") != "":
			names = append(names, source.Attr("pool")+"/"+source.Attr("volume"))
		case source.Attr("protocol") != "":
			names = append(names, source.Attr("protocol")+":"+source.Attr("name"))
		case source.Attr("file")+source.Attr("dev") != "":
			names = append(names, source.Attr("file")+source.Attr("dev"))
		}
	}
	return names
}
