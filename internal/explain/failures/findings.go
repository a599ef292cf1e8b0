package failures

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// Log is a file that has been scanned.
type Log struct {
	Name    string
	Scanner *Scanner
}

// Findings returns one finding for each failure, however many ranks, hosts and
// logs show it. Those that can cause others come first.
func Findings(logs []Log) finding.List {
	return slices.Concat(findingsOf(logs, false), findingsOf(logs, true))
}

// findingsOf takes either the failures of a guest's earlier starts, or all the others.
func findingsOf(logs []Log, past bool) finding.List {
	var all []summary
	for i := range table {
		s := summarize(&table[i], logs, past)
		if len(s.subjects) > 0 {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b summary) int { return cmp.Compare(a.weight, b.weight) })
	var list finding.List
	for _, s := range all {
		if s.weight != symptom || len(list) == 0 {
			list = append(list, s.finding(list.Failed()))
		}
	}
	return list
}

// WhySockets returns the reason that logs give for NCCL's falling back to TCP sockets, and its remedy.
func WhySockets(logs []Log) (reason string, remedy finding.Remedy, known bool) {
	for _, f := range Findings(logs) {
		if f.ID == finding.FailureNICFilter || f.ID == finding.FailureSockets {
			reason, _, _ = strings.Cut(f.Observed, ", so ")
			return reason, f.Remedy, true
		}
	}
	return "", finding.Remedy{}, false
}

// Explains reports whether a warning of NCCL's is one of the failures that logs show.
func Explains(logs []Log, message string) bool {
	for m := range compiled().matches([]byte(message)) {
		shown := func(log Log) bool { return len(log.Scanner.seen[m.failure]) > 0 }
		if m.role == shows && slices.ContainsFunc(logs, shown) {
			return true
		}
	}
	return false
}

// summary is one failure over all the logs.
type summary struct {
	*failure
	subjects, devices []string
	quote             string
	past              bool
}

func summarize(f *failure, logs []Log, past bool) summary {
	s := summary{failure: f, past: past}
	for _, log := range logs {
		if f.id == withoutMPI.id && !past {
			s.subjects = append(s.subjects, log.Scanner.ranks.separate()...)
		}
		seen := log.Scanner.seen[f]
		places := slices.SortedFunc(maps.Keys(seen), func(a, b place) int { return cmp.Compare(seen[a].order, seen[b].order) })
		places = slices.DeleteFunc(places, func(p place) bool { return seen[p].past != past })
		// A launcher repeats a rank's error without its host.
		named := slices.ContainsFunc(places, func(p place) bool { return p.host != "" })
		for _, p := range places {
			s.quote = cmp.Or(s.quote, seen[p].quote)
			if p.host != "" || !named {
				s.subjects = append(s.subjects, cmp.Or(p.host, log.Name))
			}
			if p.device != "" {
				s.devices = append(s.devices, p.device)
			}
		}
	}
	return s
}

func (s summary) finding(afterAnother bool) finding.Finding {
	f := finding.Finding{
		ID: s.id, Status: finding.Fail, Subject: names(s.subjects), Expected: "a log without known failures",
		Observed: s.meaning, Remedy: s.next.Because("likely causes are " + s.causes),
	}
	if len(s.devices) > 0 {
		f.Observed += ", at " + names(s.devices)
	}
	if s.weight == secondary && afterAnother {
		f.Observed += ", which may only follow from another failure here"
	}
	if s.quote != "" {
		f.Observed += fmt.Sprintf(" (%.200q)", s.quote)
	}
	if s.weight == warning {
		f.Status = finding.Warn
	}
	if s.past {
		f.Status, f.Observed = finding.Warn, "before the guest's latest start, "+f.Observed
		f.Remedy = f.Remedy.Because("this matters only if it comes back")
	}
	return f
}

// names lists the first distinct names, node2 before node10, and counts the rest.
func names(all []string) string {
	const most = 8
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return termtext.Some(slices.Compact(all), most)
}
