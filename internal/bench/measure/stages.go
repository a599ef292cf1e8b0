package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

const (
	forceRing = "NCCL_ALGO=Ring"
	ringTitle = "Ring across machines"
)

func (s *session) job(stage Stage, subject string, rs rails, env ...string) job {
	j := job{stage: stage, subject: subject, rails: rs, env: env, across: stage == stageAcross || stage == stageRing}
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
	if err := s.nicPath(ctx); err != nil {
		return false, err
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
	var ring measurement
	if m.ok {
		if ring, err = s.ring(ctx); err != nil {
			return err
		}
	}
	if len(s.rails) == 1 {
		s.skip(finding.BenchRail, s.rails[0].String(), "it is the only NIC, so the runs above had it alone")
		return nil
	}
	oneSize := m.job
	oneSize.sizes = m.job.sizes.one(s.fillingSize())
	// After a failure too: a dead rail fails every run but those without it.
	if err := s.eachNIC(ctx, oneSize); err != nil || !ring.ok {
		return err
	}
	return s.scaling(ctx, oneSize)
}

// fillingSize is the size from which Ring across all machines is held to the wire's ceiling.
func (s *session) fillingSize() hostscan.Size { return s.rails.fillingSize(s.ranks(job{across: true})) }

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

func (s *session) ring(ctx context.Context) (measurement, error) {
	m, err := s.measure(ctx, s.job(stageRing, ringTitle, s.rails, forceRing))
	if err != nil || !m.ok {
		return m, err
	}
	s.report(m)
	gdr := s.reportNetwork(m)
	f := judgeCeiling(ringTitle, m.Result, s.rails)
	if _, hasBaseline := s.ref[stageAcross]; hasBaseline && f.Status == finding.Fail {
		f.Status, f.Remedy = finding.Warn, finding.Advise("see the findings for each NIC; the baseline decides the verdict")
	}
	s.out.Findings = append(s.out.Findings, f)
	s.proof.ceiling = gdr && f.Status == finding.Pass
	return m, nil
}

// ringOver runs j, which has one size, with Ring over rs. It returns false if that gave no figure for rs.
func (s *session) ringOver(ctx context.Context, j job, stage Stage, subject string, rs rails) (float64, bool, error) {
	j.stage, j.subject, j.rails, j.env = stage, subject, rs, []string{forceRing, rs.only()}
	m, err := s.measure(ctx, j)
	if err != nil || !m.ok || !s.foundNICs(m) {
		return 0, false, err
	}
	return m.Points[0].BusBW, true, nil
}

func (s *session) eachNIC(ctx context.Context, oneSize job) error {
	var ran rails
	var busBW []float64
	for i, r := range s.rails {
		bw, ok, err := s.ringOver(ctx, oneSize, stageAlone(i+1), r.String()+" alone", rails{r})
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

// scaling goes by Ring, which grows in step with the NICs. NCCL's own choice of algorithm dips where it changes.
func (s *session) scaling(ctx context.Context, oneSize job) error {
	var busBW, baseline Series
	for n := 1; n <= len(s.rails); n++ {
		stage, subject := stageRingOver(n, len(s.rails)), fmt.Sprintf("Ring over %d of %d NICs", n, len(s.rails))
		earlier, ok := s.resultOf(stage).at(oneSize.sizes.Min)
		bw := earlier.BusBW
		if !ok && n > 1 { // the first NIC has had its run alone
			var err error
			if bw, ok, err = s.ringOver(ctx, oneSize, stageRingFirst(n), subject, s.rails[:n]); err != nil {
				return err
			}
		}
		if !ok {
			s.skip(finding.BenchScaling, subject, "the run gave no figure")
			return nil
		}
		busBW = append(busBW, bw)
		base := s.ref[stage]
		if p, known := base.at(oneSize.sizes.Min); known && (base.NICs == nil || len(base.NICs) == n) {
			baseline = append(baseline, p.BusBW)
		}
	}
	if len(baseline) != len(busBW) {
		baseline = nil
	}
	s.out.Findings = append(s.out.Findings, judgeRingScaling(s.rails, busBW, baseline))
	return nil
}

// resultOf returns a result without sizes if the stage has not ended well.
func (s *session) resultOf(stage Stage) Result {
	for _, r := range s.out.Results {
		if r.Stage == stage {
			return r
		}
	}
	return Result{}
}

// report records a run's figures and compares them with the baseline. It
// reports whether they reach the pass mark, at large sizes too.
func (s *session) report(m measurement) bool {
	subject, best := m.job.subject, slices.MaxFunc(m.Points, byBusBW)
	observed := fmt.Sprintf("bus bandwidth up to %s GB/s, at %v", ladder.GBs(best.BusBW), best.size())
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
