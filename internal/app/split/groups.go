package split

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/split/partitions"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// group is one guest's GPUs.
type group struct {
	gpus      []hostscan.Address
	partition *partitions.ID
}

// groups divides the GPUs into n equal groups, in address order.
func (s *splitter) groups(n int) ([]group, error) {
	if len(s.gpus)%n != 0 {
		return nil, fmt.Errorf("%s do not divide by %d", termtext.Count(len(s.gpus), "GPU"), n)
	}
	divide := s.byTopology
	if s.req.Partitions != nil && n > 1 {
		divide = s.byPartitions
	}
	groups, err := divide(len(s.gpus) / n)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(groups, func(a, b group) int { return slices.CompareFunc(a.gpus, b.gpus, hostscan.Address.Compare) })
	return groups, nil
}

// byPartitions takes partitions as they come. Fabric Manager's of one size do not overlap.
func (s *splitter) byPartitions(size int) ([]group, error) {
	var groups []group
	left := topo.Addresses(s.gpus)
	for _, p := range s.req.Partitions {
		if len(p.GPUs) == size && !slices.ContainsFunc(p.GPUs, func(a hostscan.Address) bool { return !slices.Contains(left, a) }) {
			groups = append(groups, group{p.GPUs, &p.ID})
			left = slices.DeleteFunc(left, func(a hostscan.Address) bool { return slices.Contains(p.GPUs, a) })
		}
	}
	if len(left) > 0 {
		return nil, fmt.Errorf("the list has no partition of %s for %s", termtext.Count(size, "chosen GPU"), s.name.List(left))
	}
	return groups, nil
}

func (s *splitter) byTopology(size int) ([]group, error) {
	bins, err := s.pack(topo.Addresses(s.gpus), 0, size)
	var groups []group
	for _, bin := range bins {
		slices.SortFunc(bin, hostscan.Address.Compare)
		groups = append(groups, group{gpus: bin})
	}
	return groups, err
}

// places names what a GPU is below, outermost first.
func (s *splitter) places(gpu hostscan.Address) []string {
	places := []string{"node " + topo.NodeLabel(s.host, gpu), "root bus " + s.host.RootBus(gpu).String()}
	for _, sw := range s.host.Switches(gpu) {
		places = append(places, "switch "+sw.Address.String())
	}
	return append(places, gpu.String())
}

// pack divides GPUs that share their first depth places. A guest lies within
// one node, root bus or switch, or else has whole ones.
func (s *splitter) pack(gpus []hostscan.Address, depth, size int) ([][]hostscan.Address, error) {
	var full, small [][]hostscan.Address
	for rest := slices.Clone(gpus); len(rest) > 0; {
		place := s.places(rest[0])[depth]
		here := func(a hostscan.Address) bool { return s.places(a)[depth] == place }
		unit := slices.DeleteFunc(slices.Clone(rest), func(a hostscan.Address) bool { return !here(a) })
		rest = slices.DeleteFunc(rest, here)
		if len(unit) <= size {
			small = append(small, unit)
			continue
		}
		if len(unit)%size != 0 {
			return nil, fmt.Errorf("%s has %d GPUs, which do not divide into guests of %d", place, len(unit), size)
		}
		bins, err := s.pack(unit, depth+1, size)
		if err != nil {
			return nil, err
		}
		full = append(full, bins...)
	}
	slices.SortStableFunc(small, func(a, b []hostscan.Address) int { return len(b) - len(a) })
	var bins [][]hostscan.Address
	for _, unit := range small {
		if i := slices.IndexFunc(bins, func(bin []hostscan.Address) bool { return len(bin)+len(unit) <= size }); i >= 0 {
			bins[i] = append(bins[i], unit...)
		} else {
			bins = append(bins, unit)
		}
	}
	if slices.ContainsFunc(bins, func(bin []hostscan.Address) bool { return len(bin) != size }) {
		return nil, errors.New("whole nodes and switches do not add up to guests of " + termtext.Count(size, "GPU"))
	}
	return append(full, bins...), nil
}
