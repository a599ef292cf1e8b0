package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// Job is one of NCCL's runs.
type Job struct {
	Stage   Stage
	Subject string
	Across  bool // it has ranks on every machine
	Ranks   int
	Sizes   Sizes
	Type    string // of the data
	Env     Env    // for every rank: the rails' settings, the user's, and then the stage's own

	rails    rails // those that it should use; none if it needs no network
	loopback bool  // most of its GPUs go through host memory, so its bandwidth is nothing to keep
}

// Run is what came of a job.
type Run struct {
	Job
	Points  []Point // ascending; none if the table of results is missing, cut short or garbled
	Checked bool    // the program verified its values
	Wrong   *Mismatch
	Log     nccllog.Log
	LogFile string

	StoppedAfter time.Duration // the time limit, if it ran into that
	Status       int           // the program's exit status
	Cause        string        // of a status other than 0
}

// ok reports whether there was a run, it ran to its end, and no value was wrong.
func (r *Run) ok() bool {
	return r != nil && r.Wrong == nil && r.StoppedAfter == 0 && r.Status == 0 && len(r.Points) > 0
}

// missingNIC names a NIC of the job that some rank did not find, or returns "".
func (r *Run) missingNIC() string {
	for _, p := range r.Log.Processes {
		if missing := list.Without(r.rails.names(), p.NICs); p.NICs != nil && len(missing) > 0 {
			return fmt.Sprintf("NCCL on %s did not find %s", termtext.Clip(p.Host), missing[0])
		}
	}
	return ""
}

// busBW is the figure of a run at one size, if it ended well and had all its NICs.
func (r *Run) busBW() (float64, bool) {
	if !r.ok() || r.missingNIC() != "" {
		return 0, false
	}
	return r.Points[0].BusBW, true
}

// run returns nil if the stage has not run.
func (m *Measurements) run(stage Stage) *Run {
	i := slices.IndexFunc(m.Runs, func(r Run) bool { return r.Stage == stage })
	if i < 0 {
		return nil
	}
	return &m.Runs[i]
}

func (m *Measurements) result(r *Run) Result {
	return Result{
		Stage: r.Stage, Collective: m.Collective, Type: r.Type, Ranks: r.Ranks,
		NICs: r.rails.names(), NCCL: r.Log.Version, Points: r.Points,
	}
}

// results are those that a baseline keeps.
func (m *Measurements) results() (results []Result) {
	for _, r := range m.Runs {
		if r.ok() && !r.loopback {
			results = append(results, m.result(&r))
		}
	}
	return results
}

// RanksAcross counts the ranks of a run across all machines.
func (m *Measurements) RanksAcross() int { return m.GPUs * (1 + m.Peers) }

// Mismatch says where a run's values were wrong.
type Mismatch struct {
	FirstAt hostscan.Size
	Results int      // how many were wrong, where the sizes are not known
	On      []string // the machines that saw it, where they are known
}

// MismatchOf returns nil for a run without a wrong value.
func MismatchOf(run nccltests.Run) *Mismatch {
	if row, found := list.Find(run.Rows, nccltests.Row.Wrong); found {
		return &Mismatch{FirstAt: hostscan.Size(row.Bytes)}
	}
	if run.Wrong() {
		return &Mismatch{Results: run.OutOfBounds}
	}
	return nil
}
