package hostscan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// useFinder finds the interfaces and disks that a machine depends on, and so must not lose to a guest.
type useFinder struct {
	sysfsReader
	unread []string
}

// uses needs a sorted host. No file lists IPv4 addresses, so without live ones an address shows by its subnet's route.
func (r sysfsReader) uses(live addressesOf) {
	f := useFinder{sysfsReader: r}
	f.network(live)
	f.storage()
	if len(f.unread) > 0 {
		r.host.AddGap("cannot read "+strings.Join(f.unread, ", "), FactUses)
	}
}

func (f *useFinder) require(name string, read bool) {
	if !read {
		f.unread = append(f.unread, name)
	}
}

// class maps the names in a sysfs class to their folders.
func (f *useFinder) class(dir string) (names []string, folders map[string]string) {
	f.require(dir, f.Exists(dir))
	names, folders = f.Names(dir), map[string]string{}
	for _, name := range names {
		if folder, ok := f.Link(dir + "/" + name); ok {
			folders[name] = folder
		}
	}
	return names, folders
}

// functionsAbove can give two: a drive behind Intel's VMD lies below the VMD controller.
func (f *useFinder) functionsAbove(folder string) (functions []*Device) {
	for part := range strings.SplitSeq(folder, "/") {
		address, err := ParseAddress(part)
		if d := f.host.Device(address); err == nil && d != nil && d.Kind() != KindBridge {
			functions = append(functions, d)
		}
	}
	return functions
}

func addUse(functions []*Device, kind UseKind, format string, args ...any) {
	use := Use{kind, fmt.Sprintf(format, args...)}
	for _, d := range functions {
		if !slices.Contains(d.Uses, use) {
			d.Uses = append(d.Uses, use)
		}
	}
}

func (f *useFinder) storage() {
	names, folders := f.class("sys/class/block")
	mounts, ok := f.Mounts()
	f.require("proc/mounts", ok)
	swaps, _ := f.Text("proc/swaps") // absent in a kernel without swap
	// Of a btrfs on several disks, the mount table names one.
	var btrfs []string
	for _, uuid := range f.Names("sys/fs/btrfs") {
		btrfs = append(btrfs, f.Names("sys/fs/btrfs/"+uuid+"/devices")...)
	}
	for _, name := range names {
		owners := f.controllers(folders[name])
		if len(owners) == 0 {
			continue
		}
		number, _ := f.Text(folders[name] + "/dev")
		isThis := func(m kernelfs.Mount) bool { return m.Source == "/dev/"+name || number != "" && m.Device == number }
		if m, found := list.Find(mounts, isThis); found {
			addUse(owners, UseMount, "%s is mounted on %s", name, m.Point)
		}
		if slices.Contains(strings.Fields(swaps), "/dev/"+name) {
			addUse(owners, UseSwap, "%s is swap", name)
		}
		for _, holder := range f.Names(folders[name] + "/holders") {
			volume, _ := f.Text(path.Join(folders[holder], "dm/name"))
			addUse(owners, UseVolume, "%s is part of %s", name, cmp.Or(volume, holder))
		}
		if slices.Contains(btrfs, name) {
			addUse(owners, UseVolume, "%s is part of a mounted btrfs", name)
		}
		// ZFS opens its disks without a trace in sysfs; udev knows them by their label.
		if record, _ := f.Text("run/udev/data/b" + number); strings.Contains(record, "ID_FS_TYPE=zfs_member") {
			addUse(owners, UseVolume, "%s is part of a ZFS pool", name)
		}
	}
}

// controllers returns a block device's PCI functions. With native multipath, an NVMe namespace is a virtual device
// beside links to its controllers.
func (f *useFinder) controllers(folder string) []*Device {
	const subsystems = "sys/devices/virtual/nvme-subsystem/"
	owners := f.functionsAbove(folder)
	if rest, multipath := strings.CutPrefix(folder, subsystems); multipath {
		name, _, _ := strings.Cut(rest, "/")
		for _, entry := range f.Names(subsystems + name) {
			target, _ := f.Link(path.Join(subsystems, name, entry))
			owners = append(owners, f.functionsAbove(target)...)
		}
	}
	return owners
}
