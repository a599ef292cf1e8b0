package hostscan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// Size is a number of bytes.
type Size uint64

// Binary units.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// maxSize keeps sums over all of a machine's BARs or nodes from overflowing.
const maxSize = 1024 * TiB

var sizePattern = lazy.Regexp(`^(\d+(?:\.\d+)?) ?([KMGT])I?B?$`)

// ParseSize reads "512G", "512GiB" or "1.5T". A unit is required, and all are
// binary, "GB" too, as is the custom for memory.
func ParseSize(s string) (Size, error) {
	m := sizePattern().FindStringSubmatch(strings.ToUpper(strings.TrimSpace(s)))
	if m == nil {
		return 0, fmt.Errorf("%.40q is not a size; give a number and a unit, such as 512G or 1.5TiB", s)
	}
	amount, _ := strconv.ParseFloat(m[1], 64) // on overflow, infinity
	amount *= float64(KiB << (10 * strings.Index("KMGT", m[2])))
	if amount > float64(maxSize) {
		return 0, fmt.Errorf("%.40s is beyond the limit of %s", s, maxSize)
	}
	return Size(amount), nil
}

// String gives "256 GiB", with one decimal where the size is not a whole number of units.
func (s Size) String() string {
	for i, name := range []string{"TiB", "GiB", "MiB", "KiB"} {
		switch unit := TiB >> (10 * i); {
		case s < unit:
		case s%unit == 0:
			return fmt.Sprintf("%d %s", s/unit, name)
		case unit != TiB: // 1800 GiB says more than 1.8 TiB
			return fmt.Sprintf("%.1f %s", float64(s)/float64(unit), name)
		}
	}
	return fmt.Sprintf("%d B", uint64(s))
}
