package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/qcow2"
)

// GuestNumber stands for each guest's number in the names and paths given to split.
const GuestNumber = "{n}"

// ProbeDisks settles the format of images whose name does not tell it. Cloud
// images called *.img are often qcow2, and would not boot as raw.
func (o *Options) ProbeDisks() (notes []string, err error) {
	var problems []error
	for i, disk := range o.Disks {
		ext := filepath.Ext(disk.Path)
		named := disk.Format != "" || ext == ".qcow2" || ext == ".raw" || strings.HasPrefix(disk.Path, "/dev/")
		if named || strings.Contains(disk.Path, GuestNumber) {
			continue
		}
		switch header, err := readHeader(disk.Path); {
		case errors.Is(err, qcow2.ErrOtherFormat):
		case err != nil:
			notes = append(notes, "cannot read "+disk.Path+" here, so it is taken to be raw; "+
				"--disk qcow2:PATH says otherwise")
		case header.RefersToOtherFiles():
			// A guest can write such a header into its raw disk, to be handed a host file.
			problems = append(problems, fmt.Errorf("--disk %s looks like a qcow2 image that refers to other files; "+
				"if you made it so, give qcow2:%[1]s, and otherwise raw:%[1]s", disk.Path))
		default:
			o.Disks[i].Format = guest.DiskQCOW2
		}
	}
	return notes, errors.Join(problems...)
}

func readHeader(path string) (qcow2.Header, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return qcow2.Header{}, errors.New("not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return qcow2.Header{}, err
	}
	defer func() { _ = f.Close() }()
	return qcow2.ReadHeader(f)
}
