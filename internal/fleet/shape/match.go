package shape

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
)

// pair is one function as two hosts have it.
type pair struct{ want, got *function }

// matcher pairs the functions that sit in the same place. It relies on two things that renumbering
// leaves alone: each function's slot and function number on its bus, and the order of the root buses.
type matcher struct{ classless bool }

// What a pair adds to the likeness of two subtrees. Ports outweigh cards, since cards get moved and ports do not.
const (
	portWeight      = 3
	cardWeight      = 2
	otherCardWeight = 1 // of the same kind, and another model
)

func matchPlaces(want, got *tree) []pair {
	var pairs []pair
	if want.layout == got.layout {
		pairs = make([]pair, len(want.functions))
		for i := range pairs {
			pairs[i] = pair{want.functions[i], got.functions[i]}
		}
		return pairs
	}
	if want.rootless != got.rootless {
		return nil
	}
	m := matcher{want.classless || got.classless}
	sameBuses := slices.EqualFunc(want.roots, got.roots, func(a, b []*function) bool { return busOf(a[0]) == busOf(b[0]) })
	likeness := func(i, j int) float64 {
		if sameBuses {
			return float64(flag(i == j))
		}
		return withTieBreak(m.bus(want.roots[i], got.roots[j], nil), want.roots[i][0], got.roots[j][0])
	}
	for _, at := range align(len(want.roots), len(got.roots), likeness) {
		m.bus(want.roots[at[0]], got.roots[at[1]], &pairs)
	}
	return pairs
}

// withTieBreak decides among subtrees that are equally like: first for the same node, then for the nearest bus number.
func withTieBreak(likeness float64, a, b *function) float64 {
	if likeness == 0 {
		return 0
	}
	distance := max(busOf(a), busOf(b)) - min(busOf(a), busOf(b))
	return likeness + float64(flag(a.node == b.node))/2 + 0.25/float64(1+distance)
}

// bus returns the likeness of two lists of siblings, and appends their pairs unless pairs is nil.
func (m matcher) bus(want, got []*function, pairs *[]pair) (likeness float64) {
	for len(want) > 0 && len(got) > 0 {
		devfn := min(want[0].devfn(), got[0].devfn())
		var a, b []*function
		a, want = cutAt(want, devfn)
		b, got = cutAt(got, devfn)
		if len(a) == 1 && len(b) == 1 {
			likeness += m.subtree(a[0], b[0], pairs)
			continue
		}
		// Siblings share a devfn where the source leaves out the ports between them.
		rated := map[[2]int]float64{}
		for _, at := range align(len(a), len(b), func(i, j int) float64 {
			rated[[2]int{i, j}] = m.subtree(a[i], b[j], nil)
			return withTieBreak(rated[[2]int{i, j}], a[i], b[j])
		}) {
			likeness += rated[at]
			if pairs != nil {
				m.subtree(a[at[0]], b[at[1]], pairs)
			}
		}
	}
	return likeness
}

// cutAt splits off the leading functions that have the given devfn.
func cutAt(functions []*function, devfn int) (head, rest []*function) {
	n := 0
	for n < len(functions) && functions[n].devfn() == devfn {
		n++
	}
	return functions[:n], functions[n:]
}

func (m matcher) subtree(want, got *function, pairs *[]pair) float64 {
	sameID := want.id == got.id && want.id != hostscan.ID{}
	sameSort := sameID || want.kind == got.kind || want.class == got.class || m.classless
	if want.isBridge() != got.isBridge() || !sameSort {
		return 0
	}
	if pairs != nil {
		*pairs = append(*pairs, pair{want, got})
	}
	switch {
	case want.isBridge():
		return portWeight + m.bus(want.children, got.children, pairs)
	case sameID:
		return cardWeight
	}
	return otherCardWeight
}

// align pairs the items of two lists, keeping their order, so that the sum of likeness is greatest.
// Items of no likeness stay single.
func align(n, m int, likeness func(i, j int) float64) (pairs [][2]int) {
	// No machine has lists that are too long for the table. Those of a made-up scan are paired as they come.
	const mostCells = 1 << 20
	if n*m > mostCells {
		for i := range min(n, m) {
			if likeness(i, i) > 0 {
				pairs = append(pairs, [2]int{i, i})
			}
		}
		return pairs
	}
	best := make([][]float64, n+1) // of the lists from i and from j on
	best[n] = make([]float64, m+1)
	for i := n - 1; i >= 0; i-- {
		best[i] = make([]float64, m+1)
		for j := m - 1; j >= 0; j-- {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+likeness(i, j))
		}
	}
	for i, j := 0, 0; i < n && j < m; {
		switch best[i][j] {
		case best[i+1][j]:
			i++
		case best[i][j+1]:
			j++
		default:
			pairs = append(pairs, [2]int{i, j})
			i, j = i+1, j+1
		}
	}
	return pairs
}

// matchModels pairs endpoints that are left over with others of their model: first those at one address, then in order.
// Where a source is partial, order says something only if both have equally many.
func matchModels(want, got []*function, partial bool) (pairs []pair) {
	type model struct {
		id       hostscan.ID
		function uint8
	}
	modelOf := func(f *function) model { return model{f.id, f.address.Function} }
	at, taken := map[hostscan.Address]*function{}, map[*function]bool{}
	for _, g := range got {
		at[g.address] = g
	}
	for _, w := range want {
		if g := at[w.address]; g != nil && !w.isBridge() && g.kind == w.kind && (g.id == w.id || min(g.id.Device, w.id.Device) == 0) {
			pairs = append(pairs, pair{w, g})
			taken[w], taken[g] = true, true
		}
	}
	free := func(functions []*function) map[model][]*function {
		byModel := map[model][]*function{}
		for _, f := range functions {
			if !taken[f] && !f.isBridge() && f.id.Device != 0 {
				byModel[modelOf(f)] = append(byModel[modelOf(f)], f)
			}
		}
		return byModel
	}
	wanted, offered := free(want), free(got)
	for _, w := range want {
		a, b := wanted[modelOf(w)], offered[modelOf(w)]
		if len(a) > 0 && a[0] == w && len(b) > 0 && (!partial || len(a) == len(b)) {
			pairs = append(pairs, pair{w, b[0]})
			wanted[modelOf(w)], offered[modelOf(w)] = a[1:], b[1:]
		}
	}
	return pairs
}
