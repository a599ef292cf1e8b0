package app

import (
	"encoding/json"
	"reflect"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
)

// requestDigest names the file, or all that was said about the plan. It gives "" where nothing was but the name.
func requestDigest(req PlanRequest, file machine.Domain) (string, error) {
	if file.File != "" {
		return guestdir.Digest(file.XML), nil
	}
	return digestOf(req.Spec)
}

// digestOf names the settings that were given, but for the guest's name. It gives "" for none.
// up.json stores it, and version 1 goes by the names of Spec's fields, which a test holds.
func digestOf(spec guest.Spec) (string, error) {
	type partition struct {
		ID     int
		GPUs   []hostscan.Address
		Active bool
	}
	type disk struct {
		Path   string
		Format guest.DiskFormat
	}
	spec.Name = ""
	given := map[string]any{}
	for field, value := range reflect.ValueOf(spec).Fields() {
		if value.IsZero() {
			continue
		}
		switch value := value.Interface().(type) {
		case []guest.Partition:
			given[field.Name] = list.Map(value, func(p guest.Partition) partition { return partition(p) })
		case []guest.Disk:
			given[field.Name] = list.Map(value, func(d guest.Disk) disk { return disk(d) })
		case guest.File:
			given[field.Name] = []byte(value)
		default:
			given[field.Name] = value
		}
	}
	if len(given) == 0 {
		return "", nil
	}
	text, err := json.Marshal(given)
	return guestdir.Digest(text), err
}
