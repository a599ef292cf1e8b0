// Package dump reads a Host from what people save of a machine: a saved scan, hwloc's or NCCL's XML,
// the output of lspci, a tarball or a folder of sysfs, or a sos report.
//
// Start at [Read], which tells the formats apart by their content.
package dump

import (
	"bytes"
	"io"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/archive"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// Read reads a host from a file in any of the formats.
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
