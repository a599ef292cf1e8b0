package domaindiff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

const (
	qemuNamespace = "{http://libvirt.org/schemas/domain/qemu/1.0}"

	longValue     = 160 // a longer value is abridged
	abridgedValue = 60
	smallElement  = 8 // with at most this many children, the unchanged ones are shown as context
)

type printer struct{ strings.Builder }

func render(d delta) string {
	if !d.changed {
		return ""
	}
	var p printer
	p.delta(d, 0)
	return termtext.Text(p.String())
}

func (p *printer) delta(d delta, depth int) {
	switch {
	case d.stored == nil:
		p.element('+', d.wanted, depth)
	case d.wanted == nil:
		p.element('-', d.stored, depth)
	case !d.changed:
		p.element(' ', d.wanted, depth)
	default:
		p.changes(d, depth)
	}
}

func (p *printer) changes(d delta, depth int) {
	leaf := len(d.children) == 0
	if d.tagChanged {
		p.line('-', depth, startTag(d.stored, leaf))
		p.line('+', depth, startTag(d.wanted, leaf))
	} else {
		p.line(' ', depth, startTag(d.wanted, leaf))
	}
	context := depth > 1 && len(d.children) <= smallElement
	for _, child := range d.children {
		if child.changed || context {
			p.delta(child, depth+1)
		}
	}
	if !leaf {
		p.line(' ', depth, endTag(d.wanted))
	}
}

func (p *printer) element(mark byte, n *xmltree.Node, depth int) {
	p.line(mark, depth, startTag(n, len(n.Children) == 0))
	for _, child := range n.Children {
		p.element(mark, child, depth+1)
	}
	if len(n.Children) > 0 {
		p.line(mark, depth, endTag(n))
	}
}

func (p *printer) line(mark byte, depth int, text string) {
	fmt.Fprintf(p, "%c %s%s\n", mark, strings.Repeat("  ", depth), text)
}

// leadingAttributes come first in a tag, in this order; the rest follow by name.
var leadingAttributes = strings.Fields(`type name id index vcpu iothread cellid dev
	domain bus slot function size memory unit`)

// startTag includes the element's text, and for a leaf its end.
func startTag(n *xmltree.Node, leaf bool) string {
	rank := func(name string) uint { return uint(slices.Index(leadingAttributes, name)) } // -1 wraps round to last
	tag := "<" + shortName(n.Name)
	for _, name := range slices.SortedFunc(maps.Keys(n.Attrs), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	}) {
		value := abridge(hidePassword(n.Attrs[name]))
		if name == "passwd" {
			value = "(hidden)"
		}
		tag += fmt.Sprintf(" %s='%s'", shortName(name), value)
	}
	text := abridge(hidePassword(n.Text))
	if n.Name == "cookie" {
		text = "(hidden)"
	}
	switch {
	case !leaf:
		return tag + ">" + text
	case text == "":
		return tag + "/>"
	}
	return tag + ">" + text + endTag(n)
}

// embeddedPassword matches a password within a QEMU argument or a systemd credential, and all after it.
var embeddedPassword = lazy.Regexp(`(?is)(passw(?:or)?d[\w.-]*"?\s*[=:]|\bsecret\b.*?\bdata"?\s*[=:]).*`)

func hidePassword(value string) string {
	return embeddedPassword().ReplaceAllString(value, "${1}(hidden)")
}

func endTag(n *xmltree.Node) string { return "</" + shortName(n.Name) + ">" }

func shortName(name string) string {
	if local, ok := strings.CutPrefix(name, qemuNamespace); ok {
		return "qemu:" + local
	}
	return name[strings.LastIndexByte(name, '}')+1:]
}

// abridge adds a digest to what it shortens, so that two values which begin
// alike still look different.
func abridge(value string) string {
	if runes := []rune(value); len(runes) > longValue {
		digest := sha256.Sum256([]byte(value))
		value = fmt.Sprintf("%s... (%d bytes, sha256 %x)", string(runes[:abridgedValue]), len(value), digest[:4])
	}
	return strings.ReplaceAll(value, "\n", "&#10;")
}
