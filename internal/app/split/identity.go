package split

import (
	"errors"
	"slices"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// baseName returns the name in a base, or "".
func baseName(base []byte) string {
	root, _ := xmltree.Parse(string(base))
	return root.Find("name").Value()
}

// personalize makes a base fit for guest n. What must differ between guests is
// taken out, and libvirt gives each its own when it is defined.
func personalize(base []byte, n int) ([]byte, error) {
	text := numbered(string(base), n)
	root, err := xmltree.Parse(text)
	if err != nil {
		return nil, err
	}
	edit := xmltree.Edit(text)
	for _, element := range slices.Concat(root.All("uuid"), root.All("genid"), root.All("devices", "interface", "mac"), root.All("devices", "interface", "target")) {
		edit.Remove(element)
	}
	for _, nvram := range root.All("os", "nvram") {
		if edit.Remove(nvram); nvram.Attr("template") != "" {
			edit.Prepend(root.Find("os"), `<nvram template="`+xmltree.Escape(nvram.Attr("template"))+`"/>`)
		}
	}
	for _, device := range slices.Concat(root.All("devices", "hostdev"), root.All("devices", "interface")) {
		switch kind := device.Attr("type"); {
		case device.Name == "hostdev" && kind == "pci":
			edit.Remove(device)
		case device.Name == "hostdev" || kind == "hostdev":
			return nil, errors.New("it passes a host device other than by a PCI <hostdev>, which only one guest could have; remove that")
		}
	}
	return []byte(edit.String()), nil
}
