package settings

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
)

// GuestNumber stands for each guest's number in the names and paths given to split.
const GuestNumber = "{n}"

// ProbeDisks settles the format of images whose name does not tell it. Cloud
// images called *.img are often qcow2, and would not boot as raw.
func (o *Options) ProbeDisks() (notes []string, err error) {
	var problems []error
	for i, disk := range o.Disks {
		if ext := filepath.Ext(disk.Path); disk.Format != "" || ext == ".qcow2" || ext == ".raw" || strings.HasPrefix(disk.Path, "/dev/") || strings.Contains(disk.Path, GuestNumber) {
			continue
		}
		switch header, err := readHeader(disk.Path); {
		case err != nil:
			notes = append(notes, fmt.Sprintf("cannot read %s here, so it is taken to be raw; --disk qcow2:PATH says otherwise", disk.Path))
		case string(header[:4]) != "QFI\xfb":
		case refersToOtherFiles(header):
			// A guest can write such a header into its raw disk, to be handed a host file.
			problems = append(problems, fmt.Errorf("--disk %s looks like a qcow2 image that refers to other files; if you made it so, give qcow2:%[1]s, and otherwise raw:%[1]s", disk.Path))
		default:
			o.Disks[i].Format = guest.DiskQCOW2
		}
	}
	return notes, errors.Join(problems...)
}

func readHeader(path string) (header [80]byte, err error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return header, errors.New("not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return header, err
	}
	defer func() { _ = f.Close() }()
	if _, err = f.ReadAt(header[:], 0); errors.Is(err, io.EOF) {
		err = nil
	}
	return header, err
}

func refersToOtherFiles(header [80]byte) bool {
	const externalDataFile = 1 << 2
	backingFile := binary.BigEndian.Uint64(header[8:]) != 0
	return backingFile || binary.BigEndian.Uint32(header[4:]) >= 3 && binary.BigEndian.Uint64(header[72:])&externalDataFile != 0
}
