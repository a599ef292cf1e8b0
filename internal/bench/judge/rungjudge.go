package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

type rungJudge struct {
	*Ladder
	Goal
	notes
	short         []Transfer
	unjudged      map[Stage]bool // the rungs with a rate that there was nothing to compare with
	broken        bool           // a transfer that had to work gave no rate
	failedOnFirst bool           // something failed in which no peer had a part
}

func judgeRungs(l *Ladder, goal Goal) rungJudge {
	j := rungJudge{Ladder: l, Goal: goal, unjudged: map[Stage]bool{}}
	for _, job := range l.FailedJobs {
		f := wholeRun.problem(finding.Fail, job.Stage.Title(), job.Problem)
		j.fallsShort(Transfer{Stage: job.Stage, To: End{Machine: slices.Max(job.Machines)}}, f)
	}
	for i, m := range l.Machines {
		if len(m.gpus) == 0 {
			j.skip(finding.BenchCopy, m.Name, "CUDA offers no GPU")
		}
		j.compareShape(i)
		j.untriedRails(i)
	}
	for _, stage := range LowerRungs {
		j.judge(stage)
		j.compare(stage)
	}
	j.exports()
	if len(l.of(NICGPU)) == 0 {
		j.skip(finding.BenchAdjacency, "GPU memory", "it needs a GPU, and a NIC that works with host memory")
	}
	if len(l.of(Together)) == 0 {
		j.skip(finding.BenchTogether, "all NICs at once", "it needs two NICs that work with GPU memory")
	}
	return j
}

// judge gives one finding for each transfer that falls short, and one for all the others that are alike.
func (j *rungJudge) judge(stage Stage) {
	rung := rungs[stage]
	var rest []Reading
	for _, r := range j.of(stage) {
		switch {
		case r.Wrong:
			observed := fmt.Sprintf("in %s, other bytes arrived than were sent", stage)
			j.fallsShort(r.Transfer, rightValues.gives(finding.Fail, j.subject(r.Transfer), observed, doNotUse))
		case r.Error != nil:
			j.failed(r)
		case !r.Alone && !j.isSlow(r):
			rest = append(rest, r)
		}
	}
	kindOf := func(r Reading) string {
		_, remark := rung.judge(j.Ladder, r)
		return j.route(r.Transfer) + remark
	}
	for _, alike := range list.GroupBy(rest, kindOf) {
		first := alike[0].Transfer
		status, remark := rung.judge(j.Ladder, alike[0])
		subject := j.subject(first)
		if len(alike) > 1 {
			subject = termtext.Count(len(alike), rung.noun) + " " + j.route(first)
		}
		rates := list.Map(alike, func(r Reading) float64 { return r.Rate })
		j.add(rung.gives(status, subject, span(rates, gbs)+" GB/s"+remark, ""))
		j.unjudged[stage] = j.unjudged[stage] || status == finding.Skip || j.inSoftware(first)
	}
}

// fallsShort records a warning or a failure. For one about whole machines, t has no devices.
func (j *rungJudge) fallsShort(t Transfer, f finding.Finding) {
	if t.end().GPU > 0 {
		f.Devices = j.gpu(t.end()).listed
	}
	ownRemedy := !f.Remedy.IsZero()
	if !ownRemedy {
		f.Remedy = finding.Advise("look at " + t.Stage.lookAt())
	}
	j.add(f)
	j.short = append(j.short, t)
	j.shortfalls = append(j.shortfalls, shortfall{f, t.Stage, ownRemedy})
	onFirst := t.From.Machine == 0 && t.To.Machine == 0
	j.failedOnFirst = j.failedOnFirst || onFirst && f.Status == finding.Fail
}

// isSlow records a rate that is too low. If the baseline was no faster, that is how the machine is, and only a warning.
func (j *rungJudge) isSlow(r Reading) bool {
	status, remark := rungs[r.Stage].judge(j.Ladder, r)
	f := rungs[r.Stage].gives(status, j.subject(r.Transfer), gbs(r.Rate)+" GB/s"+remark, "")
	if !f.IsProblem() {
		return false
	}
	if got, base, known := j.againstBaseline(r.Transfer); known && reaches(got, base, j.mark(r.Stage)) {
		f.Status, f.Observed = finding.Warn, f.Observed+"; the baseline is no faster"
	}
	j.fallsShort(r.Transfer, f)
	return true
}

func (j *rungJudge) failed(r Reading) {
	works := expectation{rungs[r.Stage].id, "a transfer that works"}
	f := works.problem(finding.Fail, j.subject(r.Transfer), *r.Error)
	switch {
	case r.Stage == Copy:
	case r.Stage == NICHost:
		f.Status = j.networkStatus()
	case j.inSoftware(r.Transfer):
		j.skip(f.ID, f.Subject, "a device in software need not reach GPU memory: "+f.Observed)
		return
	case !j.isDirect(r.Transfer): // NCCL takes such a pair through host memory anyway
		f.Status = finding.Warn
	}
	j.broken = j.broken || f.Status == finding.Fail
	j.fallsShort(r.Transfer, f)
}

// networkStatus is for a NIC that does not work, which a machine without peers may not need.
func (j *rungJudge) networkStatus() finding.Status {
	if len(j.Machines) > 1 {
		return finding.Fail
	}
	return finding.Warn
}

func (j *rungJudge) exports() {
	check := finding.Check{ID: finding.BenchCopy, Noun: "GPU", Expected: "an export of GPU memory as a dma-buf"}
	for _, r := range j.of(Copy) {
		switch {
		case r.To.GPU == 0 || r.Error != nil:
		case r.DMABufError == "":
			check.Pass(j.at(r.To), "the export of GPU memory as a dma-buf works")
		default:
			check.Skip(j.at(r.To), "no export as a dma-buf, so GPUDirect RDMA needs nvidia-peermem: "+r.DMABufError)
		}
	}
	j.add(check.Findings()...)
}

func (j *rungJudge) untriedRails(machine int) {
	m, first := j.Machines[machine], j.Machines[0]
	noVerbs := m.inventory.VerbsError
	if len(m.rails) == 0 || noVerbs != nil {
		why := cmp.Or(noVerbs, &messages.Problem{Reason: "there is no RDMA NIC"})
		j.add(expectation{id: finding.BenchNICHost}.problem(finding.Skip, m.Name, *why))
	}
	if len(m.rails) != len(first.rails) {
		f := expectation{finding.BenchNICs, "as many NICs on every machine"}.gives(finding.Warn, m.Name,
			fmt.Sprintf("it has %s, and %s has %d, so no rail was tried between them",
				termtext.Count(len(m.rails), "NIC"), first.Name, len(first.rails)),
			"choose as many NICs on each with --env NCCL_IB_HCA=...")
		if len(m.rails) < len(first.rails) {
			f.Status = finding.Fail
		}
		j.fallsShort(Transfer{Stage: NICHost, To: End{Machine: machine}}, f)
	}
	for n, r := range m.rails {
		end := End{Machine: machine, NIC: n + 1}
		isUpOn := func(other Machine) bool { return n < len(other.rails) && other.rails[n].isUp() }
		switch {
		case r.isUp() || noVerbs != nil:
		case len(m.pairs) > 0 && m.gpuOf(end.NIC) == 0 && !slices.ContainsFunc(j.Machines, isUpOn):
			j.add(r.leftOut(finding.Warn, j.at(end))) // a spare, such as a card's second port without a cable
		default: // it counts against the run across machines, which alone needs the rail
			across := Transfer{Stage: NICHost, From: end, To: End{Machine: len(j.Machines) - 1}}
			j.fallsShort(across, r.leftOut(j.networkStatus(), j.at(end)))
		}
	}
}

// Rate is one transfer, with names in place of positions.
type Rate struct {
	Route, Devices string  // "nic-host from host1 to host2" and "mlx5_0"
	Rate, Baseline float64 // GB/s; 0 where there is none
	Short          bool    // a finding says that it falls short
}

func (j *rungJudge) rates() (rates []Rate) {
	for _, r := range j.Readings {
		if t := r.Transfer; !t.Alone {
			route := string(t.Stage) + " " + j.route(t)
			rates = append(rates, Rate{route, j.devices(t.end()), r.Rate, j.savedRate(t), slices.Contains(j.short, t)})
		}
	}
	return rates
}
