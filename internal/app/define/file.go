package define

import (
	"strings"

	"github.com/google/uuid"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// File is a domain's XML as the user wrote it.
type File struct {
	source  string // what messages call it
	text    string
	root    *xmltree.Node
	name    string
	devices []hostscan.Address
}

// Parse reads the UTF-8 text of a domain. Messages call it source.
func Parse(source string, text []byte) (*File, error) {
	root, err := libvirt.ParseTree(text)
	if err != nil {
		return nil, exit.Inputf("%s: %w", source, err)
	}
	f := &File{source: source, text: root.String(), root: root}
	if f.name = f.root.Find("name").Value(); f.name == "" {
		return nil, exit.Inputf("%s: the domain has no name; add <name>", source)
	}
	f.devices = libvirt.Passed(f.text)
	return f, nil
}

// findAmong returns the domain that the file would replace, or nil.
func (f *File) findAmong(domains []libvirtd.Domain) (*libvirtd.Domain, error) {
	id, err := uuid.Parse(strings.TrimSpace(f.root.Find("uuid").Value()))
	hasUUID := err == nil // libvirt reports a malformed one
	var existing *libvirtd.Domain
	for _, d := range domains {
		sameName, sameUUID := d.Name == f.name, hasUUID && d.UUID == id.String()
		switch {
		case sameName && hasUUID && !sameUUID:
			return nil, exit.Inputf("%s gives %s the UUID %s, but that domain has %s; remove <uuid> to redefine it, or choose another <name>",
				f.source, f.name, id, d.UUID)
		case sameUUID && !sameName:
			return nil, exit.Inputf("%s gives %s the UUID of the domain %s; remove <uuid> to define a second domain, or use 'virsh domrename'",
				f.source, f.name, d.Name)
		case sameName:
			existing = &d
		}
	}
	return existing, nil
}
