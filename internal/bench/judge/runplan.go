package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

// A loopback run shows which way NCCL's data takes, for which a small size will do.
const loopbackSize = 16 * hostscan.MiB

// overNICsOnly makes NCCL treat each GPU as a machine of its own (ncclTopoTrimSystem). That has two side effects.
// No GPU can borrow another's NIC over NVLink (PXN), so one without a NIC of its own goes through host memory.
// And each GPU takes its nearest NIC whatever NCCL_CROSS_NIC says, so several NICs mean traffic between rails.
var overNICsOnly = Env{"NCCL_P2P_DISABLE=1", "NCCL_SHM_DISABLE=1", "NCCL_NVLS_ENABLE=0", "NCCL_MNNVL_ENABLE=0"}

const forceRing = "NCCL_ALGO=Ring"

// runPlan says which of NCCL's runs follow from those that were made.
type runPlan struct {
	*Measurements
	baseline *Baseline
	scan     *hostscan.Host    // of the first machine
	nics     []hostscan.Device // that NCCL should use there
	rails    rails             // those of them that are up
}

func planRuns(m *Measurements, baseline *Baseline) runPlan {
	p := runPlan{Measurements: m, baseline: baseline}
	if len(m.Machines) == 0 {
		return p
	}
	p.scan = m.Machines[0].scan
	p.nics = NearestNICs(p.scan)
	if hca, isSet := m.Env.Lookup("NCCL_IB_HCA"); isSet {
		p.nics = namedNICs(p.scan.Devices, hca)
	}
	p.rails = list.Filter(list.Map(p.nics, railForNCCL), rail.isUp)
	return p
}

// NextJob returns the next of NCCL's runs that is worth making after those in m.Runs, or false if there is none.
func (m *Measurements) NextJob(baseline *Baseline) (Job, bool) {
	p := planRuns(m, baseline)
	job, found := list.Find(p.jobs(), func(job Job) bool { return m.run(job.Stage) == nil })
	job.Env = slices.Concat(p.rails.environment(p.scan), m.Env, job.Env)
	return job, found
}

// jobs lists them in order, as far as the runs so far decide.
func (p runPlan) jobs() []Job {
	jobs := []Job{p.job(Within, termtext.Count(p.GPUs, "GPU")+" "+Within.Title(), nil)}
	if !p.run(Within).ok() {
		return jobs
	}
	jobs = append(jobs, p.nicPathJobs()...)
	if p.Peers == 0 {
		return jobs
	}
	subject := fmt.Sprintf("%s across %d machines", termtext.Count(p.RanksAcross(), "GPU"), 1+p.Peers)
	jobs = append(jobs, p.job(Across, subject, p.rails))
	across := p.run(Across)
	if across == nil || p.whyNotSteer(across) != "" {
		return jobs
	}
	if across.ok() {
		jobs = append(jobs, p.job(Ring, Ring.Title(), p.rails, forceRing))
	}
	if len(p.rails) == 1 {
		return jobs
	}
	// After a failure too: a dead rail fails every run but those without it.
	for i, r := range p.rails {
		jobs = append(jobs, p.ringJob(stageAlone(i+1), r.String()+" alone", rails{r}))
	}
	if n := len(p.scalingSeries()) + 1; p.run(Ring).ok() && 1 < n && n <= len(p.rails) {
		jobs = append(jobs, p.ringJob(stageRingFirst(n), p.scalingSubject(n), p.rails[:n]))
	}
	return jobs
}

// job takes the user's sizes, or else those of the stage's baseline.
func (p runPlan) job(stage Stage, subject string, rs rails, env ...string) Job {
	job := Job{
		Stage: stage, Subject: subject, Ranks: p.GPUs, Sizes: defaultSizes, Type: DefaultType, Env: env, rails: rs,
	}
	if stage == Across || stage == Ring {
		job.Across, job.Ranks = true, p.RanksAcross()
	}
	if base, known := p.reference(p.baseline, stage); known {
		job.Sizes, job.Type = sizesOf(base.Points), base.Type
	}
	job.Sizes = cmp.Or(p.Sizes, job.Sizes)
	return job
}

func (p runPlan) hasBaseline(stage Stage) bool {
	_, known := p.reference(p.baseline, stage)
	return known
}

// nicPathJobs have NCCL send between the GPUs of one machine through its NICs. Where the
// rails may not reach each other, all the GPUs' data goes through one NIC at a time.
func (p runPlan) nicPathJobs() (jobs []Job) {
	switch {
	case p.GPUs == 1 || len(p.rails) == 0:
		return nil
	case p.railsReachEachOther():
		return []Job{p.job(NICPath, NICPath.Title(), p.rails, overNICsOnly...)}
	}
	for i, r := range p.rails {
		alone := rails{r}
		job := p.job(stageLoopback(i+1), r.String()+" looped back", alone)
		job.Env, job.Sizes, job.loopback = slices.Concat(overNICsOnly, Env{alone.only()}), oneSize(loopbackSize), true
		jobs = append(jobs, job)
	}
	return jobs
}

// railsReachEachOther goes by the user's word, or by a baseline that sent between them. A scan cannot tell.
func (p runPlan) railsReachEachOther() bool {
	crossNIC, _ := p.Env.Lookup("NCCL_CROSS_NIC")
	base, measured := p.reference(p.baseline, NICPath)
	return len(p.rails) == 1 || crossNIC == "1" || crossNIC != "0" && measured && len(base.NICs) != 1
}

// whyNotSteer says why choosing the algorithm and the NICs would show nothing, or returns "".
func (p runPlan) whyNotSteer(across *Run) string {
	foundNICs := slices.ContainsFunc(across.Log.Processes, func(p nccllog.Process) bool { return len(p.NICs) > 0 })
	switch {
	case len(p.rails) == 0:
		return noActiveNIC
	case !p.Collective.HasRing():
		return fmt.Sprintf("%s does not run on a ring; use all_reduce to test the NICs", p.Collective)
	case !across.ok() && !foundNICs:
		return "the run across machines failed before NCCL found a NIC"
	case across.ok() && list.All(across.Log.OverNetwork(), isSocket):
		return "NCCL's log shows no RDMA connection, so its settings would not steer the traffic"
	}
	return ""
}

// fillingSize is the size from which Ring across all machines is held to the wire's ceiling.
func (p runPlan) fillingSize() hostscan.Size { return p.rails.fillingSize(p.RanksAcross()) }

// ringSize is the one size of the many runs that take the NICs apart.
func (p runPlan) ringSize() hostscan.Size { return p.run(Across).Sizes.one(p.fillingSize()) }

func (p runPlan) ringJob(stage Stage, subject string, rs rails) Job {
	job := p.job(Across, subject, rs, forceRing, rs.only())
	job.Stage, job.Sizes = stage, oneSize(p.ringSize())
	return job
}

func (p runPlan) scalingSubject(n int) string {
	return fmt.Sprintf("Ring over %d of %d NICs", n, len(p.rails))
}

// scalingSeries is Ring's bus bandwidth over the first 1, 2, ... NICs, up to the first count without a figure.
func (p runPlan) scalingSeries() (series Series) {
	for n := 1; n <= len(p.rails); n++ {
		busBW, known := p.run(stageRingFirst(n)).busBW()
		if earlier := p.run(stageRingOver(n, len(p.rails))); earlier.ok() && earlier.Stage != stageRingFirst(n) {
			if point, has := p.result(earlier).at(p.ringSize()); has {
				busBW, known = point.BusBW, true
			}
		}
		if !known {
			break
		}
		series = append(series, busBW)
	}
	return series
}
