package generator

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

func (p *planner) addStorage() {
	for _, disk := range p.spec.Disks {
		format := disk.Format
		if format == "" && path.Ext(disk.Path) == ".qcow2" {
			format = DiskQCOW2
		}
		driver := &libvirtxml.DomainDiskDriver{Name: "qemu", Type: string(cmp.Or(format, DiskRaw)), Cache: "none", Discard: "unmap"}
		if threads := p.ioThreads(); len(threads) > 0 {
			driver.IOThread = &threads[0]
		}
		p.addDisk(disk.Path, libvirtxml.DomainDisk{
			Device: "disk", Driver: driver, Target: &libvirtxml.DomainDiskTarget{Dev: p.freeTarget("vd"), Bus: "virtio"},
		})
	}
	if p.spec.CDROM != "" {
		p.addDisk(p.spec.CDROM, libvirtxml.DomainDisk{
			Device: "cdrom", Driver: &libvirtxml.DomainDiskDriver{Name: "qemu", Type: string(DiskRaw)},
			Target: &libvirtxml.DomainDiskTarget{Dev: p.freeTarget("sd"), Bus: "sata"}, ReadOnly: &libvirtxml.DomainDiskReadOnly{},
		})
	}
	if p.spec.Base != nil {
		return
	}
	if len(p.spec.Disks) == 0 {
		p.note("the guest has no disk; --disk PATH adds one")
	}
	p.dom.OS.BootDevices = []libvirtxml.DomainBootDevice{{Dev: "hd"}}
	if p.spec.CDROM != "" {
		p.dom.OS.BootDevices = append(p.dom.OS.BootDevices, libvirtxml.DomainBootDevice{Dev: "cdrom"})
	}
}

// addDisk does nothing where the base has that disk already.
func (p *planner) addDisk(file string, disk libvirtxml.DomainDisk) {
	if slices.ContainsFunc(p.dom.Devices.Disks, func(d libvirtxml.DomainDisk) bool {
		s := d.Source
		return s != nil && (s.File != nil && s.File.File == file || s.Block != nil && s.Block.Dev == file)
	}) {
		return
	}
	disk.Source = &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: file}}
	if strings.HasPrefix(file, "/dev/") && !strings.HasPrefix(file, "/dev/shm/") {
		disk.Source = &libvirtxml.DomainDiskSource{Block: &libvirtxml.DomainDiskSourceBlock{Dev: file}}
	}
	p.dom.Devices.Disks = append(p.dom.Devices.Disks, disk)
}

// freeTarget returns the first unused of vda, vdb, ... vdz, vdaa.
func (p *planner) freeTarget(prefix string) string {
	for n := 0; ; n++ {
		suffix := ""
		for i := n; i >= 0; i = i/26 - 1 {
			suffix = string(rune('a'+i%26)) + suffix
		}
		if !slices.ContainsFunc(p.dom.Devices.Disks, func(d libvirtxml.DomainDisk) bool { return d.Target != nil && d.Target.Dev == prefix+suffix }) {
			return prefix + suffix
		}
	}
}

func (p *planner) addNetwork() {
	var source libvirtxml.DomainInterfaceSource
	switch s := p.spec; {
	case s.Bridge != "":
		source.Bridge = &libvirtxml.DomainInterfaceSourceBridge{Bridge: s.Bridge}
	case s.Network == "none", s.Network == "" && s.Base != nil:
		return
	default:
		source.Network = &libvirtxml.DomainInterfaceSourceNetwork{Network: cmp.Or(s.Network, "default")}
	}
	if slices.ContainsFunc(p.dom.Devices.Interfaces, func(i libvirtxml.DomainInterface) bool {
		s := i.Source
		return s != nil && (s.Bridge != nil && s.Bridge.Bridge == p.spec.Bridge || s.Network != nil && s.Network.Network == p.spec.Network)
	}) {
		return
	}
	p.dom.Devices.Interfaces = append(p.dom.Devices.Interfaces, libvirtxml.DomainInterface{
		Source: &source, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"},
	})
}

// enableVirtioATS puts virtio disks and interfaces behind the guest's IOMMU with
// ATS, so that vhost can cache their translations.
func (p *planner) enableVirtioATS() {
	for i := range p.dom.Devices.Disks {
		if disk := &p.dom.Devices.Disks[i]; disk.Target != nil && disk.Target.Bus == "virtio" {
			disk.Driver = cmp.Or(disk.Driver, &libvirtxml.DomainDiskDriver{})
			disk.Driver.IOMMU, disk.Driver.ATS = "on", "on"
		}
	}
	for i := range p.dom.Devices.Interfaces {
		if nic := &p.dom.Devices.Interfaces[i]; nic.Model != nil && nic.Model.Type == "virtio" {
			nic.Driver = cmp.Or(nic.Driver, &libvirtxml.DomainInterfaceDriver{})
			nic.Driver.IOMMU, nic.Driver.ATS = "on", "on"
		}
	}
}
