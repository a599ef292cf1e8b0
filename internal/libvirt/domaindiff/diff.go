// Package domaindiff shows how a domain's XML differs from the definition that
// libvirt has stored, apart from what libvirt itself adds, reorders or respells.
//
// libvirt cannot normalise a domain without storing it, so this package knows
// libvirt's habits by rule. Whatever no rule explains is shown as a change.
package domaindiff

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

const devicesPath = "/domain/devices"

// Diff returns the changes from stored, as libvirt prints it, to wanted, as a
// person or a program wrote it. It is empty if there are none. An alias such as
// q35 differs from every machine type, since it may stand for a newer one by now.
func Diff(stored, wanted string) (string, error) {
	d, err := compareTexts(stored, wanted)
	return render(d), err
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
	stored, wanted *xmltree.Node // nil where the element is added or removed
	children       []delta
	tagChanged     bool // its attributes or text differ
	changed        bool // it or something below it differs
}

// compare takes the path of the parent, as fillIns spells it.
func compare(parent string, stored, wanted *xmltree.Node) delta {
	if stored == nil || wanted == nil {
		return delta{stored: stored, wanted: wanted, changed: true}
	}
	path := pathOf(parent, stored)
	d := delta{stored: withoutFillIns(path, stored, wanted), wanted: wanted}
	d.tagChanged = d.stored.Text != wanted.Text || !maps.Equal(d.stored.Attrs, wanted.Attrs)
	for _, p := range pairUp(path, stored.Children, wanted.Children) {
		if p.wanted != nil || !filledIn(path, p.stored) {
			d.children = append(d.children, compare(path, p.stored, p.wanted))
		}
	}
	d.changed = d.tagChanged || slices.ContainsFunc(d.children, func(c delta) bool { return c.changed })
	return d
}
