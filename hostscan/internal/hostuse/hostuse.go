// Package hostuse finds the network interfaces and disks that a machine depends
// on, and so must not lose to a guest.
package hostuse

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// Kind sorts uses. The values are those of hostscan.UseKind.
type Kind string

const (
	route   Kind = "route"
	address Kind = "address"
	bond    Kind = "bond"
	mount   Kind = "mount"
	swap    Kind = "swap"
	volume  Kind = "volume"
)

// Use is one dependency.
type Use struct {
	Path   string // the interface's or disk's sysfs folder, which lies below its PCI function's
	Kind   Kind
	Detail string
}

// Report is what Find saw.
type Report struct {
	Interfaces []string // sysfs folders
	Uses       []Use
	Unread     []string // sources that could not be read, so that uses may be missing
}

type finder struct {
	kernelfs.FS
	Report
}

// Find reads a machine's tree. Nothing in it lists IPv4 addresses by interface,
// so the caller may add them; without them an address shows by its subnet's route.
func Find(root kernelfs.FS, addresses []Address) Report {
	f := &finder{FS: root}
	f.network(addresses)
	f.storage()
	return f.Report
}

func (f *finder) add(path string, kind Kind, format string, args ...any) {
	if use := (Use{path, kind, fmt.Sprintf(format, args...)}); !slices.Contains(f.Uses, use) {
		f.Uses = append(f.Uses, use)
	}
}

// required reads a file that every kernel has.
func (f *finder) required(name string) string {
	text, ok := f.Text(name)
	if !ok {
		f.Unread = append(f.Unread, name)
	}
	return text
}

// class maps the names in a sysfs class to their folders.
func (f *finder) class(dir string) (names []string, folders map[string]string) {
	if !f.Exists(dir) {
		f.Unread = append(f.Unread, dir)
	}
	folders = map[string]string{}
	for _, name := range f.Names(dir) {
		if folder, ok := f.Link(dir + "/" + name); ok {
			names, folders[name] = append(names, name), folder
		}
	}
	return names, folders
}
