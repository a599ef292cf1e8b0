package ladder

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Shortfall is a warning or a failure that puts a rung in doubt.
type Shortfall struct {
	finding.Finding
	Stage Stage
	// OnFirst says that no peer had a part in it.
	OnFirst bool
	// OwnRemedy says that the finding knows better than its rung where to look.
	OwnRemedy bool
}

// Judgement is what the rungs showed.
type Judgement struct {
	Findings   finding.List
	Shortfalls []Shortfall // lowest rung first
	Charts     []report.Chart
	// Unjudged holds the rungs with a rate that there was nothing to compare with.
	Unjudged map[Stage]bool
	// Broken says that a copy or a transfer that had to work gave no rate.
	Broken bool
}

// judge gathers a Judgement.
type judge struct {
	*Ladder
	Judgement
	baseline *Saved  // nil without one
	passMark float64 // percent of the baseline
	short    []Key
}

// Judge judges what was recorded. The baseline is nil if none was given, and empty if it has no such rungs.
func (l *Ladder) Judge(baseline *Saved, passMark float64) Judgement {
	j := &judge{Ladder: l, baseline: baseline, passMark: passMark}
	j.Unjudged = map[Stage]bool{}
	j.compareShapes()
	rungs := map[Stage]func(){Copy: j.copies, NICHost: j.hostMemory, NICGPU: j.adjacency, Together: j.together}
	for _, stage := range Stages {
		rungs[stage]()
		j.values(stage)
		j.compare(stage)
	}
	j.Charts = j.charts()
	return j.Judgement
}

func (j *judge) note(f finding.Finding) { j.Findings = append(j.Findings, f) }

func (j *judge) skip(id finding.ID, subject, reason string) {
	j.Findings = append(j.Findings, finding.Skipped(id, subject, reason)...)
}

func (j *judge) fallsShort(k Key, f finding.Finding) {
	if f.Subject == "" { // a finding about a whole machine has a key without devices
		f.Subject = j.subject(k)
	}
	ownRemedy := !f.Remedy.IsZero()
	f.Remedy = cmp.Or(f.Remedy, finding.Advise("look at "+k.Stage.LookAt()))
	j.note(f)
	j.short = append(j.short, k)
	j.Shortfalls = append(j.Shortfalls, Shortfall{f, k.Stage, k.From.Machine == 0 && k.To.Machine == 0, ownRemedy})
}

// slow records a rate that is too low. If the baseline was no faster, that is how the machine is, and only a warning.
func (j *judge) slow(k Key, f finding.Finding) {
	if got, base, known := j.againstBaseline(k); known && got >= j.mark(k.Stage)*base {
		f.Status, f.Observed = finding.Warn, f.Observed+"; the baseline is no faster"
	}
	j.fallsShort(k, f)
}

// failed records a copy or transfer that did not work. The runner says what to do after a semicolon.
func (j *judge) failed(r reading, f finding.Finding) {
	observed, remedy, _ := strings.Cut(r.problem, "; ")
	f.Observed, f.Remedy = observed, finding.Advise(strings.TrimSpace(remedy))
	j.Broken = j.Broken || f.Status == finding.Fail
	j.fallsShort(r.Key, f)
}

// networkStatus is for a NIC that does not work, which a machine without peers may not need.
func (j *judge) networkStatus() finding.Status {
	if len(j.Machines) > 1 {
		return finding.Fail
	}
	return finding.Warn
}

func (j *judge) values(stage Stage) {
	for _, r := range j.of(stage) {
		if r.wrong {
			j.fallsShort(r.Key, finding.Finding{
				ID: finding.BenchValues, Status: finding.Fail, Expected: "no wrong values", Observed: fmt.Sprintf("in %s, other bytes arrived than were sent", stage),
				Remedy: finding.Advise("do not use these devices for work until the cause is found"),
			})
		}
	}
}

// summary folds the readings of one machine or one direction into one finding, with the range of their rates.
type summary struct {
	groups []group
}

type group struct {
	status      finding.Status
	where, what string
	rates       []float64
	devices     string // of the first
}

func (s *summary) add(status finding.Status, devices, where, what string, rate float64) {
	i := slices.IndexFunc(s.groups, func(g group) bool { return g.status == status && g.where == where && g.what == what })
	if i < 0 {
		i = len(s.groups)
		s.groups = append(s.groups, group{status: status, where: where, what: what, devices: devices})
	}
	s.groups[i].rates = append(s.groups[i].rates, rate)
}

func (s *summary) findings(id finding.ID, noun, expected string) (list finding.List) {
	for _, g := range s.groups {
		if len(g.rates) > 1 {
			g.devices = termtext.Count(len(g.rates), noun)
		}
		list = append(list, finding.Finding{ID: id, Status: g.status, Subject: g.devices + " " + g.where, Expected: expected, Observed: span(g.rates, GBs) + " GB/s" + g.what})
	}
	return list
}

// route gives "on host1, looped back" or "from host1 to host2".
func (l *Ladder) route(k Key) string {
	if k.loopsBack() {
		return "on " + l.Machines[k.From.Machine].name + ", looped back"
	}
	return "from " + l.Machines[k.From.Machine].name + " to " + l.Machines[k.To.Machine].name
}

// span gives "48.1 to 49.0", or one figure if the two read alike.
func span(values []float64, format func(float64) string) string {
	least, most := format(slices.Min(values)), format(slices.Max(values))
	if least == most {
		return least
	}
	return least + " to " + most
}

// GBs gives a rate in GB/s, with enough digits that a low one does not read as zero.
func GBs(rate float64) string {
	if rate < 1 {
		return fmt.Sprintf("%.2g", rate)
	}
	return fmt.Sprintf("%.1f", rate)
}

// percent rounds down, so that a failure never shows the pass mark.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9)) }

// least is the smallest of those limits that are known, or 0.
func least(limits ...float64) float64 {
	known := slices.DeleteFunc(limits, func(limit float64) bool { return limit <= 0 })
	if len(known) == 0 {
		return 0
	}
	return slices.Min(known)
}
