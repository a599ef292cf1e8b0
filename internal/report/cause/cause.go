// Package cause folds warnings and failures into the few things that a user has to put right. Start at [Of].
package cause

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const flatGuest = "The guest is flat: its GPUs and NICs all sit on one root bus, " +
	"so it cannot tell which are near each other."

// Cause is the warnings and failures that one remedy answers.
type Cause struct {
	Status  finding.Status `json:"status"`  // the worst of its findings'
	Summary string         `json:"summary"` // one sentence
	IDs     []finding.ID   `json:"ids"`     // that of the summary first
	// Devices are those that Summary is about: GPU0, or a PCI address where there is no such name.
	Devices []string `json:"devices,omitempty"`
	// DeviceRanges gives them as "GPU0 to GPU7, NIC2". It is empty for one finding or device, which Evidence names.
	DeviceRanges string `json:"-"`
	// Evidence is what was observed, as far as Summary does not say it. A long run is cut short, and counted.
	Evidence []string `json:"evidence,omitempty"`
	// Advice is each distinct remedy, less the command.
	Advice  []string `json:"advice,omitempty"`
	Command string   `json:"command,omitempty"`
	// Findings are indexes into the list that Of was given.
	Findings []int `json:"findings"`
}

// Of returns the causes of the warnings and failures among findings, worst first. flat says that
// the guest was seen to have all its GPUs and NICs on one root bus, with no switch.
func Of(findings finding.List, flat bool) []Cause {
	causes := []Cause{}
	for _, indexes := range list.GroupBy(worstFirst(findings), func(i int) key { return keyOf(findings[i]) }) {
		c := fold(list.Map(indexes, func(i int) finding.Finding { return findings[i] }))
		c.Findings = slices.Sorted(slices.Values(indexes))
		if flat && c.IDs[0] == finding.PathClass {
			c.Summary = flatGuest
		}
		causes = append(causes, c)
	}
	return causes
}

// worstFirst returns the indexes of the failures, then of the warnings.
func worstFirst(findings finding.List) []int {
	var indexes []int
	for i, f := range findings {
		if f.IsProblem() {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(i, j int) int {
		a, b := findings[i], findings[j]
		return cmp.Or(b.Status.Severity()-a.Status.Severity(), a.ID.Rank()-b.ID.Rank())
	})
	return indexes
}

// key is equal for the findings of one cause.
type key struct {
	id      finding.ID
	advice  string
	command finding.Phrase // without its devices
}

// keyOf lets different checks share a cause only if they have summaries, and one command or one piece of advice.
func keyOf(f finding.Finding) key {
	command := f.Remedy.Command
	command.Devices = ""
	switch {
	case f.ID.Entry().Summary == "" || f.Remedy.IsZero():
		return key{f.ID, f.Remedy.Sentence(), command}
	case command != finding.Phrase{}:
		return key{command: command}
	}
	return key{advice: f.Remedy.Advice}
}

// fold makes one cause of findings, of which the first is the worst.
func fold(findings finding.List) Cause {
	ids, remedies := findings.IDs(), list.Map(findings, func(f finding.Finding) finding.Remedy { return f.Remedy })
	c := Cause{
		Status: findings[0].Status, Summary: ids[0].Entry().Summary, IDs: ids,
		Evidence: evidence(findings.Of(ids[0]), 2), Advice: joinAdvice(remedies), Command: joinCommands(remedies),
	}
	devices := devicesOf(findings.Of(ids[0]))
	c.Devices = list.Map(devices, func(d finding.Device) string { return d.Name })
	if len(findings) > 1 && len(devices) > 1 {
		c.DeviceRanges = ranges(devices)
	}
	// A later check shares the first one's remedy, but need not follow from it.
	for _, id := range ids[1:] {
		c.Evidence = append(c.Evidence, "also, "+evidence(findings.Of(id), 1)[0])
	}
	if c.Summary == "" {
		c.Summary, c.Evidence = c.Evidence[0], c.Evidence[1:]
	}
	return c
}
