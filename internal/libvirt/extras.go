package libvirt

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// addExtras applies the part of a spec that is no topology: identity, Secure Boot, disks and network.
func (d document) addExtras(spec guest.Spec, t platform.Traits, log *remark.Log) {
	name := d.Find("name").Value()
	if spec.Name == "" && name == "" {
		log.BadSettingf("name", "--base has no <name>; give --name")
	}
	if spec.Base != nil && spec.Name != "" && spec.Name != name {
		d.makeCopy(cmp.Or(name, "the base"), log)
	}
	if spec.SecureBoot {
		firmware := ensure(d.node, "os", "firmware")
		firmware.RemoveAll("feature")
		firmware.Append(xmltree.Newf(`<feature enabled="yes" name="secure-boot"/>`))
		firmware.Append(xmltree.Newf(`<feature enabled="yes" name="enrolled-keys"/>`))
		if t.NeedsSMM {
			ensure(d.node, "features", "smm").SetAttr("state", "on")
		}
	}
	d.addStorage(spec, log)
	d.addNetwork(spec, log)
}

func (d document) addStorage(spec guest.Spec, log *remark.Log) {
	for _, disk := range spec.Disks {
		if disk.Format == "" && path.Ext(disk.Path) == ".qcow2" {
			disk.Format = guest.DiskQCOW2
		}
		format := cmp.Or(disk.Format, guest.DiskRaw)
		driver := xmltree.Newf(`<driver name="qemu" type="%s" cache="none" discard="unmap"/>`, format)
		if threads := d.ioThreads(); len(threads) > 0 {
			driver.SetAttr("iothread", strconv.Itoa(threads[0]))
		}
		if d.diskWith(disk.Path) == nil {
			d.addDisk(disk.Path, "disk", driver, d.freeTarget("vd", "virtio"))
		}
	}
	if spec.CDROM != "" {
		d.addCDROM(spec.CDROM, log)
	}
	if spec.Seed != "" {
		d.addCDROM(spec.Seed, log)
	}
	if spec.Base != nil {
		return
	}
	if len(spec.Disks) == 0 {
		log.Notef("the guest has no disk; --disk PATH adds one")
	}
	d.Find("os").Append(xmltree.Newf(`<boot dev="hd"/>`))
	if spec.CDROM != "" {
		d.Find("os").Append(xmltree.Newf(`<boot dev="cdrom"/>`))
	}
}

// diskWith returns the <disk> whose source is a file or a block device, or nil.
func (d document) diskWith(file string) *node {
	disk, _ := list.Find(d.All("devices", "disk"), func(disk *node) bool {
		return disk.Find("source").Attr("file") == file || disk.Find("source").Attr("dev") == file
	})
	return disk
}

func (d document) addDisk(file, device string, parts ...*node) {
	kind, attr := "file", "file"
	if strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/dev/shm/") {
		kind, attr = "block", "dev"
	}
	const element = `<disk type="%s" device="%s"><source %s="%s"/></disk>`
	disk := add(d.devices(), xmltree.Newf(element, kind, device, attr, file))
	for _, part := range parts {
		add(disk, part)
	}
}

// freeTarget returns a <target> with the first unused of vda, vdb, ... vdz, vdaa.
func (d document) freeTarget(prefix, bus string) *node {
	for n := 0; ; n++ {
		suffix := ""
		for i := n; i >= 0; i = i/26 - 1 {
			suffix = string(rune('a'+i%26)) + suffix
		}
		if withAttr(d.All("devices", "disk", "target"), "dev", prefix+suffix) == nil {
			return xmltree.Newf(`<target dev="%s" bus="%s"/>`, prefix+suffix, bus)
		}
	}
}
