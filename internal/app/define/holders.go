package define

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// checkHolders names the file's PCI devices and pinned CPUs that other domains have too. It is
// an error only where that is sure to make a start fail.
func (j *job) checkHolders(ctx context.Context, domains []libvirtd.Domain) error {
	var blockers []error
	guest, _ := libvirt.Read(j.file.text) // libvirt judges the rest of it
	j.checkMemory(ctx, guest, domains)
	for _, other := range domains {
		if other.Name == j.file.name {
			continue
		}
		running, _ := libvirt.Read(other.Live)
		stored, _ := libvirt.Read(other.Config)
		live, configured := running.Addresses(), stored.Addresses()
		held := j.file.shared(func(address hostscan.Address) bool { return slices.Contains(live, address) })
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
		if cpus := sharedPins(guest, other); len(cpus) > 0 {
			j.notef("warning: the domain %s is pinned to host CPUs %s too, so the two slow each other; 'vmtopo generate --base' on that host pins around it",
				other.Name, idset.Format(cpus))
		}
	}
	if len(blockers) > 0 {
		return fmt.Errorf("%w\n%s cannot start, so nothing was changed", errors.Join(blockers...), j.file.name)
	}
	return nil
}

func sharedPins(g *guest.Layout, other libvirtd.Domain) []hostscan.CPU {
	for _, c := range planning.Ledger(&hostscan.Host{}, []libvirtd.Domain{other}, nil).Conflicts(g) {
		return c.CPUs
	}
	return nil
}

// checkMemory warns of the nodes that cannot hold the guest beside the other domains.
func (j *job) checkMemory(ctx context.Context, guest *guest.Layout, domains []libvirtd.Domain) {
	if !slices.ContainsFunc(domains, func(d libvirtd.Domain) bool { return d.Name != guest.Name }) {
		return
	}
	memory, err := j.daemon.NodeMemory(ctx)
	if err != nil {
		j.notef("warning: whether the guest's memory fits beside that of the other domains is not known: %v", err)
		return
	}
	host := &hostscan.Host{}
	for _, id := range slices.Sorted(maps.Keys(memory)) {
		host.Nodes = append(host.Nodes, hostscan.Node{ID: hostscan.NodeID(id), Memory: new(hostscan.Size(memory[id]))})
	}
	for _, overcommit := range planning.Ledger(host, domains, nil).Overcommits(guest) {
		j.notef("warning: %s; generate one of them with less --memory, or do not run them together", overcommit)
	}
}

// shared lists those of the file's devices that with reports.
func (f *File) shared(with func(address hostscan.Address) bool) string {
	return topo.Names{}.List(slices.DeleteFunc(slices.Clone(f.devices), func(address hostscan.Address) bool { return !with(address) }))
}
