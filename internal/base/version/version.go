// Package version reads and compares the version numbers of libvirt, QEMU, Linux and the like.
package version

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Number is a release. The zero Number is older than any.
type Number struct{ Major, Minor, Patch int }

func (n Number) String() string { return fmt.Sprintf("%d.%d.%d", n.Major, n.Minor, n.Patch) }

// AtLeast reports whether n is major.minor or later.
func (n Number) AtLeast(major, minor int) bool {
	return n.Major > major || n.Major == major && n.Minor >= minor
}

var pattern = regexp.MustCompile(`^(\d{1,3})(?:\.(\d{1,3}))?(?:\.(\d{1,6}))?`)

// Parse reads "9", "9.0" or "9.0.1", and nothing more.
func Parse(s string) (Number, bool) {
	if pattern.FindString(s) != s {
		return Number{}, false
	}
	return Leading(s)
}

// Leading reads the number that text begins with, as in "6.1.0-18-amd64".
func Leading(text string) (Number, bool) {
	m := pattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return Number{}, false
	}
	part := func(i int) int {
		n, _ := strconv.Atoi(m[i]) // an absent part is 0
		return n
	}
	return Number{part(1), part(2), part(3)}, true
}
