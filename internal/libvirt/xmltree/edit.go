package xmltree

import (
	"cmp"
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
)

// Editor splices changes into a document, and leaves every other byte and every
// line number as it was. It takes one change of each kind for an element.
type Editor struct {
	text    string
	splices []splice
}

type splice struct {
	from, to int
	text     string
}

// Edit returns an editor for nodes that were parsed from text.
func Edit(text string) *Editor { return &Editor{text: text} }

// Prepend inserts markup at the start of n's content. n must be in no namespace.
func (e *Editor) Prepend(n *Node, markup string) {
	markup = strings.ReplaceAll(markup, "\n", " ")
	if n.content == n.end {
		e.splices = append(e.splices, splice{n.end - len("/>"), n.end, ">" + markup + "</" + n.Name + ">"})
		return
	}
	e.splices = append(e.splices, splice{n.content, n.content, markup})
}

// Remove takes n out.
func (e *Editor) Remove(n *Node) {
	e.splices = append(e.splices, splice{n.start, n.end, strings.Repeat("\n", strings.Count(n.Source(e.text), "\n"))})
}

var attribute = regexp.MustCompile(`([^\s=]+)\s*=\s*("[^"]*"|'[^']*')`)

// SetAttr adds or replaces an attribute. n must be in no namespace.
func (e *Editor) SetAttr(n *Node, name, value string) {
	quoted := "'" + Escape(value) + "'"
	tag := e.text[n.start:n.content]
	for _, m := range attribute.FindAllStringSubmatchIndex(tag, -1) {
		if tag[m[2]:m[3]] == name {
			e.splices = append(e.splices, splice{n.start + m[4], n.start + m[5], quoted})
			return
		}
	}
	at := n.start + len("<"+n.Name)
	e.splices = append(e.splices, splice{at, at, " " + name + "=" + quoted})
}

// String returns the edited document.
func (e *Editor) String() string {
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	var out strings.Builder
	done := 0
	for _, s := range e.splices {
		out.WriteString(e.text[done:s.from])
		out.WriteString(s.text)
		done = s.to
	}
	return out.String() + e.text[done:]
}

// Escape makes s fit for an attribute's value or an element's text.
func Escape(s string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(s)) // a Builder cannot fail
	return out.String()
}
