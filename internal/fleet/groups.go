package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/fleet/shape"
	"github.com/vmtopo/vmtopo/internal/report"
)

// class is hosts of which no two differ, bus numbers aside.
type class struct {
	members []*Host
	// witnesses has one member for each key. To be like one member is not enough, since its source may show little.
	witnesses []*Host
}

// opponent returns a member that differs from h, or nil.
func (c *class) opponent(h *Host) *Host {
	for _, w := range c.witnesses {
		if shape.Differ(w.shape, h.shape) {
			return w
		}
	}
	return nil
}

func (c *class) add(h *Host) {
	c.members = append(c.members, h)
	if !slices.ContainsFunc(c.witnesses, func(w *Host) bool { return w.shape.Key == h.shape.Key }) {
		c.witnesses = append(c.witnesses, h)
	}
}

// reference picks, of the members whose sources show most, the first with the commonest addresses.
func (c *class) reference() *Host {
	shared := map[shape.Digest]int{}
	for _, h := range c.members {
		shared[h.shape.Numbering()]++
	}
	return slices.MinFunc(c.members, func(a, b *Host) int {
		return cmp.Or(byGaps(a, b), shared[b.shape.Numbering()]-shared[a.shape.Numbering()])
	})
}

func byGaps(a, b *Host) int { return len(a.shape.Gaps) - len(b.shape.Gaps) }

// classify puts each host into the largest class that it fits. Hosts that show little fit many, so they come last.
func classify(hosts []*Host) map[*Host]*class {
	var classes []*class
	classOf := map[*Host]*class{}
	for _, h := range slices.SortedStableFunc(slices.Values(hosts), byGaps) {
		var home *class
		for _, c := range classes {
			if (home == nil || len(c.members) > len(home.members)) && c.opponent(h) == nil {
				home = c
			}
		}
		if home == nil {
			home = &class{}
			classes = append(classes, home)
		}
		home.add(h)
		classOf[h] = home
	}
	return classOf
}

func compare(all []Host) Result {
	r := Result{Header: report.HeaderFor("diff"), Verdict: Incomplete, Hosts: all, Groups: []Group{}}
	var hosts []*Host
	for i := range all {
		if all[i].shape != nil {
			hosts = append(hosts, &all[i])
		}
	}
	r.NotCompared = notCompared(hosts)
	if len(hosts) == 0 {
		return r
	}
	r.Groups = group(hosts)
	r.Reference = r.Groups[0].Reference
	r.Majority = len(hosts) > 1 && 2*r.count(Different) < len(hosts)
	switch {
	case r.count(Different) > 0:
		r.Verdict = Different
	case r.count(Renumbered) > 0:
		r.Verdict = Renumbered
	case len(hosts) == len(all):
		r.Verdict = Alike
	}
	return r
}

// count returns the number of hosts with a verdict.
func (r Result) count(v Verdict) (hosts int) {
	for _, g := range r.Groups {
		if g.Verdict == v {
			hosts += len(g.Hosts)
		}
	}
	return hosts
}

// group compares each host with a reference from the largest class, or from the first of several.
func group(hosts []*Host) []Group {
	classOf := classify(hosts)
	largest := classOf[slices.MaxFunc(hosts, func(a, b *Host) int { return len(classOf[a].members) - len(classOf[b].members) })]
	reference := largest.reference()

	type key struct {
		class   *class // nil for hosts that are like the reference
		details string
	}
	groups := []Group{{Verdict: Alike, Reference: reference.Name}}
	index := map[key]int{{}: 0}
	for _, h := range hosts {
		against := reference
		if classOf[h] != largest && !shape.Differ(reference.shape, h.shape) {
			against = cmp.Or(largest.opponent(h), reference)
		}
		g := Group{Verdict: Renumbered, Reference: against.Name}
		g.Differences, g.Renumbered = shape.Compare(against.shape, h.shape)
		k := key{details: g.details()}
		if len(g.Differences) > 0 {
			g.Verdict, k.class = Different, classOf[h]
		}
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, g)
		}
		groups[index[k]].Hosts = append(groups[index[k]].Hosts, h.Name)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return a.urgency() - b.urgency() })
	return groups
}

// details is equal for hosts of one class that can share a description.
func (g Group) details() string {
	var b strings.Builder
	for _, d := range g.Differences {
		if d.Aspect == shape.Memory {
			b.WriteString("memory\n") // its size varies within a class
		} else {
			b.WriteString(d.Text + "\n")
		}
	}
	for _, r := range g.Renumbered {
		fmt.Fprintln(&b, r.ReferenceAddress, r.Address)
	}
	return b.String()
}

// urgency orders groups so that a short report does not lose a missing device among settings.
func (g Group) urgency() int {
	switch {
	case g.Verdict == Alike:
		return 0
	case g.Verdict == Renumbered:
		return 4
	case g.onlySettings():
		return 3
	case g.Differences[0].Aspect == shape.Devices:
		return 1
	}
	return 2
}

func (g Group) onlySettings() bool {
	return !slices.ContainsFunc(g.Differences, func(d shape.Difference) bool { return d.SetBy == "" })
}

// notCompared gathers the hosts that lack the same aspects for the same reason.
func notCompared(hosts []*Host) []NotCompared {
	all, index := []NotCompared{}, map[string]int{}
	for _, h := range hosts {
		var reasons []string
		aspects := map[string][]shape.Aspect{}
		for _, gap := range h.shape.Gaps {
			if aspects[gap.Reason] == nil {
				reasons = append(reasons, gap.Reason)
			}
			aspects[gap.Reason] = append(aspects[gap.Reason], gap.Aspect)
		}
		for _, reason := range reasons {
			key := fmt.Sprint(aspects[reason], reason)
			if _, known := index[key]; !known {
				index[key] = len(all)
				all = append(all, NotCompared{Aspects: aspects[reason], Reason: reason})
			}
			all[index[key]].Hosts = append(all[index[key]].Hosts, h.Name)
		}
	}
	return all
}
