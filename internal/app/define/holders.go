package define

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// checkHolders names the file's PCI devices that other domains have too. It is
// an error only where that is sure to make a start fail.
func (j *job) checkHolders(domains []libvirtd.Domain) error {
	var blockers []error
	for _, other := range domains {
		if other.Name == j.file.name {
			continue
		}
		live := libvirt.Passed(other.Live)
		held := j.file.shared(func(address hostscan.Address) bool { return slices.Contains(live, address) })
		configured := libvirt.Passed(other.Config)
		claimed := j.file.shared(func(address hostscan.Address) bool {
			return slices.Contains(configured, address) && !slices.Contains(live, address)
		})
		if held != "" && j.Start && !j.running() {
			blockers = append(blockers, exit.Failedf("the running domain %s holds %s; shut it down or leave those devices out", other.Name, held))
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

// shared lists those of the file's devices that with reports.
func (f *File) shared(with func(address hostscan.Address) bool) string {
	return topo.Names{}.List(slices.DeleteFunc(slices.Clone(f.devices), func(address hostscan.Address) bool { return !with(address) }))
}
