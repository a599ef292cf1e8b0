package report_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report"
)

func brief(t *testing.T, r report.Report) string {
	t.Helper()
	text, err := r.Render("text", false)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAGoodReportKeepsItsFiguresAndHints(t *testing.T) {
	r := report.Report{Command: "bench", Subject: "node1", Verdict: "one-guest", Findings: finding.List{
		{ID: finding.BenchValues, Status: finding.Pass, Subject: "8 GPUs", Observed: "no wrong values"},
		{ID: finding.BenchRun, Status: finding.Pass, Subject: "8 GPUs", Observed: "400 GB/s"},
		{ID: finding.BenchPeers, Status: finding.Skip, Remedy: finding.Advise("give --peer")},
		{ID: finding.BenchGDR, Status: finding.Skip, Remedy: finding.Remedy{Advice: "give --peer", Detail: ", and a baseline"}},
	}}
	const want = `bench found no fault in node1.
Verdict: one guest.

PASS  8 GPUs: 400 GB/s

To learn more:
  - give --peer, and a baseline

2 checks passed; 2 could not look (bench.peers, bench.gdr). --verbose lists every finding.
`
	if diff := cmp.Diff(want, brief(t, r)); diff != "" {
		t.Error(diff)
	}
	wantInOrder(t, page(t, r), "found no fault", "400 GB/s", "give --peer, and a baseline", "<details>", "no wrong values")
}

func TestManyGoodResultsDoNotBuryTheBadOne(t *testing.T) {
	findings := slices.Repeat(finding.List{{ID: finding.ExplainBandwidth, Status: finding.Pass, Subject: "a host", Observed: "100%"}}, 15)
	findings = append(findings, finding.Finding{ID: finding.ExplainBandwidth, Status: finding.Fail, Subject: "gpu15", Observed: "50%"})
	wantInOrder(t, brief(t, report.Report{Findings: findings}), "FAIL  gpu15: 50%", "PASS  a host: 100% [and 14 more]\n\n")
}

func TestWhatWasNotSeenIsSaidFirst(t *testing.T) {
	pass := finding.List{{ID: "a", Status: finding.Pass}}
	skips := append(finding.Skipped("b", "it", "not root"), finding.Skipped("c", "it", "not root")...)
	for want, r := range map[string]report.Report{
		"2 of 3 checks could not look. The commonest reason: not root": {Findings: append(pass, skips...)},
		"could check nothing": {Findings: skips},
		"An error stopped it": {Findings: pass, Stopped: errors.New("no route")},
	} {
		if opening, _, _ := strings.Cut(brief(t, r), "\n\n"); !strings.Contains(opening, want) {
			t.Errorf("%q is not in %q", want, opening)
		}
	}
}
