// Package dump reads a [hostscan.Host] from what people save of a machine.
//
// [ReadFolder] takes a copy of sys/ and proc/. [Read] takes any of these files, and tells them apart by content:
//
//   - a saved scan, from 'vmtopo scan --format json'
//   - hwloc's XML, from 'lstopo --whole-io --of xml'
//   - NCCL's or RCCL's topology XML
//   - the output of 'lspci -Dnnvvv' or 'lspci -tv'
//   - a tarball of sys/ and proc/: bare, or packed by gzip, bzip2 or xz
//   - a tarball from 'sos report'
//
// No input is trusted: its size is limited, and nothing of it reaches the disk. What a source cannot tell is listed
// in the Host's Unknown.
package dump

import (
	"bytes"
	"fmt"
	"io"

	"github.com/jaypipes/pcidb"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/archive"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// Read reads a host from a file in any of the formats. Text may be gzipped, have Windows line ends or a byte order
// mark, and be pasted as [Parse] describes.
func Read(r io.Reader) (*hostscan.Host, error) {
	data, err := input.ReadRaw(r)
	if err != nil {
		return nil, err
	}
	if archive.Is(data) {
		return readTarball(data)
	}
	text, err := input.Read(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return Parse(text)
}

// ReadFolder reads a host from a folder that holds sys/ and proc/. It follows no link out of the folder.
func ReadFolder(dir string) (*hostscan.Host, error) {
	folder, err := kernelfs.OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	h, err := hostscan.ReadFS(folder)
	if refusal := folder.Err(); refusal != nil {
		return nil, refusal
	}
	return h, err
}

func readTarball(data []byte) (*hostscan.Host, error) {
	listing, err := archive.SosListing(data)
	if err != nil {
		return nil, err
	}
	if listing != nil {
		return Parse(listing)
	}
	tree, err := archive.Unpack(data)
	if err != nil {
		return nil, err
	}
	return hostscan.ReadFS(tree)
}

// AddNames fills in the devices' product names from this machine's pci.ids, if
// it has one. Loading that takes longer than a scan, so the readers leave it
// to the caller.
func AddNames(h *hostscan.Host) {
	db, err := pcidb.New()
	if err != nil {
		return
	}
	for i := range h.Devices {
		d := &h.Devices[i]
		product := db.Products[fmt.Sprintf("%04x%04x", d.ID.Vendor, d.ID.Device)]
		if product != nil && d.ID.Device != 0 && d.Name == "" {
			d.Name = termtext.Line(product.Name)
		}
	}
}
