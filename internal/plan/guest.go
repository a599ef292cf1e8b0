// Package plan is the planner, and the rules that a guest's layout is held to.
//
// Start at [New]. The planner's steps are the packages below
// this one: devices chooses, cells divides cores and memory, and pcie builds
// the tree. The rules of the machine type are in platform.
package plan

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// PlatformOf returns the rules of a guest's machine type.
func PlatformOf(g *guest.Layout) platform.Platform {
	p, _ := platform.For(g.Arch)
	return p
}
