// Package domaindiff shows how a domain's XML differs from the definition that
// libvirt has stored, apart from what libvirt itself adds, reorders or respells.
//
// libvirt cannot normalise a domain without storing it, so this package knows
// libvirt's habits by rule. Whatever no rule explains is shown as a change.
package domaindiff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

const devicesPath = "/domain/devices"

// Diff returns the changes from stored, as libvirt prints it, to wanted, as a
// person or a program wrote it. It is empty if there are none. An alias such as
// q35 differs from every machine type, since it may stand for a newer one by now.
func Diff(stored, wanted string) (string, error) {
	d, err := compareTexts(stored, wanted)
	if err != nil || !d.changed {
		return "", err
	}
	return termtext.Text(d.render(0)), nil
}

func compareTexts(stored, wanted string) (delta, error) {
	before, after, err := parseBoth(stored, wanted)
	if err != nil {
		return delta{}, err
	}
	dropImplied(before, after)
	return compare("", before, after), nil
}

// MovedNICs returns the MAC addresses of the interfaces whose guest address
// differs between two stored definitions.
func MovedNICs(earlier, later string) ([]string, error) {
	before, after, err := parseBoth(earlier, later)
	if err != nil {
		return nil, err
	}
	var macs []string
	for _, p := range pairUp(devicesPath, before.All("devices", "interface"), after.All("devices", "interface")) {
		from, to := p.stored.Find("address"), p.wanted.Find("address")
		differs := func(part string) bool { return from.Attr(part) != to.Attr(part) }
		if from != nil && to != nil && slices.ContainsFunc([]string{"bus", "slot", "function"}, differs) {
			macs = append(macs, p.wanted.Find("mac").Attr("address"))
		}
	}
	return macs, nil
}

func parseBoth(old, next string) (before, after *xmltree.Node, err error) {
	if before, err = xmltree.Parse(old); err != nil {
		return nil, nil, fmt.Errorf("the old definition: %w", err)
	}
	if after, err = xmltree.Parse(next); err != nil {
		return nil, nil, fmt.Errorf("the new definition: %w", err)
	}
	normalise(before)
	normalise(after)
	return before, after, nil
}

// delta is an element on either side or both, with libvirt's fill-ins left out.
type delta struct {
	path           string        // as fillIns spells it
	stored, wanted *xmltree.Node // nil where the element is added or removed
	children       []delta
	tagChanged     bool // its attributes or text differ
	changed        bool // it or something below it differs
}

func compare(parent string, stored, wanted *xmltree.Node) delta {
	d := delta{stored: stored, wanted: wanted, changed: stored == nil || wanted == nil}
	d.path = pathOf(parent, cmp.Or(stored, wanted))
	if !d.changed {
		d.stored = withoutFillIns(d.path, stored, wanted)
		d.tagChanged = d.stored.Text != wanted.Text || !maps.Equal(d.stored.Attrs, wanted.Attrs)
	}
	for _, p := range pairUp(d.path, stored.Elements(), wanted.Elements()) {
		if wanted == nil || p.wanted != nil || !filledIn(d.path, p.stored) {
			d.children = append(d.children, compare(d.path, p.stored, p.wanted))
		}
	}
	d.changed = d.changed || d.tagChanged || slices.ContainsFunc(d.children, func(c delta) bool { return c.changed })
	return d
}

func (d delta) node() *xmltree.Node { return cmp.Or(d.wanted, d.stored) }

// Verb says what happens to an element.
type Verb string

// The verbs.
const (
	Adds    Verb = "adds"
	removes Verb = "removes"
	alters  Verb = "changes"
	moves   Verb = "moves"
)

func (d delta) verb() Verb {
	switch {
	case d.stored == nil:
		return Adds
	case d.wanted == nil:
		return removes
	}
	return alters
}
