package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const noActiveNIC = "there is no RDMA NIC with an active port"

type runJudge struct {
	runPlan
	notes
	passMark float64
	values   finding.Check // its failures are among the findings
	proof    proof
}

func judgeRuns(m *Measurements, goal Goal) *runJudge {
	j := &runJudge{
		runPlan: planRuns(m, goal.Baseline), passMark: goal.PassMark,
		values: finding.Check{ID: finding.BenchValues, Noun: "run", Expected: rightValues.expected},
	}
	within := m.run(Within)
	if !j.endedWell(within) {
		return j
	}
	j.figures(within)
	j.nicPath()
	if !list.All(j.nicPathJobs(), func(job Job) bool { return m.run(job.Stage) != nil }) {
		return j
	}
	j.proof.oneGuest = within.Checked && len(j.shortfalls) == 0
	if !m.Builtin { // otherwise the ladder names them, on every machine
		j.railsLeftOut()
	}
	if across := m.run(Across); across != nil {
		j.across(across)
	}
	return j
}

// note records the findings of a stage. Its failures count against it on the ladder.
func (j *runJudge) note(stage Stage, findings ...finding.Finding) {
	j.add(findings...)
	for _, f := range finding.List(findings).With(finding.Fail) {
		j.shortfalls = append(j.shortfalls, shortfall{f, stage, f.ID == finding.BenchRun || f.ID == rightValues.id})
	}
}

func (r *Run) rung() Stage {
	if r.loopback {
		return NICPath
	}
	return r.Stage
}

// endedWell is [Run.ok], and records how the run ended.
func (j *runJudge) endedWell(r *Run) bool {
	if r == nil {
		return false
	}
	log := "; the log is " + r.LogFile
	fail := func(observed, advice string) {
		j.note(r.rung(), wholeRun.gives(finding.Fail, r.Subject, observed, advice))
	}
	switch {
	case r.Wrong != nil:
		j.note(r.rung(), rightValues.gives(finding.Fail, r.Subject, r.Wrong.String(), doNotUse+log))
	case r.StoppedAfter > 0:
		fail(fmt.Sprintf("stopped after %v", r.StoppedAfter), "a hang often means a port without a route, "+
			"or wrong ACS or ATS settings; if it was only slow, raise --bench-timeout"+log)
	case r.Status != 0:
		fail(fmt.Sprintf("exit status %d: %s", r.Status, r.Cause), "read "+r.LogFile)
	case len(r.Points) == 0:
		fail("the table of results is missing, cut short or garbled", "read "+r.LogFile)
	case r.Checked:
		j.values.Pass(r.Subject, rightValues.expected)
	default:
		j.values.Skip(r.Subject, "the program did not check its results")
	}
	return r.ok()
}

// figures records a run's figures and compares them with the baseline. It
// reports whether they reach the pass mark, at large sizes too.
func (j *runJudge) figures(r *Run) bool {
	best := slices.MaxFunc(r.Points, byBusBW)
	observed := fmt.Sprintf("bus bandwidth up to %s GB/s, at %v", gbs(best.BusBW), best.Size())
	if transports := r.Log.Transports(); len(transports) > 0 {
		observed += ", over " + termtext.Clip(strings.Join(transports, " and "))
	}
	if r.Ranks == 1 {
		observed = "ran " + termtext.Count(len(r.Points), "size") + "; one GPU has no bus bandwidth"
	}
	if r.Log.Version != "" {
		observed += " (NCCL " + termtext.Clip(r.Log.Version) + ")"
	}
	j.add(wholeRun.gives(finding.Pass, r.Subject, observed, ""))
	base, known := j.reference(j.baseline, r.Stage)
	switch {
	case j.baseline == nil:
	case r.Ranks == 1:
		j.skip(finding.BenchBaseline, r.Subject, "one GPU has no bus bandwidth to compare")
	case !known:
		j.skip(finding.BenchBaseline, r.Subject, "the baseline has no such run")
	default:
		c := compare(j.result(r), base, r.Sizes.List(), j.passMark)
		f := c.finding(finding.BenchBaseline, r.Subject)
		j.note(r.Stage, f)
		return f.Status == finding.Pass && len(c.large()) > 0
	}
	return false
}

// foundNICs reports whether every rank found the run's NICs, and records it if not.
func (j *runJudge) foundNICs(r *Run) bool {
	missing := r.missingNIC()
	if missing != "" {
		j.note(r.rung(), expectation{finding.BenchNICs, "the same NIC names on every machine"}.gives(finding.Fail,
			r.Subject, missing, "bring its port up there, and give it rdma-core and the first machine's RDMA names"))
	}
	return missing == ""
}

// usedGDR records what NCCL's log says of the NICs, and reports whether GPUDirect RDMA was in use.
func (j *runJudge) usedGDR(r *Run) bool {
	j.foundNICs(r)
	f := GDR(finding.BenchGDR, r.Subject, r.Log)
	j.note(r.Stage, f)
	return f.Status == finding.Pass
}

func (j *runJudge) nicPath() {
	switch {
	case j.GPUs == 1:
		j.skip(finding.BenchRun, NICPath.Title(), "one GPU has no other to send to")
	case len(j.rails) == 0:
		j.skip(finding.BenchRun, NICPath.Title(), noActiveNIC)
	case !j.railsReachEachOther():
		j.loopbacks()
	default:
		if r := j.run(NICPath); j.endedWell(r) {
			j.figures(r)
			j.foundNICs(r)
			j.note(NICPath, j.gdrWithin(r))
		}
	}
}

func (j *runJudge) loopbacks() {
	j.add(wholeRun.gives(finding.Skip, NICPath.Title(),
		"its bandwidth needs traffic between rails, which not every fabric carries; each NIC is tried alone",
		"if the NICs reach each other, give --env NCCL_CROSS_NIC=1"))
	check := finding.Check{
		ID: finding.BenchGDR, Noun: "NIC", Expected: "GPUDirect RDMA between each NIC and the GPUs beside it",
	}
	for i := range j.rails {
		if r := j.run(stageLoopback(i + 1)); j.endedWell(r) && j.foundNICs(r) {
			f := j.gdrWithin(r)
			check.Add(f.Status, f.Subject, "", f.Observed, f.Remedy)
		}
	}
	j.note(NICPath, check.Findings()...)
}

// gdrWithin asks GPUDirect RDMA only of as many GPUs as share a switch with one of the run's NICs.
func (j *runJudge) gdrWithin(r *Run) finding.Finding {
	hidden := max(0, len(OwnGPUs(j.scan))-j.GPUs)
	beside := r.rails.gpusBeside(j.scan) - hidden
	f := GDR(finding.BenchGDR, r.Subject, mostDirect(r.Log, max(1, beside)))
	// Where no GPU at all is beside a NIC, no run across machines would be direct either, and that is a fault.
	if f.Status == finding.Fail && beside < 1 && j.rails.gpusBeside(j.scan) > 0 {
		f.Status, f.Remedy = finding.Skip, finding.Remedy{}
		f.Observed = "no GPU of this run is known to share a switch with the NIC"
	}
	return f
}

// railsLeftOut reports the NICs that are down. Across machines, it is a failure
// if a GPU loses all its nearest NICs: that lowers the ceiling, so a slow run could pass.
func (j *runJudge) railsLeftOut() {
	isDown := func(nic hostscan.Device) bool { return !railForNCCL(nic).isUp() }
	var needed []hostscan.Address
	for _, gpu := range OwnGPUs(j.scan) {
		if nearest := topo.Nearest(j.scan, gpu.Address, j.nics); list.All(nearest, isDown) {
			needed = append(needed, topo.Addresses(nearest)...)
		}
	}
	for _, nic := range list.Filter(j.nics, isDown) {
		status := finding.Warn
		if j.Peers > 0 && slices.Contains(needed, nic.Address) {
			status = finding.Fail
		}
		r, subject := railForNCCL(nic), finding.NamesOf(j.scan).About(nic.Address)
		r.listed = subject.Devices
		j.add(r.leftOut(status, subject.Text))
	}
}

func (j *runJudge) across(r *Run) {
	if j.endedWell(r) {
		j.proof.across = r.Checked
		j.proof.baseline = j.figures(r)
		j.proof.gdr = j.usedGDR(r)
	}
	if reason := j.whyNotSteer(r); reason != "" {
		for _, id := range []finding.ID{finding.BenchRing, finding.BenchRail, finding.BenchScaling} {
			j.skip(id, r.Subject, reason)
		}
		return
	}
	ring := j.run(Ring)
	if j.endedWell(ring) {
		j.ring(ring)
	}
	if len(j.rails) == 1 {
		j.skip(finding.BenchRail, j.rails[0].String(), "it is the only NIC, so the runs above had it alone")
		return
	}
	if j.eachRail() && ring.ok() {
		j.scaling()
	}
}

func (j *runJudge) ring(r *Run) {
	j.figures(r)
	gdr := j.usedGDR(r)
	f := judgeCeiling(j.result(r), j.rails)
	if f.Status == finding.Fail && j.hasBaseline(Across) {
		f.Status = finding.Warn
		f.Remedy = finding.Advise("see the findings for each NIC; the baseline decides the verdict")
	}
	j.note(Ring, f)
	j.proof.ceiling = gdr && f.Status == finding.Pass
}

// eachRail compares the NICs with each other. It returns false if the benchmark stopped before all had run.
func (j *runJudge) eachRail() bool {
	var ran rails
	var busBW []float64
	for i, rail := range j.rails {
		r := j.run(stageAlone(i + 1))
		if r == nil {
			return false
		}
		if j.endedWell(r) && j.foundNICs(r) {
			ran, busBW = append(ran, rail), append(busBW, r.Points[0].BusBW)
		}
	}
	j.note(Ring, judgeRails(ran, busBW)...)
	return true
}

// scaling goes by Ring, which grows in step with the NICs. NCCL's own choice of algorithm dips where it changes.
func (j *runJudge) scaling() {
	var baseline Series
	for n := 1; n <= len(j.rails); n++ {
		if r := j.run(stageRingFirst(n)); j.endedWell(r) {
			j.foundNICs(r)
		}
		base, _ := j.reference(j.baseline, stageRingOver(n, len(j.rails)))
		if p, known := base.at(j.ringSize()); known && (base.NICs == nil || len(base.NICs) == n) {
			baseline = append(baseline, p.BusBW)
		}
	}
	busBW := j.scalingSeries()
	if len(busBW) < len(j.rails) {
		j.skip(finding.BenchScaling, j.scalingSubject(len(busBW)+1), "the run gave no figure")
		return
	}
	if len(baseline) != len(busBW) {
		baseline = nil
	}
	subject := fmt.Sprintf("1 to %d NICs", len(busBW))
	j.note(Ring, j.rails.scaling(finding.BenchScaling, subject, busBW, baseline, true))
}

// Sweep is a run over several sizes, with the baseline that it was compared with.
type Sweep struct {
	Result
	Baseline []Point // nil without one
}

func (j *runJudge) sweeps() (sweeps []Sweep) {
	for _, r := range j.results() {
		if r.Stage.Title() != "" && r.Ranks > 1 {
			base, _ := j.reference(j.baseline, r.Stage)
			sweeps = append(sweeps, Sweep{r, base.Points})
		}
	}
	return sweeps
}
