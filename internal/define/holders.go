package define

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/domainxml"
	"github.com/vmtopo/vmtopo/internal/fault"
	"github.com/vmtopo/vmtopo/internal/virt"
)

// checkHolders names the file's PCI devices that other domains have too. It is
// an error only where that is sure to make a start fail.
func (j *job) checkHolders(domains []virt.Domain) error {
	var blockers []error
	for _, other := range domains {
		if other.Name == j.file.name {
			continue
		}
		live := hostDevices(other.Live)
		held := j.file.shared(func(address string) bool { return slices.Contains(live, address) })
		configured := hostDevices(other.Config)
		claimed := j.file.shared(func(address string) bool {
			return slices.Contains(configured, address) && !slices.Contains(live, address)
		})
		if held != "" && j.Start && !j.running() {
			blockers = append(blockers, fault.Failedf("the running domain %s holds %s; shut it down or leave those devices out", other.Name, held))
		} else if held != "" {
			j.notef("warning: the running domain %s holds %s; %s cannot start until it lets go", other.Name, held, j.file.name)
		}
		if claimed != "" {
			j.notef("warning: the domain %s is also defined with %s; only one of the two can run at a time", other.Name, claimed)
		}
	}
	if len(blockers) > 0 {
		return fmt.Errorf("%w\n%s cannot start, so nothing was changed", errors.Join(blockers...), j.file.name)
	}
	return nil
}

func (f *File) shared(with func(address string) bool) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(f.devices), func(address string) bool { return !with(address) }), ", ")
}

// hostDevices returns the host's PCI addresses that d passes through, in order.
func hostDevices(d *libvirtxml.Domain) []string {
	if d == nil {
		return nil
	}
	var addresses []string
	for _, p := range domainxml.Passthroughs(d) {
		addresses = append(addresses, p.Host.String())
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}
