package measure

import (
	"context"
	"slices"
	"sync"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/health"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// watchHealth reads the machines' counters, and returns the function that reads them again and reports what rose.
// With nccl-tests only the first machine is read: the peers may be out of vmtopo's own reach.
func (s *session) watchHealth(ctx context.Context) (report func()) {
	members := s.members
	if len(members) == 0 {
		members = []*member{{Runner: s.runner, host: s.machine}}
	}
	machines := make([]health.Machine, len(members))
	for i, m := range members {
		nics := s.nicsOf(m)
		for _, nic := range nics {
			if nic.RDMA != nil {
				machines[i].Rails = append(machines[i].Rails, nic.RDMA.Name)
			}
		}
		onPCI := topo.Filter(nics, func(nic hostscan.Device) bool { return nic.Kind() == hostscan.KindNIC })
		machines[i].Devices = topo.Addresses(slices.Concat(ownGPUs(m.host), onPCI))
		if len(members) > 1 {
			machines[i].Name = m.Name()
		}
	}
	before := readHealth(ctx, members)
	return func() {
		if ctx.Err() != nil {
			return
		}
		for i, after := range readHealth(ctx, members) {
			machines[i].Before, machines[i].After = before[i], after
			s.out.Findings = append(s.out.Findings, health.Counters(machines[i])...)
		}
		s.out.Findings = append(s.out.Findings, health.RoCE(machines)...)
	}
}

func readHealth(ctx context.Context, members []*member) []health.Reading {
	readings := make([]health.Reading, len(members))
	var reading sync.WaitGroup
	for i, m := range members {
		reading.Go(func() { readings[i], _ = health.Read(ctx, m) }) // a failed reading carries its reason
	}
	reading.Wait()
	return readings
}

// nicsOf returns a member's rails, as the ladder has them.
func (s *session) nicsOf(m *member) []hostscan.Device {
	hardware := bareMetal(m.host)
	if m.host == s.machine {
		hardware = s.hardware()
	}
	return s.ladderNICs(m.host, hardware, m.inventory.Ports)
}
