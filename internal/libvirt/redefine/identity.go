package redefine

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// keepIdentity adds what libvirt would otherwise choose afresh, and the guest would take for new hardware.
func (k *keeper) keepIdentity() {
	k.keepUUID()
	k.keepMachine()
	k.keepNVRAM()
	k.keepMACs()
}

func (k *keeper) keepUUID() {
	if k.file.Find("uuid") == nil {
		id := k.stored.Find("uuid").Value()
		k.file.Insert(0, xmltree.Newf("<uuid>%s</uuid>", id))
		k.Kept = append(k.Kept, "UUID "+id)
	}
}

// machineFamilies gives the prefix of the machine types that an alias stands for.
var machineFamilies = map[string]string{"q35": "pc-q35-", "pc": "pc-i440fx-", "": "pc-i440fx-", "virt": "virt-"}

func (k *keeper) keepMachine() {
	osType, machine := k.file.Find("os", "type"), k.stored.Find("os", "type").Attr("machine")
	family, isAlias := machineFamilies[osType.Attr("machine")]
	if osType != nil && isAlias && strings.HasPrefix(machine, family) {
		osType.SetAttr("machine", machine)
		k.Kept = append(k.Kept, "machine type "+machine)
	}
}

func (k *keeper) keepNVRAM() {
	os, old := k.file.Find("os"), k.stored.Find("os", "nvram")
	loader, nvram := os.Find("loader"), os.Find("nvram")
	uefi := os.Attr("firmware") == "efi" || loader.Attr("type") == "pflash"
	if !uefi || loader.Attr("stateless") == "yes" || nvram.Value() != "" || nvram.Find("source") != nil {
		return
	}
	path := old.Value()
	switch {
	case path != "" && nvram != nil:
		nvram.SetText(path)
	case path != "":
		// Without the old template, which would tie libvirt to the old firmware.
		os.Append(xmltree.Newf("<nvram>%s</nvram>", path)).SetAttr("format", old.Attr("format"))
	case old.Find("source") != nil && nvram == nil:
		os.Append(old)
	default:
		return
	}
	k.Kept = append(k.Kept, strings.TrimSpace("NVRAM "+old.Value()))
}

// keepMACs gives an interface the address of a stored one on the same network,
// or failing that of the next one left over.
func (k *keeper) keepMACs() {
	mac := func(nic *xmltree.Node) string { return strings.ToLower(nic.Find("mac").Attr("address")) }
	nics := k.file.All("devices", "interface")
	free := slices.DeleteFunc(k.stored.All("devices", "interface"), func(old *xmltree.Node) bool {
		return mac(old) == "" || slices.ContainsFunc(nics, func(nic *xmltree.Node) bool { return mac(nic) == mac(old) })
	})
	for _, fits := range []func(a, b *xmltree.Node) bool{sameNetwork, func(_, _ *xmltree.Node) bool { return true }} {
		nics = slices.DeleteFunc(nics, func(nic *xmltree.Node) bool {
			at := slices.IndexFunc(free, func(old *xmltree.Node) bool { return fits(old, nic) })
			if mac(nic) != "" || at < 0 {
				return false
			}
			k.setMAC(nic, mac(free[at]))
			free = slices.Delete(free, at, at+1)
			return true
		})
	}
}

func (k *keeper) setMAC(nic *xmltree.Node, address string) {
	if element := nic.Find("mac"); element != nil {
		element.SetAttr("address", address)
	} else {
		nic.Insert(0, xmltree.Newf(`<mac address="%s"/>`, address))
	}
	k.Kept = append(k.Kept, "MAC "+address)
}

func sameNetwork(a, b *xmltree.Node) bool {
	attrs := func(n *xmltree.Node) map[string]string {
		if n == nil {
			return nil
		}
		return n.Attrs
	}
	return a.Attr("type") == b.Attr("type") &&
		maps.Equal(attrs(a.Find("source")), attrs(b.Find("source"))) &&
		maps.Equal(attrs(a.Find("source", "address")), attrs(b.Find("source", "address")))
}
