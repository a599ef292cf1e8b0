package judge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/input"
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
	Ladder   SavedRungs `json:"ladder,omitzero"`
	Settings Settings   `json:"settings,omitempty"`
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

func (b *Baseline) validate() error {
	for _, r := range b.Results {
		if r.Ranks < 1 || len(r.Points) == 0 || !nccltests.TypeName.MatchString(r.Type) {
			return fmt.Errorf("the result %q needs ranks, sizes and a type such as %q", r.Stage, defaultType)
		}
		var last uint64
		for _, p := range r.Points {
			if p.Bytes <= last || p.Size() > largestSize || p.Microseconds <= 0 || p.BusBW < 0 || r.Ranks > 1 && p.BusBW == 0 && p.Size() >= largeSize {
				return fmt.Errorf("at %d bytes: sizes must ascend up to 1 TiB, each with a time and a bandwidth above zero", p.Bytes)
			}
			last = p.Bytes
		}
	}
	return cmp.Or(b.Ladder.Validate(), b.Settings.Validate())
}

// The rungs.
const (
	Copy     Stage = "copy"
	NICHost  Stage = "nic-host"
	NICGPU   Stage = "nic-gpu"
	Together Stage = "nic-together"
)

// Stages lists the rungs, lowest first.
var Stages = []Stage{Copy, NICHost, NICGPU, Together}

// End is one end of a copy or a transfer. Devices go by position, since a host, its guest and a peer name them differently.
type End struct {
	Machine int `json:"machine"`       // 0 for the first, and then the peers in the order given
	NIC     int `json:"nic,omitempty"` // from 1; 0 in a copy
	GPU     int `json:"gpu,omitempty"` // from 1; 0 for host memory
}

// Key says what was measured.
type Key struct {
	Stage Stage `json:"stage"`
	From  End   `json:"from"`
	To    End   `json:"to"`
	// Alone marks a transfer of nic-together that ran by itself, for comparison.
	Alone bool `json:"alone,omitempty"`
}

func (k Key) ends() []End { return []End{k.From, k.To} }

// Figure is a measured rate.
type Figure struct {
	Key
	Rate float64 `json:"rate"` // GB/s
}

// SavedRungs is the rungs as a baseline holds them.
type SavedRungs struct {
	Machines []Shape  `json:"machines"`
	Figures  []Figure `json:"figures"`
}

// Shape is how many positions a machine has. A position means the same only on a machine of the same shape.
type Shape struct {
	GPUs int `json:"gpus"`
	NICs int `json:"nics"`
}

// Validate checks what was read from a file.
func (s SavedRungs) Validate() error {
	const absurd = 1e6 // GB/s
	isStray := func(e End) bool {
		return e.Machine < 0 || e.Machine >= len(s.Machines) ||
			e.GPU < 0 || e.GPU > s.Machines[e.Machine].GPUs || e.NIC < 0 || e.NIC > s.Machines[e.Machine].NICs
	}
	seen := map[Key]bool{}
	for i, f := range s.Figures {
		problem := ""
		switch {
		case !slices.Contains(Stages, f.Stage):
			problem = fmt.Sprintf("has the unknown stage %q", f.Stage)
		case slices.ContainsFunc(f.ends(), isStray):
			problem = "names a machine, GPU or NIC that the ladder does not list"
		case f.Rate <= 0 || f.Rate > absurd:
			problem = "needs a rate above zero, in GB/s"
		case seen[f.Key]:
			problem = "repeats an earlier one"
		}
		if problem != "" {
			return fmt.Errorf("the ladder's figure %d %s; save it again with 'vmtopo bench -o'", i+1, problem)
		}
		seen[f.Key] = true
	}
	return nil
}

// Setting is the state of the controls that decide a NIC's way to its GPUs. What is unknown is empty.
type Setting struct {
	ATS string `json:"ats,omitempty"` // on the NIC
	ACS string `json:"acs,omitempty"` // on the ports between it and its GPUs
}

// The values of a Setting.
const (
	on               = "on"
	off              = "off"
	redirecting      = "redirecting"       // all requests go up to the IOMMU
	directTranslated = "direct-translated" // all but those that ATS has translated
)

// Settings has one for each of the first machine's rails.
type Settings []Setting

// Validate checks what was read from a file.
func (s Settings) Validate() error {
	for i, each := range s {
		if !slices.Contains([]string{"", on, off}, each.ATS) || !slices.Contains([]string{"", off, redirecting, directTranslated}, each.ACS) {
			return fmt.Errorf("the settings of NIC %d hold an unknown state of ATS or ACS; save it again with 'vmtopo bench -o'", i+1)
		}
	}
	return nil
}
