// Package list has the few functions on slices that package slices lacks. None changes its argument.
package list

import "slices"

// Filter returns the items for which keep is true.
func Filter[S ~[]T, T any](items S, keep func(T) bool) S {
	var kept S
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Map returns what convert makes of each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	var converted []U
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// Find returns the first item that matches.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// All reports whether every item matches.
func All[T any](items []T, matches func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !matches(item) })
}

// Common returns the items that others has too.
func Common[S ~[]T, T comparable](items, others S) S {
	return Filter(items, func(item T) bool { return slices.Contains(others, item) })
}

// CommonStart returns the items that both lists begin with.
func CommonStart[S ~[]T, T comparable](a, b S) S {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:n]
}

// Without returns the items that others lacks.
func Without[S ~[]T, T comparable](items, others S) S {
	return Filter(items, func(item T) bool { return !slices.Contains(others, item) })
}

// Distinct drops each item that equals an earlier one.
func Distinct[S ~[]T, T comparable](items S) S {
	seen := map[T]bool{}
	return Filter(items, func(item T) bool {
		first := !seen[item]
		seen[item] = true
		return first
	})
}

// GroupBy gathers the items that have the same key. It keeps the order of the items, and of the groups' first items.
func GroupBy[S ~[]T, T any, K comparable](items S, keyOf func(T) K) []S {
	var groups []S
	place := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := place[key]; !seen {
			place[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[place[key]] = append(groups[place[key]], item)
	}
	return groups
}
