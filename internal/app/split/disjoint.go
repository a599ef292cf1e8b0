package split

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// disjoint checks the finished domains, so that it covers whatever a plan added to its guest's devices.
func (s *splitter) disjoint(guests []Guest) error {
	var problems []error
	owners := map[string]string{}
	claim := func(thing, guest, wayOut string) {
		if owner, taken := owners[thing]; taken && owner != guest && owner != "" {
			problems = append(problems, fmt.Errorf("%s would go to both %s and %s; %s", thing, owner, guest, wayOut))
			owners[thing] = "" // said once
		} else if !taken {
			owners[thing] = guest
		}
	}
	memory := map[hostscan.NodeID]hostscan.Size{}
	for _, g := range guests {
		name := g.Needs.Domain.Name
		for _, d := range g.Needs.Devices {
			thing := s.name.Full(d.Address)
			if d.IOMMUGroup != nil {
				thing = fmt.Sprint("IOMMU group ", *d.IOMMUGroup)
			}
			claim(thing, name, "give fewer --guests")
		}
		for _, disk := range g.Needs.Domain.Devices.Disks {
			if source := sourceOf(disk); source != "" && disk.ReadOnly == nil && disk.Shareable == nil && disk.Device != "cdrom" {
				claim("the writable disk "+source, name, "put "+specfile.GuestNumber+" in its path")
			}
		}
		for _, m := range g.Needs.Memory {
			if m.Node != nil {
				memory[*m.Node] += m.Size
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(memory)) {
		if has := s.host.Node(id).Memory; has != nil && memory[id] > topo.Room(*has) {
			problems = append(problems, fmt.Errorf("the guests together need %s on node %d, which can spare %s; --memory is for each guest, so give less", memory[id], id, topo.Room(*has)))
		}
	}
	return errors.Join(problems...)
}

// sourceOf names a disk's storage, so that two names of one file come out alike.
func sourceOf(disk libvirtxml.DomainDisk) string {
	var path string
	switch s := disk.Source; {
	case s == nil:
	case s.File != nil:
		path = s.File.File
	case s.Block != nil:
		path = s.Block.Dev
	case s.Volume != nil:
		return s.Volume.Pool + "/" + s.Volume.Volume
	case s.Network != nil:
		return strings.Join([]string{s.Network.Protocol, s.Network.Name}, ":")
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}
