package measure

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

const (
	baselineKind    = "vmtopo-baseline"
	baselineVersion = 1
	defaultType     = "float"
)

// Baseline is what a machine's results are compared with.
type Baseline struct {
	Kind    string   `json:"kind"`
	Version int      `json:"version"`
	Results []Result `json:"results"`
	// A baseline from nccl-tests has no Ladder, and one from a guest no Settings.
	Ladder   ladder.Saved    `json:"ladder,omitzero"`
	Settings ladder.Settings `json:"settings,omitempty"`

	name string
}

// Baseline returns the results as a file for LoadBaseline.
func (o Outcome) Baseline() ([]byte, error) {
	if len(o.Results) == 0 || o.broken || o.Findings.Of(finding.BenchRun).Failed() || o.Findings.Of(finding.BenchValues).Failed() {
		return nil, errors.New("a run failed or gave wrong values")
	}
	b := Baseline{Kind: baselineKind, Version: baselineVersion, Results: o.Results, Ladder: o.ladder.Save(), Settings: o.settings}
	text, err := json.MarshalIndent(b, "", "  ")
	return append(text, '\n'), err
}

// LoadBaseline reads the results for one collective from a saved baseline or
// from the output of nccl-tests. The path "-" is stdin.
func LoadBaseline(path string, stdin io.Reader, c nccltests.Collective) (*Baseline, error) {
	text, err := input.Load(path, stdin)
	if err != nil {
		return nil, exit.Inputf("--baseline: %w", err)
	}
	b := &Baseline{name: input.Name(path)}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || bytes.Contains(text, []byte(`"`+baselineKind+`"`)) {
		err = b.readSaved(text, c)
	} else {
		err = b.readLog(string(text), c)
	}
	if err := cmp.Or(err, b.validate()); err != nil {
		return nil, exit.Inputf("--baseline %s: %w", b.name, err)
	}
	return b, nil
}

// readSaved wants results of c, or for an empty c those of any one collective.
func (b *Baseline) readSaved(text []byte, c nccltests.Collective) error {
	if err := input.CheckJSON(text); err != nil {
		return err
	}
	var head struct {
		Kind    string
		Version json.RawMessage
	}
	if err := json.Unmarshal(text, &head); err != nil {
		return fmt.Errorf("it is not valid JSON: %w; save it again with 'vmtopo bench -o'", err)
	}
	if head.Kind != baselineKind {
		return errors.New("this JSON is no baseline; give a file from 'vmtopo bench -o', or the text that nccl-tests prints")
	}
	if string(head.Version) != fmt.Sprint(baselineVersion) {
		return fmt.Errorf("its version is %q, and this vmtopo reads version %d; use the vmtopo that wrote it", head.Version, baselineVersion)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(b); err != nil {
		return err
	}
	if len(b.Results) == 0 {
		return errors.New("it holds no results")
	}
	c = cmp.Or(c, b.Results[0].Collective)
	for i, r := range b.Results {
		if r.Collective != c {
			return fmt.Errorf("not comparable: it measured %s, and this run is %s; see --collective", r.Collective, c)
		}
		if !stageName.MatchString(string(r.Stage)) || slices.ContainsFunc(b.Results[:i], func(other Result) bool { return other.Stage == r.Stage }) {
			return fmt.Errorf("result %d: the stage %q is unknown or repeated", i+1, r.Stage)
		}
	}
	return nil
}

func (b *Baseline) readLog(text string, c nccltests.Collective) error {
	var others []string
	for _, run := range nccltests.Parse(text) {
		if len(run.Unread) > 0 {
			return fmt.Errorf("cannot read the row %q; paste it as nccl-tests printed it, or delete it", clip(run.Unread[0]))
		}
		if len(run.Rows) == 0 {
			continue
		}
		least, most, ok := run.RanksAs(c)
		if !ok {
			others = append(others, collectivesOf(run))
			continue
		}
		if run.Wrong() {
			return errors.New("its run gave wrong values, so it is nothing to measure against")
		}
		b.Results = append(b.Results, resultOf(run, c, least, most))
	}
	switch {
	case len(b.Results) > 0:
		return nil
	case len(others) > 0:
		return fmt.Errorf("not comparable: it measured %s, and this run is %s; see --collective", strings.Join(slices.Compact(others), " and "), c)
	}
	return errors.New("it has no results; give a file from 'vmtopo bench -o', or the table that nccl-tests prints")
}

// resultOf takes a run that has rows.
func resultOf(run nccltests.Run, c nccltests.Collective, leastRanks, mostRanks int) Result {
	r := Result{Collective: c, Type: run.Rows[0].Type, Ranks: leastRanks, mostRanks: mostRanks}
	if slices.ContainsFunc(run.Rows, func(row nccltests.Row) bool { return row.Type == defaultType }) {
		r.Type = defaultType
	}
	r.Points = pointsOf(run.Rows, r.Type)
	if len(run.Hosts) > 1 {
		r.Stage = stageAcross
	}
	return r
}

func collectivesOf(run nccltests.Run) string {
	if run.Collective != "" {
		return string(run.Collective)
	}
	var names []string
	recording, _ := Record(run)
	for _, r := range recording.readings {
		names = append(names, string(r.Collective))
	}
	if len(names) == 0 {
		return "something whose busbw, algbw and list of ranks fit no collective"
	}
	return strings.Join(names, " or ")
}

func (b *Baseline) validate() error {
	for _, r := range b.Results {
		if r.Ranks < 1 || len(r.Points) == 0 || !nccltests.TypeName.MatchString(r.Type) {
			return fmt.Errorf("the result %q needs ranks, sizes and a type such as %q", r.Stage, defaultType)
		}
		var last uint64
		for _, p := range r.Points {
			if p.Bytes <= last || p.size() > largestSize || p.Microseconds <= 0 || p.BusBW < 0 || r.Ranks > 1 && p.BusBW == 0 && p.size() >= largeSize {
				return fmt.Errorf("at %d bytes: sizes must ascend up to 1 TiB, each with a time and a bandwidth above zero", p.Bytes)
			}
			last = p.Bytes
		}
	}
	return cmp.Or(b.Ladder.Validate(), b.Settings.Validate())
}
