package report

import (
	"github.com/vmtopo/vmtopo/generator/guest"
)

// Layout is the JSON of generate. docs/library.md describes its keys.
type Layout struct {
	Header
	*guest.Layout
}
