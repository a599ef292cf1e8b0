package redefine

import (
	"fmt"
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

// keepPasswords adds to the file what 'virsh dumpxml' leaves out without
// --security-info, and says what becomes of each stored password.
func (k *keeper) keepPasswords() error {
	displays := k.file.All("devices", "graphics")
	var orphans []string
	for _, old := range k.stored.All("devices", "graphics") {
		kind := old.Attr("type")
		at := slices.IndexFunc(displays, func(display *xmltree.Node) bool { return display.Attr("type") == kind })
		if at >= 0 {
			k.keepPassword(old, displays[at])
			displays = slices.Delete(displays, at, at+1)
		} else if hasPassword(old) {
			orphans = append(orphans, kind)
		}
	}
	// The displays left are new. A password is not moved to one: the protocols limit it differently.
	open := slices.IndexFunc(displays, func(display *xmltree.Node) bool {
		return slices.Contains([]string{"vnc", "spice", "rdp"}, display.Attr("type")) && !hasPassword(display)
	})
	for _, kind := range orphans {
		if open >= 0 && !k.removePasswords {
			return fmt.Errorf("it replaces the %s display, which has a password, by a %s display without one; "+
				"nothing was changed\nadd passwd to its <graphics>, or give --remove-passwords",
				kind, displays[open].Attr("type"))
		}
		k.notef("the %s password goes with its display, which the file lacks", kind)
	}
	k.keepCookies()
	return nil
}

// hasPassword counts an empty one, with which QEMU lets no VNC client in.
func hasPassword(display *xmltree.Node) bool {
	_, has := display.Attrs["passwd"]
	return has
}

func (k *keeper) keepPassword(old, display *xmltree.Node) {
	kind := old.Attr("type")
	switch {
	case !hasPassword(old):
	case hasPassword(display):
		if display.Attr("passwd") == "" && old.Attr("passwd") != "" {
			k.Unprotected = append(k.Unprotected, kind)
		} else if display.Attr("passwd") != old.Attr("passwd") {
			k.notef("the file changes the %s password", kind)
		}
	case k.removePasswords:
		k.Unprotected = append(k.Unprotected, kind)
	default:
		display.PutAttr("passwd", old.Attr("passwd"))
		for _, attr := range []string{"username", "passwdValidTo", "connected"} {
			if display.Attr(attr) == "" {
				display.SetAttr(attr, old.Attr(attr))
			}
		}
		k.notef("the stored %s password is kept, since the file gives none; --remove-passwords removes it", kind)
	}
}

// keepCookies gives a network disk's cookies only to the same image on the same server.
func (k *keeper) keepCookies() {
	sources := diskSources(k.file)
	for _, old := range diskSources(k.stored) {
		cookies := old.Find("cookies")
		if cookies == nil {
			continue
		}
		at := slices.IndexFunc(sources, func(source *xmltree.Node) bool {
			return source.Attr("protocol") == old.Attr("protocol") && source.Attr("name") == old.Attr("name") &&
				source.Find("host").Attr("name") == old.Find("host").Attr("name")
		})
		switch {
		case at >= 0 && sources[at].Find("cookies") != nil:
		case at < 0 || k.removePasswords:
			k.notef("the stored cookies of the disk %s are removed", old.Attr("name"))
		default:
			sources[at].Append(cookies)
			k.notef("the stored cookies of the disk %s are kept, since the file gives none; "+
				"--remove-passwords removes them", old.Attr("name"))
		}
	}
}

// diskSources includes those of backing stores.
func diskSources(domain *xmltree.Node) (sources []*xmltree.Node) {
	for _, disk := range domain.All("devices", "disk") {
		for layer := disk; layer != nil; layer = layer.Find("backingStore") {
			sources = append(sources, layer.All("source")...)
		}
	}
	return sources
}
