// Package lazy keeps work out of the program's start, where every command would pay for it.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is [regexp.MustCompile] for a package's variable. It compiles expr when it is first asked for.
func Regexp(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
