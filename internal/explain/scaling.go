package explain

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

var (
	bareMetalRow = lazy.Regexp(`(?i)^(?:host|baseline|bare)`)
	guestRow     = lazy.Regexp(`(?i)^(?:guest|vm)`)
)

// checkScaling goes by a row's name before its file's side, since one table often has both machines.
func checkScaling(given, baseline []series) (found finding.List) {
	var judged, references []series
	for i, s := range slices.Concat(given, baseline) {
		inBaseline := i >= len(given)
		sameRow := func(other series) bool { return other.file == s.file && other.row == s.row }
		switch {
		case bareMetalRow().MatchString(s.row), inBaseline && !guestRow().MatchString(s.row):
			references = append(references, s)
		case !slices.ContainsFunc(judged, sameRow):
			judged = append(judged, s)
		}
	}
	if len(judged) == 0 {
		judged, references = given, nil
	}
	for _, s := range judged {
		reference, _ := list.Find(references, func(r series) bool { return r.ring == s.ring })
		subject := strings.TrimSpace(s.row + " in " + s.file)
		f := judge.Scaling(finding.ExplainScaling, subject, s.busBW, reference.busBW, s.ring)
		switch {
		case f.Status != finding.Fail:
		case len(reference.busBW) >= len(s.busBW):
			f.Remedy = finding.Advise(
				"try each NIC alone, and compare the Pattern lines in NCCL's logs before and after the break")
		default:
			how := "in a row 'host busbw:'"
			if s.ring {
				how = "with Ring in a row 'host ring busbw:'"
			}
			f.Status, f.Remedy = finding.Warn, finding.Advise("bare metal may level off too; add its figures "+how)
		}
		found = append(found, f)
	}
	return found
}
