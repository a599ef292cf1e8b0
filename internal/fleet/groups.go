package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Compare groups the hosts that have a description.
func Compare(hosts []Host) Result {
	r := Result{Verdict: Incomplete, Hosts: hosts, Groups: []Group{}}
	members := membersOf(hosts)
	r.NotCompared = notCompared(members)
	if len(members) == 0 {
		return r
	}
	r.Groups = group(members)
	r.Reference = r.Groups[0].Reference
	r.Majority = len(members) > 1 && 2*r.Count(Different) < len(members)
	switch {
	case r.Count(Different) > 0:
		r.Verdict = Different
	case r.Count(Renumbered) > 0:
		r.Verdict = Renumbered
	case len(members) == len(hosts):
		r.Verdict = Alike
	}
	return r
}

type member struct {
	*Description
	name    string
	missing []gap // its own gaps, and what only other hosts' sources show
	class   *class
}

func membersOf(hosts []Host) (members []*member) {
	for _, h := range hosts {
		if h.Description != nil {
			members = append(members, &member{Description: h.Description, name: h.Name, missing: h.Description.gaps})
		}
	}
	for _, t := range traits {
		unshown := list.Filter(members, func(m *member) bool { return !m.shows[t] })
		if t.fact != "" || len(unshown) == len(members) {
			continue
		}
		for _, m := range unshown {
			m.missing = withGap(m.missing, gap{t.aspect, notShown})
		}
	}
	return members
}

func byGaps(a, b *member) int { return len(a.missing) - len(b.missing) }

// class is hosts of which no two differ, bus numbers aside.
type class struct {
	members []*member
	// witnesses has one member for each key. To be like one member is not enough, since its source may show little.
	witnesses []*member
}

func (c *class) opponent(m *member) *member {
	opponent, _ := list.Find(c.witnesses, func(w *member) bool { return differ(w.Description, m.Description) })
	return opponent
}

// reference picks, of the members whose sources show most, the first with the commonest addresses.
func (c *class) reference() *member {
	shared := map[digest]int{}
	for _, m := range c.members {
		shared[m.tree.exact]++
	}
	return slices.MinFunc(c.members, func(a, b *member) int {
		return cmp.Or(byGaps(a, b), shared[b.tree.exact]-shared[a.tree.exact])
	})
}

// classify puts each host into the largest class that it fits. Hosts that show little fit many, so they come last.
func classify(members []*member) {
	var classes []*class
	for _, m := range slices.SortedStableFunc(slices.Values(members), byGaps) {
		home := &class{}
		for _, c := range classes {
			if len(c.members) > len(home.members) && c.opponent(m) == nil {
				home = c
			}
		}
		if home.members == nil {
			classes = append(classes, home)
		}
		m.class, home.members = home, append(home.members, m)
		if !slices.ContainsFunc(home.witnesses, func(w *member) bool { return w.key == m.key }) {
			home.witnesses = append(home.witnesses, m)
		}
	}
}

// group compares each host with a reference from the largest class, or from the first of several.
func group(members []*member) []Group {
	classify(members)
	byClassSize := func(a, b *member) int { return len(a.class.members) - len(b.class.members) }
	largest := slices.MaxFunc(members, byClassSize).class
	reference := largest.reference()

	type key struct {
		class   *class // nil for hosts that are like the reference
		details string
	}
	groups := []Group{{Verdict: Alike, Reference: reference.name}}
	index := map[key]int{{}: 0}
	for _, m := range members {
		against := reference
		if m.class != largest && !differ(reference.Description, m.Description) {
			against = cmp.Or(largest.opponent(m), reference)
		}
		g := Group{Verdict: Renumbered, Reference: against.name}
		g.Differences, g.Renumbered = compare(against.Description, m.Description)
		k := key{details: g.details()}
		if len(g.Differences) > 0 {
			g.Verdict, k.class = Different, m.class
		}
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, g)
		}
		groups[index[k]].Hosts = append(groups[index[k]].Hosts, m.name)
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return a.urgency() - b.urgency() })
	return groups
}

// details is equal for hosts of one class that can be reported together.
func (g Group) details() string {
	var b strings.Builder
	for _, d := range g.Differences {
		if d.Aspect == Memory {
			d.Text = "memory" // its size varies within a class
		}
		fmt.Fprintln(&b, d.Text)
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
	case g.OnlySettings():
		return 3
	case g.Differences[0].Aspect == Devices:
		return 1
	}
	return 2
}

// notCompared gathers the hosts that lack the same aspects for the same reason.
func notCompared(members []*member) []NotCompared {
	all, index := []NotCompared{}, map[string]int{}
	for _, m := range members {
		for _, gaps := range list.GroupBy(m.missing, func(g gap) string { return g.reason }) {
			key := fmt.Sprint(gaps)
			if _, known := index[key]; !known {
				index[key] = len(all)
				aspects := list.Map(gaps, func(g gap) Aspect { return g.aspect })
				all = append(all, NotCompared{Aspects: aspects, Reason: gaps[0].reason})
			}
			all[index[key]].Hosts = append(all[index[key]].Hosts, m.name)
		}
	}
	return all
}
