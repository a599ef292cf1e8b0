package split

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// disjoint checks the finished domains, so that it covers whatever a plan added to its guest's devices.
func (s *splitter) disjoint(guests []Guest) error {
	var problems []error
	owners := map[string]string{}
	claim := func(thing, guest, wayOut string) {
		if owner, taken := owners[thing]; taken && owner != guest && owner != "" {
			problems = append(problems, fmt.Errorf("%s would go to both %s and %s; %s", thing, owner, guest, wayOut))
			owners[thing] = "" // said once
		} else if !taken {
			owners[thing] = guest
		}
	}
	memory := map[hostscan.NodeID]hostscan.Size{}
	var passed []hostscan.Address
	for _, g := range guests {
		name := g.Name
		passed = append(passed, g.Addresses()...)
		for _, d := range g.HostDevices(s.host) {
			thing := s.name.Full(d.Address)
			if d.IOMMUGroup != nil {
				thing = fmt.Sprint("IOMMU group ", *d.IOMMUGroup)
			}
			claim(thing, name, "make fewer guests")
		}
		for _, e := range g.exclusives {
			wayOut := "put " + settings.GuestNumber + " in it, so that each guest has its own, or leave it out"
			if resolved, err := filepath.EvalSymlinks(e.Value); err == nil && filepath.IsAbs(e.Value) {
				e.Value = resolved // two names of one file
			}
			claim(e.String(), name, wayOut)
		}
		for _, m := range g.Claims(s.host) {
			if m.Node != nil {
				memory[*m.Node] += m.Size
			}
		}
	}
	others := tenancy.Ledger{Host: s.host, Tenants: s.neighbours}.Beside(passed)
	for _, id := range slices.Sorted(maps.Keys(memory)) {
		has, promise := s.host.Node(id).Memory, others.Memory[id]
		if has == nil || memory[id]+promise.Size <= topo.Room(*has) {
			continue
		}
		room := topo.Room(*has).String()
		if promise.Size > 0 {
			room += ", of which " + promise.String()
		}
		problems = append(problems, fmt.Errorf("the guests together need %s on node %d, which can spare %s; --memory is for each guest, so give less", memory[id], id, room))
	}
	return errors.Join(problems...)
}
