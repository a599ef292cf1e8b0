package settings

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/input"
)

// locate resolves a path in a spec against the spec's folder.
func (o *Options) locate(path string) string {
	if path == "-" || filepath.IsAbs(path) || o.dir == "" {
		return path
	}
	return filepath.Join(o.dir, path)
}

func (o *Options) path(field *string) Value {
	return single(func(path string) error {
		*field = o.locate(path)
		return nil
	})
}

func (o *Options) setFrom(source string) error {
	o.From = source
	if !strings.Contains(source, "://") {
		o.From = o.locate(source)
	}
	return nil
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
		if prefix, rest, _ := strings.Cut(path, ":"); prefix != path && (prefix == "qcow2" || prefix == "raw") {
			format, path = guest.DiskFormat(prefix), rest
		}
		if path == "" {
			return errors.New("a path is empty")
		}
		path, err := filepath.Abs(o.locate(path))
		if err != nil {
			return err
		}
		o.Disks = append(o.Disks, guest.Disk{Path: path, Format: format})
	}
	return nil
}

func (o *Options) setCDROM(path string) (err error) {
	o.CDROM, err = filepath.Abs(o.locate(path))
	return err
}

// Paths lists the host's source, its partition list and the guest's disks.
func (o *Options) Paths() []string {
	paths := []string{o.From, o.PartitionsPath, o.ModuleIDsPath, o.CDROM}
	for _, disk := range o.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}
