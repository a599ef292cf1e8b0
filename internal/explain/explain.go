// Package explain makes findings from the files that people already have: NCCL's
// logs, benchmark results, matrices and topology dumps. What the files only
// suggest has ids of its own, comes last, and never fails. Start at Run.
package explain

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/report"
)

const (
	wantLog    = "add a log made with NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,GRAPH,NET"
	wantMatrix = "add the output of 'nvidia-smi topo -m'"
	regenerate = "if this is a guest, give it the host's tree with 'vmtopo generate --base'"
)

// Run reads the files at paths and basePaths, where "-" is stdin, and reports on them.
func Run(paths, basePaths []string, stdin io.Reader) (report.Report, error) {
	all := slices.Concat(paths, basePaths)
	if i := slices.Index(all, "-"); i >= 0 && slices.Contains(all[i+1:], "-") {
		return report.Report{}, exit.Inputf("standard input can be read only once; save one of the two in a file")
	}
	files, errs := make([]File, len(all)), make([]error, len(all))
	for i, path := range all {
		files[i], errs[i] = load(path, stdin)
	}
	if err := errors.Join(errs...); err != nil {
		return report.Report{}, exit.Input(err)
	}
	return Report(files[:len(paths)], files[len(paths):]), nil
}

// Report says what files show, alone and against baseline, which may be empty.
func Report(files, baseline []File) report.Report {
	got, base := merge(files), merge(baseline)
	all := slices.Concat(
		failures.Findings(got.failures),
		completeness(slices.Concat(files, baseline)),
		warnings(got.logs, got.failures), gdrNICs(got.machines), gdrUse(got.logs, got.failures),
		devices(got, base), gpuLinks(got.layouts, base.layouts), peerAccess(got.layouts, base.layouts),
		distances(got.layouts, base.layouts), links(got.machines), modelled(got.dumps),
		classes(got.layouts, base.layouts), order(got.orders, base.orders),
		values(got.runs), values(base.runs).With(finding.Fail),
		bandwidth(got.results, base.results), slowHosts(got, base.results), scaling(got.series, base.series),
	)
	shown := slices.DeleteFunc(slices.Clone(all), isSuggestion)
	suggested := slices.DeleteFunc(all, func(f finding.Finding) bool { return !isSuggestion(f) })
	r := report.Report{Subject: strings.Join(got.names, ", "), Findings: slices.Concat(shown, cause(shown), suggested), Exhibits: exhibits(got, base)}
	if len(baseline) > 0 {
		r.Subject += " against " + strings.Join(base.names, ", ")
	}
	if len(files)+len(baseline) > 2 {
		r.Title = termtext.Count(len(files), "file")
		if len(baseline) > 0 {
			r.Title += " against " + termtext.Count(len(baseline), "baseline")
		}
	}
	if len(suggested) > 0 {
		r.Conclusion = "The explain findings are what the files show. The suggestions fit the files, which do not prove them."
	}
	return r
}

// cause keeps a reader from taking whatever else was found for the reason of a slow run.
func cause(shown finding.List) finding.List {
	if !shown.Of(finding.ExplainBandwidth).Failed() && !shown.Of(finding.ExplainScaling).Failed() {
		return nil
	}
	return skip(finding.ExplainCause, "the lost bandwidth", "the files do not show its cause: another finding may contribute, but only a run after fixing it can tell",
		"'vmtopo bench' with --peer tries each NIC alone, and 'vmtopo check' on the host reads ATS, ACS and link speeds")
}

func suggest(id finding.ID, subject, reading, howToTell string) finding.Finding {
	return finding.Finding{ID: id, Status: finding.Warn, Subject: subject, Observed: "suggested, not shown: " + reading, Remedy: finding.Advise(howToTell)}
}

func isSuggestion(f finding.Finding) bool { return f.ID.Entry().Suggestion }

func skip(id finding.ID, subject, reason, hint string) finding.List {
	return finding.List{{ID: id, Status: finding.Skip, Subject: subject, Observed: reason, Remedy: finding.Advise(hint)}}
}

// orSkip returns list, or a skip if no file had anything to say.
func orSkip(list finding.List, id finding.ID, reason, hint string) finding.List {
	if len(list) > 0 {
		return list
	}
	list = skip(id, "these files", reason, hint)
	list[0].NoInput = true
	return list
}

// some joins the first items, and counts the rest.
func some(items []string) string { return termtext.Some(items, 16) }

// nth tells apart several things of one kind in one file.
func nth(file, noun string, i, of int) string {
	if of == 1 {
		return file
	}
	return fmt.Sprintf("%s, %s %d", file, noun, i+1)
}

func completeness(files []File) finding.List {
	check := finding.Check{ID: finding.ExplainInput, Noun: "file", Expected: "whole files"}
	for _, f := range files {
		if len(f.gaps) > 0 {
			check.Warn(f.name, "", strings.Join(f.gaps, "; "), finding.Advise("the findings cover only what is there; save the whole output, or a fuller dump, and try again"))
		} else {
			check.Pass(f.name, strings.Join(f.kinds, " and "))
		}
	}
	return check.Findings()
}
