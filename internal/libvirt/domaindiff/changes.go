package domaindiff

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// Change is an element, an attribute or a text that differs between two domains.
type Change struct {
	// Path is below <domain>, as in cpu/@mode or devices/controller[pci]/target.
	Path string
	// Was and Is spell it for people, as in <cpu><cache level='3'>, with secrets hidden.
	// One is empty where it is absent.
	Was, Is string
}

// Changes lists what [Diff] would show for two <domain> elements, which it leaves as they are.
func Changes(before, after *xmltree.Node) []Change {
	before, after = before.Clone(), after.Clone()
	normalise(before)
	normalise(after)
	d := compare("", before, after)
	changes := d.ownChanges("", "")
	for _, section := range d.children {
		changes = append(changes, section.changes("", "")...)
	}
	return changes
}

// changes takes the path of d's parent, and the tags that lead to it.
func (d delta) changes(parent, tags string) []Change {
	if !d.changed {
		return nil
	}
	n := d.node()
	path, label := parent+shortName(n.Name), shortName(n.Name)
	if n.Name == "controller" {
		path += "[" + n.Attr("type") + "]"
	}
	// A section that is added or removed is listed part by part, and any other element as a whole.
	if (d.stored == nil || d.wanted == nil) && (parent != "" || len(n.Children) == 0) {
		return []Change{{path, spell(tags, d.stored, true), spell(tags, d.wanted, true)}}
	}
	if parent == "devices/" && n.Name != "hostdev" {
		label = strings.TrimSpace(shortName(identity(n)))
	}
	changes := d.ownChanges(path, tags)
	for _, part := range d.parts() {
		changes = append(changes, part.changes(path+"/", tags+"<"+label+">")...)
	}
	return changes
}

// ownChanges are those to an element's text and attributes.
func (d delta) ownChanges(path, tags string) (changes []Change) {
	name := d.node().Name
	if was, is := d.stored.Value(), d.wanted.Value(); was != is {
		text := func(text string) string { return spell(tags, &xmltree.Node{Name: name, Text: text}, true) }
		changes = append(changes, Change{path, text(was), text(is)})
	}
	var attrs []string
	for _, n := range list.Without([]*xmltree.Node{d.stored, d.wanted}, []*xmltree.Node{nil}) {
		attrs = slices.AppendSeq(attrs, maps.Keys(n.Attrs))
	}
	slices.Sort(attrs)
	for _, attr := range slices.Compact(attrs) {
		only := func(n *xmltree.Node) string {
			if n.Attr(attr) == "" {
				return ""
			}
			return spell(tags, &xmltree.Node{Name: name, Attrs: map[string]string{attr: n.Attr(attr)}}, false)
		}
		if d.stored.Attr(attr) != d.wanted.Attr(attr) {
			changes = append(changes, Change{path + "/@" + attr, only(d.stored), only(d.wanted)})
		}
	}
	return changes
}

func spell(tags string, n *xmltree.Node, closed bool) string {
	if n == nil {
		return ""
	}
	return tags + startTag(n, closed)
}
