// Package explain makes findings from the files that people already have: logs,
// benchmark results, matrices and topology dumps.
//
// Read recognises what one file holds; read_*.go have a reader for each kind of
// content. Judge then runs every check over all the files that were read.
package explain

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/smi"
)

const (
	wantLog    = "add a log made with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,GRAPH,NET"
	wantMatrix = "add the output of 'nvidia-smi topo -m'"
	regenerate = "if this is a guest, give it the host's tree with 'vmtopo generate --base'"
)

// Result is what files show.
type Result struct {
	// Findings ends with the suggestions, which never fail.
	Findings        finding.List
	Files, Baseline Side
	// Plots has each run that has a bus bandwidth, after its baseline if it has one.
	Plots [][]Measurement
}

// Side is the files that were judged, or their baseline.
type Side struct {
	Names []string
	// Host is the first topology dump in them, and Matrix the first matrix of path classes. Either may be nil.
	Host       *hostscan.Host
	Matrix     *smi.Matrix
	MatrixName string
}

// Judge says what files show, alone and against baseline, which may be empty.
func Judge(files, baseline []File) Result {
	got, base := merge(files), merge(baseline)
	measured, baseMeasured := slices.Concat(got.measured...), slices.Concat(base.measured...)
	all := slices.Concat(
		failures.Findings(got.failures...),
		checkInput(slices.Concat(files, baseline)),
		checkWarnings(got.logs, got.failures),
		checkGDRNICs(got.machines),
		checkGDRUse(got.logs),
		checkDevices(got.inventories(), base.inventories()),
		checkGPULinks(got.layouts, base.layouts),
		checkPeerAccess(got.layouts, base.layouts),
		checkDistances(got.layouts, base.layouts),
		checkLinks(got.machines),
		suggestFromModel(got.layouts),
		checkClasses(got.layouts, base.layouts),
		checkNICOrder(got.orders, base.orders),
		checkValues(got.runs),
		checkValues(base.runs).With(finding.Fail),
		checkBandwidth(measured, baseMeasured),
		checkOutliers(got, baseMeasured),
		checkScaling(got.series, base.series),
	)
	shown := list.Filter(all, func(f finding.Finding) bool { return !isSuggestion(f) })
	return Result{
		Findings: slices.Concat(shown, unprovenCause(shown), list.Filter(all, isSuggestion)),
		Files:    sideOf(files, got.layouts),
		Baseline: sideOf(baseline, base.layouts),
		Plots:    plots(measured, baseMeasured),
	}
}

// Suggests reports whether any finding is a suggestion.
func (r Result) Suggests() bool { return slices.ContainsFunc(r.Findings, isSuggestion) }

func sideOf(files []File, layouts []layout) Side {
	dump, _ := list.Find(layouts, func(l layout) bool { return l.kind == topologyDump })
	table, _ := list.Find(layouts, func(l layout) bool { return l.kind == pathMatrix })
	return Side{list.Map(files, func(f File) string { return f.name }), dump.host, table.matrix, table.name}
}

func checkInput(files []File) finding.List {
	const remedy = "the findings cover only what is there; save the whole output, or a fuller dump, and try again"
	check := finding.Check{ID: finding.ExplainInput, Noun: "file", Expected: "whole files"}
	for _, f := range files {
		if len(f.gaps) > 0 {
			check.Warn(f.name, "", strings.Join(f.gaps, "; "), finding.Advise(remedy))
		} else {
			check.Pass(f.name, strings.Join(list.Distinct(f.kinds), " and "))
		}
	}
	return check.Findings()
}

// unprovenCause keeps a reader from taking whatever else was found for the reason of a slow run.
func unprovenCause(shown finding.List) finding.List {
	if !shown.Of(finding.ExplainBandwidth).Failed() && !shown.Of(finding.ExplainScaling).Failed() {
		return nil
	}
	return finding.List{skip(finding.ExplainCause, "the lost bandwidth",
		"the files do not show its cause: another finding may contribute, but only a run after fixing it can tell",
		"'vmtopo bench' with --peer tries each NIC alone, "+
			"and 'vmtopo check' on the host reads ATS, ACS and link speeds")}
}

func suggest(id finding.ID, subjects []string, reading, howToTell string) finding.List {
	if len(subjects) == 0 {
		return nil
	}
	return finding.List{{
		ID: id, Status: finding.Warn, Subject: some(subjects),
		Observed: "suggested, not shown: " + reading, Remedy: finding.Advise(howToTell),
	}}
}

func isSuggestion(f finding.Finding) bool { return f.ID.Entry().Suggestion }

func skip(id finding.ID, subject, reason, hint string) finding.Finding {
	remedy := finding.Advise(hint)
	return finding.Finding{ID: id, Status: finding.Skip, Subject: subject, Observed: reason, Remedy: remedy}
}

// orSkip returns found, or a skip if no file had anything to say.
func orSkip(found finding.List, id finding.ID, reason, hint string) finding.List {
	if len(found) > 0 {
		return found
	}
	f := skip(id, "these files", reason, hint)
	f.NoInput = true
	return finding.List{f}
}

func some(items []string) string { return termtext.Some(items, 16) }

func count[T any](items []T, noun string) string { return termtext.Count(len(items), noun) }
