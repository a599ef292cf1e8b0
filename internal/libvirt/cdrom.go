package libvirt

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// addCDROM puts a CD on virtio-scsi. q35's own SATA controller would need no port,
// but cloud kernels have no driver for it, so cloud-init would never see a seed there.
func (d document) addCDROM(file string, log *remark.Log) {
	if disk := d.diskWith(file); disk != nil {
		if disk.Find("target").Attr("bus") == "sata" {
			log.Notef("the base has %s on SATA, where cloud kernels do not see it; "+
				"remove that disk from the base to have --cdrom put it on virtio-scsi", file)
		}
		return
	}
	drives := d.scsiDrives()
	place := scsiDrive{controller: d.virtioSCSI(drives)}
	for slices.Contains(drives, place) {
		place.target++
	}
	address := xmltree.Newf(`<address type="drive" controller="%d" bus="0" target="%d" unit="0"/>`,
		place.controller, place.target)
	driver := xmltree.Newf(`<driver name="qemu" type="raw"/>`)
	d.addDisk(file, "cdrom", driver, d.freeTarget("sd", "scsi"), xmltree.Newf("<readonly/>"), address)
}

// scsiDrive is a SCSI address without its unit.
type scsiDrive struct{ controller, target int }

// scsiDrives lists the addresses in use. libvirt gives a drive without an address
// a unit of target 0, starting at controller 0.
func (d document) scsiDrives() []scsiDrive {
	var drives []scsiDrive
	for _, device := range d.devices().Children {
		isDisk := device.Name == "disk" && device.Find("target").Attr("bus") == "scsi"
		if isDisk || device.Name == "hostdev" && device.Attr("type") == "scsi" {
			address := device.Find("address")
			drives = append(drives, scsiDrive{number(address.Attr("controller")), number(address.Attr("target"))})
		}
	}
	return drives
}

// virtioSCSI returns the index of a virtio-scsi controller. It adds one if need be,
// after those that the domain has and those that its drives imply.
func (d document) virtioSCSI(drives []scsiDrive) int {
	index := 0
	for _, controller := range allWithAttr(d.All("devices", "controller"), "type", "scsi") {
		if controller.Attr("model") == "virtio-scsi" && controller.Attr("index") != "" {
			return number(controller.Attr("index"))
		}
		index = max(index, number(controller.Attr("index"))) + 1
	}
	for _, drive := range drives {
		index = max(index, drive.controller+1)
	}
	add(d.devices(), xmltree.Newf(`<controller type="scsi" index="%d" model="virtio-scsi"/>`, index))
	return index
}
