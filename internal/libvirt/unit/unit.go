// Package unit reads and writes sizes in libvirt's units.
package unit

import (
	"cmp"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Parse reads a size as libvirt does: G and GiB are binary, GB is decimal, and the default is KiB.
func Parse(number, unit string) (hostscan.Size, error) {
	size, err := strconv.ParseUint(strings.TrimSpace(number), 10, 63)
	name := strings.ToLower(cmp.Or(unit, "KiB"))
	power := strings.IndexByte("bkmgtpe", name[0])
	step, known := map[string]uint64{"": 1024, "ib": 1024, "b": 1000}[name[1:]]
	if err != nil || power < 0 || !known && name != "byte" && name != "bytes" {
		return 0, fmt.Errorf("%q in the unit %q is not a size", number, unit)
	}
	for range power {
		var overflow uint64
		if overflow, size = bits.Mul64(size, step); overflow != 0 {
			return 0, fmt.Errorf("%s %s is too large", number, unit)
		}
	}
	return hostscan.Size(size), nil
}

// Format rounds a size up to KiB, as libvirt does, and gives it in the largest of KiB, MiB and GiB that holds it whole.
func Format(size hostscan.Size) (number, unit string) {
	amount, units := uint64(size/1024+min(size%1024, 1)), []string{"KiB", "MiB", "GiB"}
	for len(units) > 1 && amount%1024 == 0 {
		amount, units = amount/1024, units[1:]
	}
	return strconv.FormatUint(amount, 10), units[0]
}
