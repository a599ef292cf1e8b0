package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// series is a row of a scaling table: bus bandwidth over 1, 2, ... NICs.
type series struct {
	file, row string
	busBW     judge.Series
	ring      bool // made with Ring, and not with NCCL's own choice of algorithm
}

var (
	scalingHeader = regexp.MustCompile(`(?i)^\W*NICs:?((?:\s+\d+){2,})\s*$`)
	scalingRow    = regexp.MustCompile(`(?i)^\W*(.*?)\s*busbw:(.*)`)
	scalingFigure = regexp.MustCompile(`^\d{1,9}(?:\.\d+)?$`)
	bareMetalRow  = regexp.MustCompile(`(?i)^(?:host|baseline|bare)`)
	ringRow       = regexp.MustCompile(`(?i)(?:\b|_)ring(?:\b|_)`)
	// As on a command line, or as NCCL logs it. A list such as Ring,Tree leaves NCCL a choice.
	algoSetting = regexp.MustCompile(`NCCL_ALGO(?:=| set by environment to )["']?([^\s"']+)`)
	guestRow    = regexp.MustCompile(`(?i)^(?:guest|vm)`)
)

func (f *File) readScaling(text string, algorithms []string) error {
	if !strings.Contains(strings.ToLower(text), "busbw:") {
		return nil
	}
	var counts []string
	for line := range strings.Lines(text) {
		if m := scalingHeader.FindStringSubmatch(line); m != nil {
			counts = strings.Fields(m[1])
		}
		if counts == nil {
			continue
		}
		m := scalingRow.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		s := series{file: f.name, row: m[1], ring: ringRow.MatchString(m[1])}
		for i, figure := range strings.Fields(m[2]) {
			if i >= len(counts) || counts[i] != strconv.Itoa(i+1) || !scalingFigure.MatchString(figure) {
				return fmt.Errorf("cannot read the scaling table at %.40q; it needs the columns 1, 2, 3, ... and one plain number under each", figure)
			}
			value, _ := strconv.ParseFloat(figure, 64) // it matched scalingFigure
			s.busBW = append(s.busBW, value)
		}
		f.holds("a scaling table")
		if len(s.busBW) < len(counts) {
			f.lacks("the scaling table's row %q is cut off", s.row)
		}
		if len(s.busBW) > 1 {
			f.series = append(f.series, s)
		}
	}
	// Where rows name their algorithm, a setting in the file belongs to those rows alone.
	if forcesRing(text, algorithms) && !slices.ContainsFunc(f.series, func(s series) bool { return s.ring }) {
		for i := range f.series {
			f.series[i].ring = true
		}
	}
	return nil
}

// forcesRing reports whether text or NCCL's log sets the algorithm, and to nothing but Ring.
func forcesRing(text string, logged []string) bool {
	settings := slices.Clone(logged)
	for _, m := range algoSetting.FindAllStringSubmatch(text, -1) {
		settings = append(settings, m[1])
	}
	return len(settings) > 0 && !slices.ContainsFunc(settings, func(s string) bool { return !strings.EqualFold(s, "ring") })
}

// scaling goes by a row's name before its file's side, since one table often has both machines.
func scaling(given, baseline []series) finding.List {
	var judged, references []series
	for i, s := range slices.Concat(given, baseline) {
		switch {
		case bareMetalRow.MatchString(s.row), i >= len(given) && !guestRow.MatchString(s.row):
			references = append(references, s)
		case !slices.ContainsFunc(judged, func(other series) bool { return other.file == s.file && other.row == s.row }):
			judged = append(judged, s)
		}
	}
	if len(judged) == 0 {
		judged, references = given, nil
	}
	var list finding.List
	for _, s := range judged {
		var reference judge.Series
		if i := slices.IndexFunc(references, func(r series) bool { return r.ring == s.ring }); i >= 0 {
			reference = references[i].busBW
		}
		f := judge.Scaling(finding.ExplainScaling, strings.TrimSpace(s.row+" in "+s.file), s.busBW, reference, s.ring)
		if f.Status == finding.Fail && len(reference) < len(s.busBW) {
			f.Status, f.Remedy = finding.Warn, finding.Advise("bare metal may level off too; add its figures in a row 'host busbw:'")
			if s.ring {
				f.Remedy = finding.Advise("bare metal may level off too; add its figures with Ring in a row 'host ring busbw:'")
			}
		} else if f.Status == finding.Fail {
			f.Remedy = finding.Advise("try each NIC alone, and compare the Pattern lines in NCCL's logs before and after the break")
		}
		list = append(list, f)
	}
	return list
}
