package measure

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const (
	nicPathTitle = "the NIC path within one machine"
	// A loopback run shows which way NCCL's data takes, for which a small size will do.
	loopbackSize = 16 * hostscan.MiB
)

// overNICsOnly makes NCCL treat each GPU as a machine of its own (ncclTopoTrimSystem). That has two side effects.
// No GPU can borrow another's NIC over NVLink (PXN), so one without a NIC of its own goes through host memory.
// And each GPU takes its nearest NIC whatever NCCL_CROSS_NIC says, so several NICs mean traffic between rails.
var overNICsOnly = []string{"NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1", "NCCL_NVLS_ENABLE=0", "NCCL_MNNVL_ENABLE=0"}

// nicPath has NCCL send between the GPUs of one machine through its NICs.
func (s *session) nicPath(ctx context.Context) error {
	switch {
	case s.gpus == 1:
		s.skip(finding.BenchRun, nicPathTitle, "one GPU has no other to send to")
		return nil
	case len(s.rails) == 0:
		s.skip(finding.BenchRun, nicPathTitle, "there is no RDMA NIC with an active port")
		return nil
	case !s.railsReachEachOther():
		s.add(finding.BenchRun, finding.Skip, nicPathTitle, "", "its bandwidth needs traffic between rails, which not every fabric carries; each NIC is tried alone",
			"if the NICs reach each other, give --env NCCL_CROSS_NIC=1")
		return s.loopEachNIC(ctx)
	}
	m, err := s.measure(ctx, s.job(stageNICPath, nicPathTitle, s.rails, overNICsOnly...))
	if err != nil || !m.ok {
		return err
	}
	s.report(m)
	s.foundNICs(m)
	s.out.Findings = append(s.out.Findings, s.judgeOwnNICs(m))
	return nil
}

// railsReachEachOther goes by the user's word, or by a baseline that sent between them. A scan cannot tell.
func (s *session) railsReachEachOther() bool {
	crossNIC, _ := s.setting("NCCL_CROSS_NIC")
	base, measured := s.ref[stageNICPath]
	return len(s.rails) == 1 || crossNIC == "1" || crossNIC != "0" && measured && len(base.NICs) != 1
}

// loopEachNIC sends all the GPUs' data through one NIC at a time, so that none leaves its rail.
func (s *session) loopEachNIC(ctx context.Context) error {
	check := finding.Check{ID: finding.BenchGDR, Noun: "NIC", Expected: "GPUDirect RDMA between each NIC and the GPUs beside it"}
	for i, r := range s.rails {
		alone := rails{r}
		j := s.job(stageLoopback(i+1), r.String()+" looped back", alone, slices.Concat(overNICsOnly, []string{alone.only()})...)
		j.sizes = Sizes{loopbackSize, loopbackSize, 2}
		m, err := s.measure(ctx, j)
		if err != nil {
			return err
		}
		// Most of its GPUs go through host memory, so its bandwidth is nothing for a baseline to keep.
		s.out.Results = slices.DeleteFunc(s.out.Results, func(result Result) bool { return result.Stage == j.stage })
		if !m.ok || !s.foundNICs(m) {
			continue
		}
		switch f := s.judgeOwnNICs(m); f.Status {
		case finding.Pass:
			check.Pass(f.Subject, f.Observed)
		case finding.Skip:
			check.Skip(f.Subject, f.Observed)
		default:
			check.Fail(f.Subject, "", f.Observed, f.Remedy)
		}
	}
	s.out.Findings = append(s.out.Findings, check.Findings()...)
	return nil
}

// judgeOwnNICs asks GPUDirect RDMA only of as many GPUs as share a switch with one of the run's NICs.
func (s *session) judgeOwnNICs(m measurement) finding.Finding {
	hidden := max(0, len(ownGPUs(s.machine))-s.gpus)
	owners := m.job.rails.gpusBeside(s.machine) - hidden
	f := JudgeGDR(m.job.subject, mostDirect(m.log, max(1, owners)))
	// Where no GPU at all is beside a NIC, no run across machines would be direct either, and that is a fault.
	if f.Status == finding.Fail && owners < 1 && s.rails.gpusBeside(s.machine) > 0 {
		f.Status, f.Observed, f.Remedy = finding.Skip, "no GPU of this run is known to share a switch with the NIC", finding.Remedy{}
	}
	return f
}

// gpusBeside counts the GPUs that are near enough to one of rs for NCCL to use GPUDirect RDMA.
func (rs rails) gpusBeside(machine *hostscan.Host) (count int) {
	for _, gpu := range ownGPUs(machine) {
		if slices.ContainsFunc(rs, func(r rail) bool { return topo.Rank(machine.Path(gpu.Address, r.address)) <= topo.Rank(hostscan.PXB) }) {
			count++
		}
	}
	return count
}

// mostDirect keeps the network connections of the n ranks that use GPUDirect RDMA most. It goes by their
// number because CUDA may order the GPUs otherwise than the PCI bus does.
func mostDirect(log nccllog.Log, n int) nccllog.Log {
	staged := map[int]int{}
	for _, c := range log.OverNetwork() {
		count := staged[c.Rank]
		if !c.GDR {
			count += 1 + c.Repeats
		}
		staged[c.Rank] = count
	}
	ranks := slices.SortedFunc(maps.Keys(staged), func(a, b int) int { return cmp.Or(staged[a]-staged[b], a-b) })
	ranks = ranks[:min(n, len(ranks))]
	log.Connections = slices.DeleteFunc(log.OverNetwork(), func(c nccllog.Connection) bool { return !slices.Contains(ranks, c.Rank) })
	return log
}
