package failures

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// Findings returns one finding for each failure, however many ranks, hosts and
// logs show it. Those that can cause others come first.
func Findings(logs ...*Log) finding.List {
	return slices.Concat(findingsOf(logs, false), findingsOf(logs, true))
}

// findingsOf takes either the failures of a guest's earlier starts, or all the others.
func findingsOf(logs []*Log, past bool) finding.List {
	var all []summary
	for _, f := range compiled().failures {
		s := summarize(f, logs, past)
		if len(s.subjects) > 0 {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(a, b summary) int { return cmp.Compare(a.weight, b.weight) })
	var found finding.List
	for _, s := range all {
		if s.weight != symptom || len(found) == 0 {
			found = append(found, s.finding(found.Failed()))
		}
	}
	return found
}

// WhySockets returns the reason that the log gives for NCCL's falling back to TCP sockets, and its remedy.
func (l *Log) WhySockets() (reason string, remedy finding.Remedy, known bool) {
	for _, f := range compiled().failures {
		if f.leadsToSockets() && len(l.seen[f]) > 0 {
			return f.meaning, f.remedy(), true
		}
	}
	return "", finding.Remedy{}, false
}

func (f *failure) leadsToSockets() bool {
	return f.id == finding.FailureNICFilter || f.id == finding.FailureSockets
}

func (f *failure) remedy() finding.Remedy {
	return finding.Run(f.advice, f.command).Because("likely causes are " + f.causes)
}

// Explains reports whether a warning of NCCL's is one of the failures that logs show.
func Explains(logs []*Log, message string) bool {
	for m := range compiled().matches([]byte(message)) {
		shown := func(log *Log) bool { return len(log.seen[m.failure]) > 0 }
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

func summarize(f *failure, logs []*Log, past bool) summary {
	s := summary{failure: f, past: past}
	for _, log := range logs {
		if f.id == finding.FailureNoMPI && !past {
			s.subjects = append(s.subjects, log.ranks.separate()...)
		}
		seen := log.seen[f]
		places := list.Filter(slices.Collect(maps.Keys(seen)), func(p place) bool { return seen[p].past == past })
		slices.SortFunc(places, func(a, b place) int { return seen[a].order - seen[b].order })
		// A launcher repeats a rank's error without its host.
		named := slices.ContainsFunc(places, func(p place) bool { return p.host != "" })
		for _, p := range places {
			s.quote = cmp.Or(s.quote, seen[p].quote)
			if p.host != "" || !named {
				s.subjects = append(s.subjects, cmp.Or(p.host, log.name))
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
		Observed: s.meaning, Remedy: s.remedy(),
	}
	if s.leadsToSockets() {
		f.Observed += ", so NCCL fell back to TCP sockets"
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
