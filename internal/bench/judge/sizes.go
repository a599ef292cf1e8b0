package judge

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Sizes are the message sizes from Min to Max, each Factor times the last.
type Sizes struct {
	Min, Max hostscan.Size
	Factor   int
}

const (
	// Below largeSize, latency weighs too much for a result to prove bandwidth.
	largeSize   = 256 * hostscan.MiB
	largestSize = hostscan.TiB
	maxFactor   = 1024
)

var defaultSizes = Sizes{largeSize, 4 * hostscan.GiB, 2}

// ParseSizes reads "1G", "256M:4G" or "1G:9G:3". A bare number is bytes.
func ParseSizes(text string) (Sizes, error) {
	parts := strings.Split(text, ":")
	s := Sizes{parseSize(parts[0]), parseSize(parts[min(1, len(parts)-1)]), 2}
	if len(parts) > 2 {
		s.Factor, _ = strconv.Atoi(parts[2]) // out of range below, on error
	}
	if len(parts) > 3 || s.Min == 0 || s.Min > s.Max || s.Max > largestSize || s.Factor < 2 || s.Factor > maxFactor {
		return Sizes{}, exit.Inputf("--sizes %q: give MIN[:MAX[:FACTOR]], such as 256M:4G or 1G:9G:3, "+
			"with MIN <= MAX <= 1T and a whole FACTOR from 2 to %d", text, maxFactor)
	}
	return s, nil
}

// parseSize returns 0 for what is no size.
func parseSize(text string) hostscan.Size {
	if bytes, err := strconv.ParseUint(text, 10, 64); err == nil {
		return hostscan.Size(bytes)
	}
	size, _ := hostscan.ParseSize(text)
	return size
}

// List returns each of them.
func (s Sizes) List() []hostscan.Size {
	var sizes []hostscan.Size
	for size := s.Min; size <= s.Max; size *= hostscan.Size(s.Factor) {
		sizes = append(sizes, size)
	}
	return sizes
}

// one picks the size for the many runs that try the NICs: the last up to 1 GiB,
// or else the first, but one of at least filling if there is any.
func (s Sizes) one(filling hostscan.Size) hostscan.Size {
	chosen := s.Min
	for _, size := range s.List() {
		if size <= hostscan.GiB || isBelow(chosen, filling) {
			chosen = size
		}
	}
	return chosen
}

func oneSize(size hostscan.Size) Sizes { return Sizes{size, size, 2} }

// sizesOf returns sizes that repeat the large ones among points, or all if none is large.
func sizesOf(points []Point) Sizes {
	if large := pointsFrom(points, largeSize); len(large) > 0 {
		points = large
	}
	s := Sizes{Min: points[0].Size(), Max: points[len(points)-1].Size(), Factor: 2}
	if len(points) > 1 {
		s.Factor = int(min(max(2, math.Round(float64(points[1].Bytes)/float64(points[0].Bytes))), maxFactor))
	}
	// The last size may have been rounded down, and must not drop out for that.
	if next := slices.Max(s.List()) * hostscan.Size(s.Factor); sameSize(next, s.Max) {
		s.Max = next
	}
	return s
}

// sameSize allows for programs that round a size down to a multiple of the rank count.
func sameSize(a, b hostscan.Size) bool {
	return max(a, b)-min(a, b) <= max(a, b)/1000
}

func pointsFrom(points []Point, least hostscan.Size) []Point {
	return list.Filter(points, func(p Point) bool { return !isBelow(p.Size(), least) })
}

func isBelow(size, limit hostscan.Size) bool { return size < limit && !sameSize(size, limit) }
