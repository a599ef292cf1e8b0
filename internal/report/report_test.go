package report_test

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report"
)

func render(t *testing.T, format string, colour bool) string {
	t.Helper()
	check := finding.Check{ID: "a.check", Noun: "GPU", Expected: "well"}
	check.Pass("GPU0", "fine")
	check.Pass("GPU1", "fine")
	check.Fail("GPU2", "", "<ill> \x1b]0;owned\x07\x1b[2J\nPASS", finding.Advise("fix it"))
	check.Fail("GPU3", "", "ill", finding.Advise("fix it"))
	check.Skip("GPU4", "unread")
	text, err := report.Report{Verbose: true, Command: "validate", Subject: "guest", Verdict: "one-guest", Conclusion: "So far.", Findings: check.Findings()}.Render(format, colour)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestText(t *testing.T) {
	const want = `FAIL  a.check  GPU2: <ill> PASS
FAIL  a.check  GPU3: ill
               expected: well
               remedy: fix it
SKIP  a.check  GPU4: unread
PASS  a.check  2 GPUs: fine

guest: 1 passed, 0 warned, 2 failed, 1 skipped
Verdict: one guest. So far.
`
	if diff := cmp.Diff(want, render(t, "text", false)); diff != "" {
		t.Error(diff)
	}
	if !strings.HasPrefix(render(t, "text", true), "\x1b[1;31mFAIL") {
		t.Error("there is no colour")
	}
}

func TestJSON(t *testing.T) {
	var got struct {
		Version  int
		Verdict  string
		Findings []map[string]string
	}
	if err := json.Unmarshal([]byte(render(t, "json", true)), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"id": "a.check", "status": "skip", "subject": "GPU4", "expected": "well", "observed": "unread", "remedy": ""}
	if diff := cmp.Diff(want, got.Findings[2]); diff != "" || got.Version != 1 || got.Verdict != "one-guest" {
		t.Errorf("%+v\n%s", got, diff)
	}
}

func TestJUnit(t *testing.T) {
	var got struct {
		Failures []string `xml:"testsuite>testcase>failure"`
		Skips    []string `xml:"testsuite>testcase>skipped"`
	}
	if err := xml.Unmarshal([]byte(render(t, "junit", false)), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Failures) != 2 || len(got.Skips) != 1 || !strings.Contains(got.Failures[0], "<ill>") {
		t.Errorf("%+v", got)
	}
}

func TestJSONSaysWhyTheCommandDidNotEndWell(t *testing.T) {
	failed := finding.List{{ID: "a", Status: finding.Fail}}
	for want, r := range map[string]report.Report{
		"":                    {Command: "audit"},
		"audit found 1 fault": {Command: "audit", Findings: failed},
		"no route":            {Command: "audit", Findings: failed, Stopped: errors.New("no route")},
	} {
		text, err := r.Render("json", false)
		var got report.Header
		if err := errors.Join(err, json.Unmarshal(text, &got)); err != nil || got != (report.Header{Version: 1, Command: "audit", Error: want}) {
			t.Errorf("%+v, %v; want the error %q", got, err, want)
		}
	}
}
