package explain

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// run is the output of one start of nccl-tests.
type run struct {
	name string
	nccltests.Run
}

// Measurement is a run whose bandwidth can be compared.
type Measurement struct {
	Name string
	judge.Recording
}

func (r run) measurement() (m Measurement, usable bool) {
	recording, ok := judge.Record(r.Run)
	return Measurement{r.name, recording}, ok && !r.Wrong()
}

func (s section) readRuns(text string) (measured []Measurement) {
	parsed := nccltests.Parse(text)
	s.addRanks(parsed)
	for i := range parsed {
		r := run{s.nth("run", i, len(parsed)), parsed[i]}
		s.runs = append(s.runs, r)
		switch {
		case len(r.Unread) > 0 && len(r.Rows) == 0:
			s.lacks("every row of run %d is cut off on the right or garbled, first %.80q; it cannot be judged",
				i+1, r.Unread[0])
			continue
		case len(r.Unread) > 0:
			s.lacks("run %d has %s cut off or garbled, first %.80q", i+1, count(r.Unread, "row"), r.Unread[0])
		case !r.Finished:
			s.lacks("run %d has %s and no footer, so it was cut off or did not finish", i+1, count(r.Rows, "row"))
		}
		s.holds(testResults)
		if m, usable := r.measurement(); usable {
			measured = append(measured, m)
		}
	}
	return measured
}

// hostRanks is how many GPUs of one host nccl-tests used.
type hostRanks struct {
	name, host string
	count      int
}

// addRanks takes each host's largest run, since a series may begin with a few of its GPUs.
func (s section) addRanks(runs []nccltests.Run) {
	most := map[string]int{}
	for _, r := range runs {
		if len(r.Rows) == 0 { // a cut may have fallen within the list
			continue
		}
		for host, ranks := range r.RanksOn {
			most[host] = max(most[host], ranks)
		}
	}
	for _, host := range slices.SortedFunc(maps.Keys(most), byName) {
		name := s.name
		if host != s.source {
			name = host + " in " + name
		}
		s.ranks = append(s.ranks, hostRanks{name, host, most[host]})
	}
}

func (s section) readSaved(text string) (measured []Measurement, err error) {
	saved, err := judge.Saved(paste.Unwrap([]byte(text)))
	for i, r := range saved {
		s.holds("results from 'vmtopo bench'")
		measured = append(measured, Measurement{s.nth("run", i, len(saved)), r})
	}
	return measured, err
}

// series is a row of a scaling table: bus bandwidth over 1, 2, ... NICs.
type series struct {
	file, row string
	busBW     judge.Series
	ring      bool // made with Ring, and not with NCCL's own choice of algorithm
}

var (
	scalingHeader = lazy.Regexp(`(?i)^\W*NICs:?((?:\s+\d+){2,})\s*$`)
	scalingRow    = lazy.Regexp(`(?i)^\W*(.*?)\s*busbw:(.*)`)
	scalingFigure = lazy.Regexp(`^\d{1,9}(?:\.\d+)?$`)
	ringRow       = lazy.Regexp(`(?i)(?:\b|_)ring(?:\b|_)`)
	// As on a command line, or as NCCL logs it. A list such as Ring,Tree leaves NCCL a choice.
	algoSetting = lazy.Regexp(`NCCL_ALGO(?:=| set by environment to )["']?([^\s"']+)`)
)

func (s section) readScaling(text string, algorithms []string) error {
	if !strings.Contains(strings.ToLower(text), "busbw:") {
		return nil
	}
	var counts []string
	var rows []series
	for line := range strings.Lines(text) {
		if m := scalingHeader().FindStringSubmatch(line); m != nil {
			counts = strings.Fields(m[1])
		}
		if counts == nil {
			continue
		}
		m := scalingRow().FindStringSubmatch(line)
		if m == nil {
			continue
		}
		row := series{file: s.name, row: m[1], ring: ringRow().MatchString(m[1])}
		for i, figure := range strings.Fields(m[2]) {
			if i >= len(counts) || counts[i] != strconv.Itoa(i+1) || !scalingFigure().MatchString(figure) {
				return fmt.Errorf("cannot read the scaling table at %.40q; "+
					"it needs the columns 1, 2, 3, ... and one plain number under each", figure)
			}
			value, _ := strconv.ParseFloat(figure, 64) // it matched scalingFigure
			row.busBW = append(row.busBW, value)
		}
		s.holds("a scaling table")
		if len(row.busBW) < len(counts) {
			s.lacks("the scaling table's row %q is cut off", row.row)
		}
		if len(row.busBW) > 1 {
			rows = append(rows, row)
		}
	}
	// Where rows name their algorithm, a setting in the file belongs to those rows alone.
	allRing := forcesRing(text, algorithms) && list.All(rows, func(row series) bool { return !row.ring })
	for _, row := range rows {
		row.ring = row.ring || allRing
		s.series = append(s.series, row)
	}
	return nil
}

// forcesRing reports whether text or NCCL's log sets the algorithm, and to nothing but Ring.
func forcesRing(text string, logged []string) bool {
	settings := slices.Clone(logged)
	for _, m := range algoSetting().FindAllStringSubmatch(text, -1) {
		settings = append(settings, m[1])
	}
	return len(settings) > 0 && list.All(settings, func(s string) bool { return strings.EqualFold(s, "ring") })
}
