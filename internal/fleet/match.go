package fleet

import (
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// pair is one function as two hosts have it.
type pair struct{ want, got *function }

// matching is the functions that two subtrees have in the same places.
type matching struct {
	pairs    []pair
	likeness float64
}

// matcher relies on two things that renumbering leaves alone: each function's slot and
// function number on its bus, and the order of the root buses.
type matcher struct{ classless bool }

// What a pair adds to the likeness of two subtrees. Ports outweigh cards, since cards get moved and ports do not.
const (
	portWeight      = 3
	cardWeight      = 2
	otherCardWeight = 1 // of the same kind, and another model
)

func matchPlaces(want, got *tree) []pair {
	if want.rootless != got.rootless {
		return nil
	}
	m := matcher{want.classless || got.classless}
	sameBus := func(a, b []*function) bool { return a[0].bus() == b[0].bus() }
	sameBuses := slices.EqualFunc(want.roots, got.roots, sameBus)
	return align(want.roots, got.roots, func(a, b []*function) matching {
		if sameBuses && !sameBus(a, b) {
			return matching{}
		}
		return align(a, b, m.subtrees)
	}).pairs
}

func (m matcher) subtrees(want, got *function) matching {
	sameID := want.id == got.id && want.id != hostscan.ID{}
	sameSort := sameID || want.kind == got.kind || want.class == got.class || m.classless
	switch {
	case want.devfn() != got.devfn() || want.isBridge() != got.isBridge() || !sameSort:
		return matching{}
	case want.isBridge():
		below := align(want.children, got.children, m.subtrees)
		return matching{append([]pair{{want, got}}, below.pairs...), portWeight + below.likeness}
	case sameID:
		return matching{[]pair{{want, got}}, cardWeight}
	}
	return matching{[]pair{{want, got}}, otherCardWeight}
}

// score decides among equally like subtrees: first for the same node, then for the nearest bus number.
func (m matching) score() float64 {
	if m.pairs == nil {
		return 0
	}
	a, b := m.pairs[0].want, m.pairs[0].got
	return m.likeness + float64(oneIf(a.node == b.node))/2 + 0.25/(1+math.Abs(float64(a.bus()-b.bus())))
}

// align matches the items of two lists, keeping their order, so that the sum of the scores is greatest.
func align[T any](want, got []T, match func(want, got T) matching) (all matching) {
	take := func(m matching) { all = matching{append(all.pairs, m.pairs...), all.likeness + m.likeness} }
	n, m := len(want), len(got)
	// No machine has lists that are too long for the table. Those of a made-up scan are paired as they come.
	const mostCells = 1 << 20
	if n*m > mostCells {
		for i := range min(n, m) {
			take(match(want[i], got[i]))
		}
		return all
	}
	matches := map[[2]int]matching{}
	best := make([][]float64, n+1) // of the lists from i and from j on
	best[n] = make([]float64, m+1)
	for i := n - 1; i >= 0; i-- {
		best[i] = make([]float64, m+1)
		for j := m - 1; j >= 0; j-- {
			found := match(want[i], got[j])
			if found.pairs != nil {
				matches[[2]int{i, j}] = found
			}
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+found.score())
		}
	}
	for i, j := 0, 0; i < n && j < m; {
		switch best[i][j] {
		case best[i+1][j]:
			i++
		case best[i][j+1]:
			j++
		default:
			take(matches[[2]int{i, j}])
			i, j = i+1, j+1
		}
	}
	return all
}

// matchModels pairs leftover endpoints with others of their model: first those at one address, then in order.
// Where a source is partial, order says something only if both have equally many.
func matchModels(want, got []*function, partial bool) (pairs []pair) {
	type model struct {
		id       hostscan.ID
		function uint8
	}
	at, taken := map[hostscan.Address]*function{}, map[*function]bool{}
	for _, g := range got {
		at[g.address] = g
	}
	for _, w := range want {
		g := at[w.address]
		if g != nil && !w.isBridge() && g.kind == w.kind && (g.id == w.id || min(g.id.Device, w.id.Device) == 0) {
			pairs = append(pairs, pair{w, g})
			taken[w], taken[g] = true, true
		}
	}
	modelOf := func(f *function) model { return model{f.id, f.address.Function} }
	isFree := func(f *function) bool { return !taken[f] && !f.isBridge() && f.id.Device != 0 }
	for _, wanted := range list.GroupBy(list.Filter(want, isFree), modelOf) {
		offered := list.Filter(got, func(g *function) bool { return modelOf(g) == modelOf(wanted[0]) && isFree(g) })
		if partial && len(wanted) != len(offered) {
			continue
		}
		for i := range min(len(wanted), len(offered)) {
			pairs = append(pairs, pair{wanted[i], offered[i]})
		}
	}
	return pairs
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
