package judge

import (
	"cmp"
	"fmt"
	"math"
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

func (m Mismatch) String() string {
	if m.Results > 0 {
		return "wrong values in " + termtext.Count(m.Results, "result")
	}
	text := fmt.Sprintf("wrong values, first at %v", m.FirstAt)
	for _, machine := range m.On {
		text += ", seen on " + machine
	}
	return text
}

// WrongValues describes a run that is [nccltests.Run.Wrong].
func WrongValues(run nccltests.Run) string { return MismatchOf(run).String() }

// DefaultType is the type of the data, unless a baseline has another.
const DefaultType = "float"

// Result is a run that ended well.
type Result struct {
	Stage      Stage                `json:"stage"`
	Collective nccltests.Collective `json:"collective"`
	Type       string               `json:"type"`
	Ranks      int                  `json:"ranks"`
	NICs       []string             `json:"nics,omitempty"`
	NCCL       string               `json:"nccl,omitempty"` // its version
	Points     []Point              `json:"sizes"`          // ascending

	mostRanks int // above Ranks where a pasted log gives only a range
}

// resultOf returns false for a run that has no rows, or cannot have measured c.
func resultOf(run nccltests.Run, c nccltests.Collective) (Result, bool) {
	least, most, fits := run.RanksAs(c)
	if !fits || len(run.Rows) == 0 {
		return Result{}, false
	}
	r := Result{Collective: c, Type: run.Rows[0].Type, Ranks: least, mostRanks: most}
	if slices.ContainsFunc(run.Rows, func(row nccltests.Row) bool { return row.Type == DefaultType }) {
		r.Type = DefaultType
	}
	r.Points = PointsOf(run, r.Type)
	if len(run.Hosts) > 1 {
		r.Stage = Across
	}
	return r, true
}

func (r Result) at(size hostscan.Size) (Point, bool) {
	return list.Find(r.Points, func(p Point) bool { return sameSize(p.Size(), size) })
}

func (r Result) has(size hostscan.Size) bool {
	_, found := r.at(size)
	return found
}

func (r Result) hasRanks(n int) bool { return r.Ranks <= n && n <= max(r.Ranks, r.mostRanks) }

// String gives "all_reduce on 16 ranks".
func (r Result) String() string {
	switch {
	case r.mostRanks == nccltests.MaxRanks:
		return fmt.Sprintf("%s on %d ranks or more", r.Collective, r.Ranks)
	case r.mostRanks > r.Ranks:
		return fmt.Sprintf("%s on %d to %d ranks", r.Collective, r.Ranks, r.mostRanks)
	}
	return fmt.Sprintf("%s on %s", r.Collective, termtext.Count(r.Ranks, "rank"))
}

// Point is the result at one size.
type Point struct {
	Bytes        uint64  `json:"bytes"`
	Microseconds float64 `json:"time_us"`
	BusBW        float64 `json:"busbw"` // GB/s
}

// Size is Bytes as a size.
func (p Point) Size() hostscan.Size { return hostscan.Size(p.Bytes) }

func byBusBW(a, b Point) int { return cmp.Compare(a.BusBW, b.BusBW) }

// PointsOf takes a run's rows of one data type.
func PointsOf(run nccltests.Run, dataType string) []Point {
	var points []Point
	for _, row := range run.Rows {
		if row.Type == dataType {
			points = append(points, Point{row.Bytes, row.Microseconds(), row.BusBW()})
		}
	}
	return Average(points)
}

// Average gives one point for each size above 0, in ascending order.
func Average(points []Point) (means []Point) {
	thousandths := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	for _, same := range list.GroupBy(points, Point.Size) {
		microseconds := sum(same, func(p Point) float64 { return p.Microseconds / float64(len(same)) })
		busBW := sum(same, func(p Point) float64 { return p.BusBW / float64(len(same)) })
		if same[0].Bytes > 0 {
			means = append(means, Point{same[0].Bytes, thousandths(microseconds), thousandths(busBW)})
		}
	}
	slices.SortFunc(means, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return means
}
