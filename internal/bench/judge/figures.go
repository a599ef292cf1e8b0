package judge

import (
	"fmt"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// reaches reports whether got is at least mark percent of base.
func reaches(got, base, mark float64) bool { return got*100 >= (mark-1e-9)*base }

// percent rounds down, so that a failure never shows the pass mark.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(share*100+1e-9)) }

// gbs gives a rate in GB/s, with enough digits that a low one does not read as zero.
func gbs(rate float64) string {
	if rate < 1 {
		return fmt.Sprintf("%.2g", rate)
	}
	return fmt.Sprintf("%.1f", rate)
}

// span gives "48.1 to 49.0", or one figure if the two read alike.
func span(values []float64, format func(float64) string) string {
	least, most := format(slices.Min(values)), format(slices.Max(values))
	if least == most {
		return least
	}
	return least + " to " + most
}

// leastKnown is the smallest of the limits that are above 0, or 0.
func leastKnown(limits ...float64) float64 {
	known := list.Filter(limits, func(limit float64) bool { return limit > 0 })
	if len(known) == 0 {
		return 0
	}
	return slices.Min(known)
}

func sum[T any](items []T, value func(T) float64) (total float64) {
	for _, item := range items {
		total += value(item)
	}
	return total
}
