package domainxml

import (
	"cmp"
	"reflect"

	"libvirt.org/go/libvirtxml"
)

// Addresses returns the address field of every device. libvirtxml has some
// thirty device types with such a field and no interface in common.
func Addresses(devices *libvirtxml.DomainDeviceList) []**libvirtxml.DomainAddress {
	var found []**libvirtxml.DomainAddress
	visit := func(device reflect.Value) {
		if device.Kind() != reflect.Struct {
			return
		}
		if field := device.FieldByName("Address"); field.IsValid() {
			if address, ok := field.Addr().Interface().(**libvirtxml.DomainAddress); ok {
				found = append(found, address)
			}
		}
	}
	list := reflect.ValueOf(devices).Elem()
	for i := range list.NumField() {
		switch field := list.Field(i); field.Kind() {
		case reflect.Pointer:
			visit(field.Elem())
		case reflect.Slice:
			for j := range field.Len() {
				visit(field.Index(j))
			}
		}
	}
	return found
}

// Unplugged counts the emulated devices that libvirt will seek a root port for. One too
// many only leaves a spare port.
func Unplugged(devices *libvirtxml.DomainDeviceList) int {
	n := 0
	count := func(isPCI bool, address *libvirtxml.DomainAddress) {
		if _, plugged := PlugOf(address); isPCI && !plugged {
			n++
		}
	}
	// libvirt adds these controllers where devices need them and the domain has none.
	implied := map[string]bool{"usb": true}
	for _, d := range devices.Disks {
		bus := cmp.Or(d.Target, &libvirtxml.DomainDiskTarget{}).Bus
		count(bus == "virtio" || bus == "", d.Address)
		implied["scsi"] = implied["scsi"] || bus == "scsi"
	}
	for _, c := range devices.Channels {
		implied["virtio-serial"] = implied["virtio-serial"] || c.Target != nil && c.Target.VirtIO != nil
	}
	for _, c := range devices.Controllers {
		count(c.Type != "sata" && c.Type != "pci" && c.Model != "none", c.Address)
		implied[c.Type] = false
	}
	for _, needed := range implied {
		count(needed, nil)
	}
	for _, d := range devices.Interfaces {
		count(true, d.Address)
	}
	for _, d := range devices.Filesystems {
		count(true, d.Address)
	}
	for _, d := range devices.RNGs {
		count(true, d.Address)
	}
	for _, d := range devices.Inputs {
		count(d.Bus == "virtio", d.Address)
	}
	for _, d := range devices.Hostdevs {
		count(d.SubsysMDev != nil, d.Address)
	}
	if devices.VSock != nil {
		count(true, devices.VSock.Address)
	}
	return n
}
