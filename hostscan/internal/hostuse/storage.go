package hostuse

import (
	"path"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

func (f *finder) storage() {
	names, folders := f.class("sys/class/block")
	mounts, ok := f.Mounts()
	if !ok {
		f.Unread = append(f.Unread, "proc/mounts")
	}
	swaps, _ := f.Text("proc/swaps") // absent in a kernel without swap
	btrfs := f.btrfsMembers()
	for _, name := range names {
		for _, owner := range f.controllers(folders[name]) {
			number, _ := f.Text(folders[name] + "/dev")
			isThis := func(m kernelfs.Mount) bool {
				return m.Source == "/dev/"+name || number != "" && m.Device == number
			}
			if m, found := list.Find(mounts, isThis); found {
				f.add(owner, mount, "%s is mounted on %s", name, m.Point)
			}
			if slices.Contains(strings.Fields(swaps), "/dev/"+name) {
				f.add(owner, swap, "%s is swap", name)
			}
			for _, holder := range f.Names(folders[name] + "/holders") {
				f.add(owner, volume, "%s is part of %s", name, f.volumeName(holder, folders))
			}
			if btrfs[name] {
				f.add(owner, volume, "%s is part of a mounted btrfs", name)
			}
			// ZFS opens its disks without a trace in sysfs; udev knows them by their label.
			if record, _ := f.Text("run/udev/data/b" + number); strings.Contains(record, "ID_FS_TYPE=zfs_member") {
				f.add(owner, volume, "%s is part of a ZFS pool", name)
			}
		}
	}
}

// controllers returns the folders below PCI functions that a block device
// stands for. With native multipath, an NVMe namespace is a virtual device
// beside links to its controllers.
func (f *finder) controllers(folder string) []string {
	const subsystems = "sys/devices/virtual/nvme-subsystem/"
	rest, multipath := strings.CutPrefix(folder, subsystems)
	if !multipath {
		if strings.HasPrefix(folder, "sys/devices/virtual/") {
			return nil
		}
		return []string{folder}
	}
	name, _, _ := strings.Cut(rest, "/")
	var owners []string
	for _, entry := range f.Names(subsystems + name) {
		if target, ok := f.Link(path.Join(subsystems, name, entry)); ok && strings.HasPrefix(entry, "nvme") {
			owners = append(owners, target)
		}
	}
	return owners
}

func (f *finder) volumeName(holder string, folders map[string]string) string {
	if name, ok := f.Text(folders[holder] + "/dm/name"); ok {
		return name
	}
	return holder
}

// btrfsMembers covers the disks of a multi-device btrfs, of which the mount table names one.
func (f *finder) btrfsMembers() map[string]bool {
	members := map[string]bool{}
	for _, uuid := range f.Names("sys/fs/btrfs") {
		for _, name := range f.Names("sys/fs/btrfs/" + uuid + "/devices") {
			members[name] = true
		}
	}
	return members
}
