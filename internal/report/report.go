// Package report writes findings as text, JSON, JUnit and HTML.
package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/cause"
)

// Report is one command's result.
type Report struct {
	Command string `json:"-"`       // the JSON has it in its Header
	Subject string `json:"subject"` // a domain, a host or files
	// Title stands for a long Subject in headings. It is optional.
	Title string `json:"-"`
	// Verdict is a word for programs, and Conclusion a sentence for people. Both are optional.
	Verdict    string `json:"verdict,omitempty"`
	Conclusion string `json:"conclusion,omitempty"`
	// ConclusionCommand is the command that Conclusion ends in, if any.
	ConclusionCommand string       `json:"-"`
	Findings          finding.List `json:"findings"`
	Exhibits          Exhibits     `json:"-"`
	// Stopped is the error, if any, that ended the command before it had made all its checks.
	Stopped error `json:"-"`
	// Verbose lists every finding in the text, and unfolds them on the page.
	Verbose bool `json:"-"`
}

// Formats are the values of --format, the default first.
var Formats = []string{"text", "json", "junit", "html"}

// Render writes the report in one of Formats. Colour applies to text only.
func (r Report) Render(format string, colour bool) ([]byte, error) {
	r = r.cleaned()
	switch format {
	case "json":
		return r.json()
	case "junit":
		return r.junit()
	case "html":
		return r.html()
	}
	if r.Verbose {
		return []byte(r.listing(colour)), nil
	}
	return []byte(r.brief(colour)), nil
}

// Err is the error of a report in which a check failed. It counts as the report's first line does.
func (r Report) Err() error {
	if !r.Findings.Failed() {
		return nil
	}
	return exit.Failedf("%s %s", r.Command, outcome(r.causes(), true))
}

// cleaned is the one place that keeps what a guest or a file said from reaching a terminal raw or at any length.
func (r Report) cleaned() Report {
	clean := func(s string) string { return shortened(termtext.Line(s)) }
	findings := make(finding.List, len(r.Findings))
	for i, f := range r.Findings {
		f.Subject, f.Expected, f.Observed = clean(f.Subject), clean(f.Expected), clean(f.Observed)
		f.Remedy.Advice = clean(f.Remedy.Advice)
		lead, command := &f.Remedy.Lead, &f.Remedy.Command
		for _, part := range []*string{&lead.Start, &lead.End, &f.Remedy.Detail, &command.Start, &command.End} {
			*part = keepingSpaces(*part)
		}
		findings[i] = f
	}
	r.Subject, r.Conclusion, r.Findings = clean(r.Subject), clean(r.Conclusion), findings
	r.ConclusionCommand = keepingSpaces(r.ConclusionCommand)
	return r
}

// keepingSpaces cleans text in which each space counts, as in a command.
func keepingSpaces(s string) string {
	return shortened(strings.ReplaceAll(termtext.Text(s), "\n", " "))
}

func shortened(s string) string {
	const longest = 2000
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "..."
}

func (r Report) wholeConclusion() string {
	return finding.Run(r.Conclusion, r.ConclusionCommand).String()
}

// tally gives "12 passed, 1 warned, 0 failed, 3 skipped".
func (r Report) tally() string {
	n := func(s finding.Status) int { return len(r.Findings.With(s)) }
	return fmt.Sprintf("%d passed, %d warned, %d failed, %d skipped",
		n(finding.Pass), n(finding.Warn), n(finding.Fail), n(finding.Skip))
}

// Header begins the JSON that a command writes.
type Header struct {
	Version int    `json:"version"`
	Command string `json:"command"`
	// Error is what the command also says on stderr, if it ends with another status than 0.
	Error string `json:"error,omitempty"`
}

// SetError records how the command ended.
func (h *Header) SetError(err error) {
	if err != nil {
		h.Error = termtext.Text(err.Error())
	}
}

// HeaderFor returns the header of a command's JSON, at the present version.
func HeaderFor(command string) Header { return Header{Version: 1, Command: command} }

// JSON writes a command's result, a struct that begins with a [Header].
func JSON[T any](result T) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	err := enc.Encode(result)
	return b.Bytes(), err
}

func (r Report) json() ([]byte, error) {
	header := HeaderFor(r.Command)
	header.SetError(cmp.Or(r.Stopped, r.Err()))
	r.Conclusion = r.wholeConclusion()
	return JSON(struct {
		Header
		Report
		Causes []cause.Cause `json:"causes"`
	}{header, r, r.causes()})
}

// Layout is the JSON of generate. docs/library.md describes its keys.
type Layout struct {
	Header
	*guest.Layout
}
