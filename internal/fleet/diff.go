// Package fleet compares hosts with each other, and names the odd ones out.
// Start at [Sources] and [Run]; package shape compares two hosts.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/fleet/shape"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Verdict says how hosts stand to the reference.
type Verdict string

// The verdicts, from best to worst.
const (
	Alike      Verdict = "alike"
	Renumbered Verdict = "renumbered" // alike but for PCI addresses
	Different  Verdict = "different"
	// Incomplete is a result's verdict where a source could not be read and the rest are alike.
	Incomplete Verdict = "incomplete"
)

// Result is the command's answer, and its JSON.
type Result struct {
	report.Header
	Verdict   Verdict `json:"verdict"`
	Reference string  `json:"reference,omitempty"`
	// Majority is set if more than half of the hosts that were read are alike or renumbered.
	Majority    bool          `json:"majority"`
	Groups      []Group       `json:"groups"` // the reference's first, then the different, then the renumbered
	NotCompared []NotCompared `json:"not_compared"`
	Hosts       []Host        `json:"hosts"`
}

// Host is one source.
type Host struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Error  string `json:"error,omitempty"` // why it could not be read

	shape  *shape.Shape
	status exit.Status
}

// Group is hosts that stand alike to the reference. Its details are those of its first host.
type Group struct {
	Verdict Verdict  `json:"verdict"`
	Hosts   []string `json:"hosts"`
	// Reference is the result's or, if that one's source does not show the difference, another of its group.
	Reference   string              `json:"reference"`
	Differences []shape.Difference  `json:"differences,omitempty"`
	Renumbered  []shape.Renumbering `json:"renumbered,omitempty"`
}

// NotCompared is what some hosts' sources do not show.
type NotCompared struct {
	Aspects []shape.Aspect `json:"aspects"`
	Reason  string         `json:"reason"`
	Hosts   []string       `json:"hosts"`
}

// Run reads the sources and compares those that it could read.
func Run(ctx context.Context, sources []string, stdin io.Reader) Result {
	return compare(readAll(ctx, sources, stdin))
}

// Err is nil only if every source was read and all are alike. An unread source outranks a difference.
func (r Result) Err() error {
	const most = 5
	var unread []error
	status := exit.OK
	for _, h := range r.unread() {
		unread = append(unread, errors.New(h.Error))
		status = max(status, h.status)
	}
	if len(unread) > most {
		unread = append(unread[:most], fmt.Errorf("and %s; --format json lists them", termtext.Count(len(unread)-most, "more unread source")))
	}
	switch {
	case status == exit.BadInput:
		return exit.Input(errors.Join(unread...))
	case status != exit.OK:
		return errors.Join(unread...)
	case r.Verdict == Different:
		return exit.Failedf("the hosts differ")
	case r.Verdict == Renumbered:
		return exit.Failedf("the hosts differ in their PCI addresses")
	}
	return nil
}

func (r Result) unread() (hosts []Host) {
	for _, h := range r.Hosts {
		if h.shape == nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}
