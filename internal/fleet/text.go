package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/fleet/shape"
)

// The text stays within about two screens, however many hosts there are.
const (
	mostGroups      = 10
	mostDifferences = 30 // in all the groups together
	mostNames       = 4
	mostGaps        = 4
	seeJSON         = "--format json lists them"
)

// Text gives the answer, then the odd hosts, then what was not compared.
func (r Result) Text() string {
	lines := []string{r.answer()}
	if unread := r.unread(); len(unread) > 0 {
		var names []string
		for _, h := range unread {
			names = append(names, h.Name)
		}
		lines = append(lines, termtext.Some(names, mostNames)+" could not be read.")
	}
	if r.count(Alike)+r.count(Renumbered)+r.count(Different) > 1 {
		lines = slices.Concat(lines, r.oddOnes(), r.gaps())
	}
	return strings.Join(lines, "\n") + "\n"
}

func (r Result) answer() string {
	renumbered, different := r.count(Renumbered), r.count(Different)
	alike := r.count(Alike) + renumbered
	total, hosts := alike+different, "hosts"
	if total < len(r.Hosts) {
		hosts = "hosts that were read"
	}
	answer := fmt.Sprintf("%d of %d %s are alike", alike, total, hosts)
	switch {
	case total < 2:
		return "Nothing was compared: fewer than two hosts were read."
	case total == 2 && different > 0:
		return fmt.Sprintf("The 2 %s differ. The reference is %s.", hosts, r.Reference)
	case !r.Majority && alike == 1:
		return fmt.Sprintf("There is no majority: no two of the %d %s are alike. The reference is the first, %s.", total, hosts, r.Reference)
	case !r.Majority:
		return fmt.Sprintf("There is no majority: at most %s. The reference is one of those, %s.", answer, r.Reference)
	case different == 0:
		answer = fmt.Sprintf("The %d %s are alike", total, hosts)
	}
	if len(r.NotCompared) > 0 {
		answer += " in what was compared"
	}
	if renumbered > 0 {
		answer += fmt.Sprintf(", apart from the bus numbers of %d", renumbered)
	}
	if len(r.Groups) > 1 {
		answer += ". The reference is " + r.Reference
	}
	return answer + "."
}

func (r Result) oddOnes() (lines []string) {
	odd := r.Groups[1:]
	shown := odd[:min(len(odd), mostGroups)]
	for _, g := range shown {
		lines = append(lines, g.lines(r.Reference, mostDifferences/len(shown))...)
	}
	var rest []string
	for _, g := range odd[len(shown):] {
		rest = append(rest, g.Hosts...)
	}
	if len(rest) > 0 {
		lines = append(lines, fmt.Sprintf("Also unlike the reference: %s; %s.", termtext.Some(rest, mostNames), seeJSON))
	}
	if slices.ContainsFunc(odd, func(g Group) bool { return len(g.Renumbered) > 0 }) {
		lines = append(lines, "A domain names its devices by address, so one that was planned for the reference must be generated again for a renumbered host.")
	}
	return lines
}

func (g Group) lines(reference string, most int) []string {
	subject, differs, is := g.Hosts[0], "differs", "is"
	if len(g.Hosts) > 1 {
		subject, differs, is = fmt.Sprintf("%d hosts (%s)", len(g.Hosts), termtext.Some(g.Hosts, mostNames)), "each differ", "are"
	}
	if g.Verdict == Renumbered {
		return []string{fmt.Sprintf("%s %s only renumbered: %s.", subject, is, g.renumbering())}
	}
	subject += " " + differs
	if g.Reference != reference {
		subject += " from " + g.Reference
	}
	if g.onlySettings() {
		subject += " in settings, not hardware"
	}
	clauses := fold(g.Differences)
	if len(clauses) > most {
		clauses = append(clauses[:most], fmt.Sprintf("and %s; %s", termtext.Count(len(clauses)-most, "more difference"), seeJSON))
	}
	if len(g.Renumbered) > 0 {
		clauses = append(clauses, "it is also renumbered: "+g.renumbering())
	}
	if len(clauses) == 1 {
		return []string{subject + ": " + clauses[0] + "."}
	}
	lines := []string{subject + ":"}
	for _, clause := range clauses {
		lines = append(lines, "  "+clause)
	}
	return lines
}

func (g Group) renumbering() string {
	example := g.Renumbered[max(0, slices.IndexFunc(g.Renumbered, func(r shape.Renumbering) bool { return r.Name != "" }))]
	change := fmt.Sprintf("%s is at %s, not %s", cmp.Or(example.Name, "a device"), example.Address, example.ReferenceAddress)
	if len(g.Renumbered) == 1 {
		return change
	}
	return fmt.Sprintf("%d devices have other addresses (%s)", len(g.Renumbered), change)
}

// fold gives one clause to a difference that three or more devices or nodes have.
func fold(differences []shape.Difference) (clauses []string) {
	type key struct {
		aspect                    shape.Aspect
		setBy, expected, observed string
	}
	keyOf := func(d shape.Difference) key { return key{d.Aspect, d.SetBy, d.Expected, d.Observed} }
	repeats := map[key]int{}
	for _, d := range differences {
		repeats[keyOf(d)]++
	}
	const fewestFolded = 3
	for _, d := range differences {
		clause, n := d.Text, repeats[keyOf(d)]
		if n == 0 {
			continue
		}
		if d.SetBy != "" {
			clause += " (set by " + d.SetBy + ")"
		}
		if n >= fewestFolded {
			clause += fmt.Sprintf("; likewise %d more", n-1)
			repeats[keyOf(d)] = 0
		}
		clauses = append(clauses, clause)
	}
	return clauses
}

func (r Result) gaps() (lines []string) {
	for _, gap := range r.NotCompared[:min(len(r.NotCompared), mostGaps)] {
		var aspects []string
		for _, aspect := range gap.Aspects {
			aspects = append(aspects, string(aspect))
		}
		hosts := termtext.Some(gap.Hosts, mostNames)
		if len(gap.Hosts) == len(r.Hosts)-len(r.unread()) {
			hosts = "all hosts"
		}
		lines = append(lines, fmt.Sprintf("Not compared, or only in part, for %s (%s): %s.", hosts, strings.Join(aspects, ", "), gap.Reason))
	}
	if more := len(r.NotCompared) - mostGaps; more > 0 {
		lines = append(lines, fmt.Sprintf("The sources have %s; %s.", termtext.Count(more, "more gap"), seeJSON))
	}
	return lines
}
