package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/qcow2"
)

// locate resolves a path in a spec against the spec's folder. It leaves a source such as ssh://HOST alone.
func (o *Options) locate(path string) string {
	if path == "-" || filepath.IsAbs(path) || strings.Contains(path, "://") || o.dir == "" {
		return path
	}
	return filepath.Join(o.dir, path)
}

func (o *Options) path(field *string) Value {
	return storable(field, func(path string) (string, error) { return o.locate(path), nil })
}

func (o *Options) setBase(fileOrName string) error {
	o.BasePath, o.BaseName = o.locate(fileOrName), ""
	info, err := os.Stat(o.BasePath)
	isFile := err == nil && !info.IsDir()
	if !isFile && !input.IsDomainFile(fileOrName) {
		o.BasePath, o.BaseName = "", fileOrName
	}
	return nil
}

func (o *Options) setDisks(values []string) error {
	o.Disks = nil
	for _, path := range values {
		var format guest.DiskFormat
		if prefix, rest, found := strings.Cut(path, ":"); found && (prefix == "qcow2" || prefix == "raw") {
			format, path = guest.DiskFormat(prefix), rest
		}
		if path == "" {
			return errors.New("a path is empty")
		}
		path, err := o.absolute(path)
		if err != nil {
			return err
		}
		o.Disks = append(o.Disks, guest.Disk{Path: path, Format: format})
	}
	return nil
}

func (o *Options) absolute(path string) (string, error) { return filepath.Abs(o.locate(path)) }

// Paths lists the host's source, its partition list and the guest's disks.
func (o *Options) Paths() []string {
	paths := []string{o.From, o.PartitionsPath, o.ModuleIDsPath, o.CDROM}
	for _, disk := range o.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}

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
