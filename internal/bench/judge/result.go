package judge

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// Stage names a run, in baselines and in the names of logs.
type Stage string

const (
	stageWithin  Stage = "within"
	stageNICPath Stage = "nic-path"
	stageAcross  Stage = "across"
	stageRing    Stage = "ring"
)

// Version 1 baselines also have first-N-nics, made with NCCL's own choice of algorithm. No run is compared with those.
var stageName = regexp.MustCompile(`^(within|nic-path|across|ring|nic-\d+-alone|(ring-)?first-\d+-nics)$`)

// NICs are counted from 1 in address order, since a host and its guest name them differently.
func stageAlone(nth int) Stage    { return Stage(fmt.Sprintf("nic-%d-alone", nth)) }
func stageLoopback(nth int) Stage { return Stage(fmt.Sprintf("nic-%d-loopback", nth)) }
func stageRingFirst(n int) Stage  { return Stage(fmt.Sprintf("ring-first-%d-nics", n)) }

// stageRingOver is the stage that runs Ring over the first n of all NICs. The two ends are stages of their own.
func stageRingOver(n, all int) Stage {
	switch n {
	case 1:
		return stageAlone(1)
	case all:
		return stageRing
	}
	return stageRingFirst(n)
}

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

// Point is the result at one size.
type Point struct {
	Bytes        uint64  `json:"bytes"`
	Microseconds float64 `json:"time_us"`
	BusBW        float64 `json:"busbw"` // GB/s
}

// Size is Bytes as a size.
func (p Point) Size() hostscan.Size { return hostscan.Size(p.Bytes) }

func (r Result) at(size hostscan.Size) (Point, bool) {
	i := slices.IndexFunc(r.Points, func(p Point) bool { return sameSize(p.Size(), size) })
	if i < 0 {
		return Point{}, false
	}
	return r.Points[i], true
}

func (r Result) hasRanks(n int) bool { return r.Ranks <= n && n <= max(r.Ranks, r.mostRanks) }

func (r Result) shape() string {
	if r.mostRanks == nccltests.MaxRanks {
		return fmt.Sprintf("%s on %d ranks or more", r.Collective, r.Ranks)
	}
	if r.mostRanks > r.Ranks {
		return fmt.Sprintf("%s on %d to %d ranks", r.Collective, r.Ranks, r.mostRanks)
	}
	return fmt.Sprintf("%s on %s", r.Collective, termtext.Count(r.Ranks, "rank"))
}

// pointsOf takes the rows of one data type, and averages those of one size.
func pointsOf(rows []nccltests.Row, dataType string) []Point {
	bySize := map[uint64][]nccltests.Row{}
	for _, row := range rows {
		if row.Type == dataType && row.Bytes > 0 {
			bySize[row.Bytes] = append(bySize[row.Bytes], row)
		}
	}
	var points []Point
	for bytes, same := range bySize {
		p := Point{Bytes: bytes}
		for _, row := range same {
			p.Microseconds += row.Microseconds() / float64(len(same))
			p.BusBW += row.BusBW() / float64(len(same))
		}
		p.Microseconds, p.BusBW = thousandths(p.Microseconds), thousandths(p.BusBW)
		points = append(points, p)
	}
	slices.SortFunc(points, func(a, b Point) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return points
}

func thousandths(x float64) float64 { return math.Round(x*1000) / 1000 }

func byBusBW(a, b Point) int { return cmp.Compare(a.BusBW, b.BusBW) }

// WrongValues describes a run that is [nccltests.Run.Wrong].
func WrongValues(run nccltests.Run) string {
	if i := slices.IndexFunc(run.Rows, nccltests.Row.Wrong); i >= 0 {
		return fmt.Sprintf("wrong values, first at %v", Point{Bytes: run.Rows[i].Bytes}.Size())
	}
	return "wrong values in " + termtext.Count(run.OutOfBounds, "result")
}

// GBs gives a rate in GB/s, with enough digits that a low one does not read as zero.
func GBs(rate float64) string {
	if rate < 1 {
		return fmt.Sprintf("%.2g", rate)
	}
	return fmt.Sprintf("%.1f", rate)
}
