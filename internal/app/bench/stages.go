package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

const (
	forceRing    = "NCCL_ALGO=Ring"
	nicPathTitle = "the NIC path within one machine"
	ringTitle    = "Ring across machines"
)

func (s *session) job(stage Stage, subject string, rs rails, env ...string) job {
	j := job{stage: stage, subject: subject, rails: rs, env: env, across: stage != stageWithin && stage != stageNICPath}
	j.sizes, j.dataType = s.ref.workload(stage, s.Sizes)
	return j
}

// oneGuest runs the stages that need no peer. It reports whether more are worth running.
func (s *session) oneGuest(ctx context.Context) (bool, error) {
	within, err := s.measure(ctx, s.job(stageWithin, termtext.Count(s.gpus, "GPU")+" within one machine", nil))
	if err != nil || !within.ok {
		return false, err
	}
	s.report(within)
	switch {
	case s.gpus == 1:
		s.skip(finding.BenchRun, nicPathTitle, "one GPU has no other to send to")
	case len(s.rails) == 0:
		s.skip(finding.BenchRun, nicPathTitle, "there is no RDMA NIC with an active port")
	default:
		m, err := s.measure(ctx, s.job(stageNICPath, nicPathTitle, s.rails, "NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1", "NCCL_NVLS_ENABLE=0", "NCCL_MNNVL_ENABLE=0"))
		if err != nil {
			return false, err
		}
		if m.ok {
			s.report(m)
			s.reportNetwork(m)
		}
	}
	s.proof.oneGuest = within.checked && !s.findings().Failed()
	return true, nil
}

func (s *session) acrossGuests(ctx context.Context) error {
	subject := fmt.Sprintf("%s across %d machines", termtext.Count(s.gpus*(1+len(s.Peers)), "GPU"), 1+len(s.Peers))
	m, err := s.measure(ctx, s.job(stageAcross, subject, s.rails))
	if err != nil {
		return err
	}
	if m.ok {
		s.proof.across, s.proof.baseline, s.proof.gdr = m.checked, s.report(m), s.reportNetwork(m)
	}
	if reason := s.whyNotSteer(m); reason != "" {
		for _, id := range []finding.ID{finding.BenchRing, finding.BenchRail, finding.BenchScaling} {
			s.skip(id, subject, reason)
		}
		return nil
	}
	if m.ok {
		if err := s.ring(ctx); err != nil {
			return err
		}
	}
	if len(s.rails) == 1 {
		s.skip(finding.BenchRail, s.rails[0].String(), "it is the only NIC, so the runs above had it alone")
		return nil
	}
	// After a failure too: a dead rail fails every run but those without it.
	if err := s.eachNIC(ctx, m.job); err != nil || !m.ok {
		return err
	}
	return s.scaling(ctx, m.job)
}

// whyNotSteer says why choosing the algorithm and the NICs would show nothing, or returns "".
func (s *session) whyNotSteer(m measurement) string {
	foundNICs := slices.ContainsFunc(m.log.Processes, func(p nccllog.Process) bool { return len(p.NICs) > 0 })
	usedRDMA := slices.ContainsFunc(m.log.OverNetwork(), func(c nccllog.Connection) bool { return c.Network != "Socket" })
	switch {
	case len(s.rails) == 0:
		return "there is no RDMA NIC with an active port"
	case !s.Collective.HasRing():
		return fmt.Sprintf("%s does not run on a ring; use all_reduce to test the NICs", s.Collective)
	case !m.ok && !foundNICs:
		return "the run across machines failed before NCCL found a NIC"
	case m.ok && !usedRDMA:
		return "NCCL's log shows no RDMA connection, so its settings would not steer the traffic"
	}
	return ""
}

func (s *session) ring(ctx context.Context) error {
	m, err := s.measure(ctx, s.job(stageRing, ringTitle, s.rails, forceRing))
	if err != nil || !m.ok {
		return err
	}
	s.report(m)
	gdr := s.reportNetwork(m)
	f := judgeCeiling(ringTitle, m.Result, s.rails)
	if _, hasBaseline := s.ref[stageAcross]; hasBaseline && f.Status == finding.Fail {
		f.Status, f.Remedy = finding.Warn, "see the findings for each NIC; the baseline decides the verdict"
	}
	s.out.Findings = append(s.out.Findings, f)
	s.proof.ceiling = gdr && f.Status == finding.Pass
	return nil
}

// measureOver runs one size of the job across machines over rs. It returns false if that gave no figure for rs.
func (s *session) measureOver(ctx context.Context, j job, stage Stage, subject string, rs rails, env ...string) (float64, bool, error) {
	j.stage, j.subject, j.rails, j.sizes = stage, subject, rs, j.sizes.one()
	j.env = slices.Concat(env, []string{rs.only()})
	m, err := s.measure(ctx, j)
	if err != nil || !m.ok || !s.foundNICs(m) {
		return 0, false, err
	}
	return m.Points[0].BusBW, true, nil
}

func (s *session) eachNIC(ctx context.Context, across job) error {
	var ran rails
	var busBW []float64
	for i, r := range s.rails {
		bw, ok, err := s.measureOver(ctx, across, stageAlone(i+1), r.String()+" alone", rails{r}, forceRing)
		if err != nil {
			return err
		}
		if ok {
			ran, busBW = append(ran, r), append(busBW, bw)
		}
	}
	s.out.Findings = append(s.out.Findings, judgeRails(ran, busBW)...)
	return nil
}

func (s *session) scaling(ctx context.Context, across job) error {
	var busBW, baseline []float64
	for n := 1; n <= len(s.rails); n++ {
		subject := fmt.Sprintf("%d of %d NICs", n, len(s.rails))
		bw, ok, err := s.measureOver(ctx, across, stageFirst(n), subject, s.rails[:n])
		if err != nil {
			return err
		}
		if !ok {
			s.skip(finding.BenchScaling, subject, "the run gave no figure")
			return nil
		}
		busBW = append(busBW, bw)
		if p, ok := s.ref[stageFirst(n)].at(across.sizes.one().Min); ok {
			baseline = append(baseline, p.BusBW)
		}
	}
	if len(baseline) != len(busBW) {
		baseline = nil
	}
	s.out.Findings = append(s.out.Findings, judgeScaling(s.rails, busBW, baseline))
	return nil
}

// report records a run's figures and compares them with the baseline. It
// reports whether they reach the pass mark, at large sizes too.
func (s *session) report(m measurement) bool {
	subject, best := m.job.subject, slices.MaxFunc(m.Points, byBusBW)
	observed := fmt.Sprintf("bus bandwidth up to %.1f GB/s, at %v", best.BusBW, best.size())
	if transports := m.log.Transports(); len(transports) > 0 {
		observed += ", over " + clip(strings.Join(transports, " and "))
	}
	if m.Ranks == 1 {
		observed = "ran " + termtext.Count(len(m.Points), "size") + "; one GPU has no bus bandwidth"
	}
	if m.NCCL != "" {
		observed += " (NCCL " + clip(m.NCCL) + ")"
	}
	s.add(finding.BenchRun, finding.Pass, subject, "a run to the end", observed, "")
	base, known := s.ref[m.Stage]
	switch {
	case s.Baseline == nil:
	case m.Ranks == 1:
		s.skip(finding.BenchBaseline, subject, "one GPU has no bus bandwidth to compare")
	case !known:
		s.skip(finding.BenchBaseline, subject, "the baseline has no such run")
	default:
		f, proven := compare(subject, m.Result, base, m.job.sizes.list(), s.PassMark)
		s.out.Findings = append(s.out.Findings, f)
		return proven
	}
	return false
}

// reportNetwork records what NCCL's log says of the NICs, and reports whether GPUDirect RDMA was in use.
func (s *session) reportNetwork(m measurement) bool {
	s.foundNICs(m)
	f := JudgeGDR(m.job.subject, m.log)
	s.out.Findings = append(s.out.Findings, f)
	return f.Status == finding.Pass
}

func (s *session) foundNICs(m measurement) bool {
	missing := missingNIC(m.log, m.job.rails)
	if missing != "" {
		s.add(finding.BenchNICs, finding.Fail, m.job.subject, "the same NIC names on every machine", missing, "bring its port up there; every machine needs the first one's RDMA names, and rdma-core")
	}
	return missing == ""
}
