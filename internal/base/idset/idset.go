// Package idset reads and writes sets of CPU and node numbers, as lists
// ("0-3,8") and as masks ("00000001,0000000f").
package idset

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// Max is the highest number in a set. Linux supports 8192 CPUs.
const Max = 1<<16 - 1

// ParseList reads the list syntax of Linux, and libvirt's "^n" exclusions.
// The result is sorted.
func ParseList[T ~int](s string) ([]T, error) {
	s = strings.TrimSpace(s)
	if s == "" {
		return nil, nil
	}
	members, named := map[T]bool{}, 0
	for item := range strings.SplitSeq(s, ",") {
		span, excluded := strings.CutPrefix(strings.TrimSpace(item), "^")
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.Atoi(strings.TrimSpace(from))
		last, errLast := strconv.Atoi(strings.TrimSpace(to))
		if errFirst != nil || errLast != nil || first < 0 || first > last || last > Max {
			return nil, fmt.Errorf("%.40q is not a list of numbers up to %d, such as 0-3,8", s, Max)
		}
		// A sensible list names each number at most twice: to include it and to exclude it.
		named += last - first + 1
		if named > 2*(Max+1) {
			return nil, fmt.Errorf("%.40q is beyond the limit of %d numbers, repeats included", s, 2*(Max+1))
		}
		for id := first; id <= last; id++ {
			if excluded {
				delete(members, T(id))
			} else {
				members[T(id)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(members)), nil
}

// ParseMask reads 32-bit hexadecimal words, the highest first. As hwloc writes
// them, a word may begin with 0x, and is empty when it is zero.
func ParseMask[T ~int](s string) ([]T, error) {
	words := strings.Split(strings.TrimSpace(s), ",")
	if len(words) > (Max+1)/32 {
		return nil, fmt.Errorf("a mask of %d bits is beyond the limit of %d", 32*len(words), Max+1)
	}
	slices.Reverse(words)
	var ids []T
	for i, word := range words {
		if word == "" {
			continue
		}
		value, err := strconv.ParseUint(strings.TrimPrefix(word, "0x"), 16, 32)
		if err != nil {
			return nil, fmt.Errorf("%.40q is not a mask such as 00000001,0000000f", s)
		}
		for ; value != 0; value &= value - 1 {
			ids = append(ids, T(32*i+bits.TrailingZeros64(value)))
		}
	}
	return ids, nil
}

// Format writes ids in list syntax.
func Format[T ~int](ids []T) string {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	var spans []string
	for len(ids) > 0 {
		n := 1
		for n < len(ids) && ids[n] == ids[n-1]+1 {
			n++
		}
		span := strconv.Itoa(int(ids[0]))
		if n > 1 {
			span += "-" + strconv.Itoa(int(ids[n-1]))
		}
		spans, ids = append(spans, span), ids[n:]
	}
	return strings.Join(spans, ",")
}
