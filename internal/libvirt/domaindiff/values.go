package domaindiff

import (
	"cmp"
	"math/bits"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// respellSize returns a size in its largest whole unit, which it sets on n.
func respellSize(n *xmltree.Node, number string) string {
	if size, ok := kibibytes(number, n.Attr("unit")); ok {
		number, n.Attrs["unit"] = spellSize(size)
	}
	return number
}

func spellSize(kib uint64) (number, unit string) {
	units := []string{"KiB", "MiB", "GiB"}
	for len(units) > 1 && kib%1024 == 0 {
		kib, units = kib/1024, units[1:]
	}
	return strconv.FormatUint(kib, 10), units[0]
}

// kibibytes reads a size as libvirt does: G and GiB are binary, GB is decimal,
// and the result rounds up.
func kibibytes(number, unit string) (uint64, bool) {
	size, err := strconv.ParseUint(strings.TrimSpace(number), 10, 63)
	if err != nil {
		return 0, false
	}
	unit = strings.ToLower(cmp.Or(unit, "KiB"))
	power := strings.IndexByte("bkmgtpe", unit[0])
	base, known := map[string]uint64{"": 1024, "ib": 1024, "b": 1000}[unit[1:]]
	if power < 0 || !known && unit != "byte" && unit != "bytes" {
		return 0, false
	}
	for range power {
		var overflow uint64
		if overflow, size = bits.Mul64(size, base); overflow != 0 {
			return 0, false
		}
	}
	return size/1024 + min(size%1024, 1), true
}

// canonicalSet respells a set such as "3,0-4,^1" as ascending ranges. It
// returns anything else unchanged.
func canonicalSet(set string) string {
	members, err := idset.ParseList[int](set)
	if err != nil {
		return set
	}
	return idset.Format(members)
}
