package tenancy

import "slices"

// Disk is a guest's disk or CD.
type Disk struct {
	Source string // a path, a pool's volume or a URL
	// Exclusive is set where the guest writes to it, and does not declare it shareable.
	Exclusive bool
}

// ContestedDisks returns those of own that a guest cannot have while one with the other disks runs.
// same reports whether two sources are one, which links can hide.
func ContestedDisks(own, other []Disk, same func(a, b string) bool) (contested []Disk) {
	for _, a := range own {
		excludes := func(b Disk) bool { return (a.Exclusive || b.Exclusive) && same(a.Source, b.Source) }
		if slices.ContainsFunc(other, excludes) {
			contested = append(contested, a)
		}
	}
	return contested
}
