package domaindiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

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
