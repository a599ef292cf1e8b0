package judge

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// rungJudge gathers what the rungs below NCCL showed.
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
		f := finding.Finding{ID: finding.BenchRun, Status: finding.Fail, Subject: job.Stage.Title(), Expected: wholeRun}
		last := End{Machine: slices.Max(job.Machines)}
		j.fallsShort(Transfer{Stage: job.Stage, To: last}, withProblem(f, job.Problem))
	}
	j.compareShapes()
	rungs := map[Stage]func(){Copy: j.copies, NICHost: j.hostMemory, NICGPU: j.adjacency, Together: j.together}
	for _, stage := range LowerRungs {
		rungs[stage]()
		j.values(stage)
		j.compare(stage)
	}
	return j
}

// fallsShort records a warning or a failure. One about whole machines has a subject, and a transfer without devices.
func (j *rungJudge) fallsShort(t Transfer, f finding.Finding) {
	if f.Subject == "" {
		f.Subject = j.subject(t)
	}
	for _, end := range t.ends() {
		if end.GPU > 0 {
			f.Devices = append(f.Devices, j.gpu(end).listed...)
		}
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

// slow records a rate that is too low. If the baseline was no faster, that is how the machine is, and only a warning.
func (j *rungJudge) slow(t Transfer, f finding.Finding) {
	if got, base, known := j.againstBaseline(t); known && reaches(got, base, j.mark(t.Stage)) {
		f.Status, f.Observed = finding.Warn, f.Observed+"; the baseline is no faster"
	}
	j.fallsShort(t, f)
}

// failed records a transfer that did not work.
func (j *rungJudge) failed(r Reading, f finding.Finding) {
	j.broken = j.broken || f.Status == finding.Fail
	j.fallsShort(r.Transfer, withProblem(f, *r.Problem))
}

// networkStatus is for a NIC that does not work, which a machine without peers may not need.
func (j *rungJudge) networkStatus() finding.Status {
	if len(j.Machines) > 1 {
		return finding.Fail
	}
	return finding.Warn
}

func (j *rungJudge) values(stage Stage) {
	for _, r := range j.of(stage) {
		if r.Wrong {
			j.fallsShort(r.Transfer, finding.Finding{
				ID: finding.BenchValues, Status: finding.Fail, Expected: rightValues,
				Observed: fmt.Sprintf("in %s, other bytes arrived than were sent", stage),
				Remedy:   finding.Advise("do not use these devices for work until the cause is found"),
			})
		}
	}
}

// rateTable gathers the rates that do not fall short, and gives one finding for all that are alike, with their range.
type rateTable []rateRow

type rateRow struct {
	rateKind
	devices string
	rate    float64
}

type rateKind struct {
	status        finding.Status
	where, remark string
}

func (t *rateTable) add(status finding.Status, devices, where string, rate float64, remark string) {
	*t = append(*t, rateRow{rateKind{status, where, remark}, devices, rate})
}

func (t rateTable) findings(id finding.ID, noun, expected string) (findings finding.List) {
	for _, alike := range list.GroupBy(t, func(row rateRow) rateKind { return row.rateKind }) {
		row := alike[0]
		if len(alike) > 1 {
			row.devices = termtext.Count(len(alike), noun)
		}
		rates := list.Map(alike, func(row rateRow) float64 { return row.rate })
		findings = append(findings, finding.Finding{
			ID: id, Status: row.status, Subject: row.devices + " " + row.where,
			Expected: expected, Observed: span(rates, gbs) + " GB/s" + row.remark,
		})
	}
	return findings
}

// Rate is one transfer, with names in place of positions.
type Rate struct {
	Stage Stage
	Route string // "from host1 to host2"
	NIC   string // empty in a copy
	// FromGPU and ToGPU are empty for host memory.
	FromGPU, ToGPU string
	Rate, Baseline float64 // GB/s; 0 where there is none
	Short          bool    // a finding says that it falls short
}

func (j *rungJudge) rates() (rates []Rate) {
	for _, r := range j.Readings {
		if r.Alone {
			continue
		}
		rate := Rate{
			Stage: r.Stage, Route: j.route(r.Transfer),
			Rate: r.Rate, Baseline: j.savedRate(r.Transfer), Short: slices.Contains(j.short, r.Transfer),
		}
		if r.From.NIC > 0 {
			rate.NIC = j.rail(r.From).name
		}
		if r.From.GPU > 0 {
			rate.FromGPU = j.gpu(r.From).name
		}
		if r.To.GPU > 0 {
			rate.ToGPU = j.gpu(r.To).name
		}
		rates = append(rates, rate)
	}
	return rates
}
