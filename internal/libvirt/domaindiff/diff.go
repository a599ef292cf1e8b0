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
	"strings"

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

type pair struct{ stored, wanted *xmltree.Node }

// pairUp matches the children of one element, in wanted's order. A stored child
// without a partner comes after the one that it followed.
func pairUp(path string, stored, wanted []*xmltree.Node) []pair {
	pairs := make([]pair, len(wanted))
	for i, w := range wanted {
		pairs[i].wanted = w
	}
	free := map[string][]*xmltree.Node{}
	for _, s := range stored {
		free[identity(s)] = append(free[identity(s)], s)
	}
	match := func(fits func(s, w *xmltree.Node) bool) {
		for i, p := range pairs {
			if p.stored != nil {
				continue
			}
			id := identity(p.wanted)
			if at := slices.IndexFunc(free[id], func(s *xmltree.Node) bool { return fits(s, p.wanted) }); at >= 0 {
				pairs[i].stored = free[id][at]
				free[id] = slices.Delete(free[id], at, at+1)
			}
		}
	}
	// Elsewhere order has a meaning: boot devices, QEMU's arguments, metadata.
	if path == devicesPath {
		match(func(s, w *xmltree.Node) bool {
			mayBeSame := w.Attr("index") == "" || s.Attr("index") == w.Attr("index") // which spares most comparisons
			return mayBeSame && !compare(path, s, w).changed
		})
	}
	match(func(s, w *xmltree.Node) bool { return s.Attr("index") == w.Attr("index") })
	match(func(s, w *xmltree.Node) bool { return w.Attr("index") == "" && !filledIn(path, s) })
	match(func(_, w *xmltree.Node) bool { return w.Attr("index") == "" })

	next := 0
	for _, s := range stored {
		at := slices.IndexFunc(pairs, func(p pair) bool { return p.stored == s })
		if at < 0 {
			at = next
			pairs = slices.Insert(pairs, at, pair{stored: s})
		}
		next = at + 1
	}
	return pairs
}

// keyAttribute tells apart repeated elements that libvirt sorts.
var keyAttribute = map[string]string{
	"vcpupin": "vcpu", "iothreadpin": "iothread", "iothread": "id", "memnode": "cellid", "sibling": "id",
	"feature": "name", "timer": "name", "entry": "name", "page": "nodeset",
	"controller": "type", "input": "type", "graphics": "type", "sysinfo": "type",
}

// identity is equal for two elements that may be the same thing, changed.
func identity(n *xmltree.Node) string {
	var key string
	switch n.Name {
	case "disk":
		key = n.Find("target").Attr("dev")
	case "interface":
		key = n.Find("mac").Attr("address")
	case "channel":
		key = n.Find("target").Attr("name")
	case "hostdev":
		key = hostAddress(n)
	default:
		key = n.Attr(keyAttribute[n.Name])
	}
	return n.Name + " " + key
}

// hostAddress spells the address in a normalised <hostdev>'s source, or is empty if that has none.
func hostAddress(hostdev *xmltree.Node) string {
	address := hostdev.Find("source", "address")
	if address == nil {
		return ""
	}
	digits := func(part string) string { return strings.TrimPrefix(cmp.Or(address.Attr(part), "0"), "0x") }
	return fmt.Sprintf("%04s:%02s:%02s.%s", digits("domain"), digits("bus"), digits("slot"), digits("function"))
}
