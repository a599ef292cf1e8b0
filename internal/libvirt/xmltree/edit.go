package xmltree

import (
	"encoding/xml"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// Newf returns the element that format spells. The arguments are escaped, so they
// stay text. It panics if format is not XML, which is the program's mistake.
func Newf(format string, args ...any) *Node {
	for i, arg := range args {
		if reflect.ValueOf(arg).Kind() == reflect.String {
			args[i] = escape(fmt.Sprint(arg))
		}
	}
	n, err := parse(fmt.Sprintf(format, args...))
	if err != nil {
		panic(fmt.Sprintf("xmltree: %q: %v", format, err))
	}
	n.walk(func(n *Node) { n.fresh = true })
	return n
}

func escape(s string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(s)) // a Builder cannot fail
	return out.String()
}

func (n *Node) walk(visit func(*Node)) {
	visit(n)
	for _, child := range n.Children {
		child.walk(visit)
	}
}

// tag returns the element's name as written, with any prefix.
func (n *Node) tag() string { return n.start[1:strings.IndexAny(n.start, " \t\r\n/>")] }

// expand turns <a/> into <a></a>.
func (n *Node) expand() {
	if n.end == "" {
		n.start, n.end = strings.TrimSuffix(n.start, "/>")+">", "</"+n.tag()+">"
	}
}

// Insert makes child the ith child of n, and returns it. A child without a namespace joins n's.
func (n *Node) Insert(i int, child *Node) *Node {
	namespace, _, isQualified := strings.Cut(n.Name, "}")
	if isQualified && !strings.HasPrefix(child.Name, "{") {
		prefix := n.tag()[:strings.Index(n.tag(), ":")+1]
		child.walk(func(c *Node) {
			c.Name, c.start = namespace+"}"+c.Name, "<"+prefix+c.start[1:]
			c.end = strings.Replace(c.end, "</", "</"+prefix, 1)
		})
	}
	n.expand()
	child.parent, n.Children = n, slices.Insert(n.Children, i, child)
	return child
}

// Append makes child the last child of n, and returns it.
func (n *Node) Append(child *Node) *Node { return n.Insert(len(n.Children), child) }

// Remove takes n out of its parent, leaving the comments before it. It does nothing to a nil Node.
func (n *Node) Remove() {
	if n == nil || n.parent == nil {
		return
	}
	parent, i := n.parent, slices.Index(n.parent.Children, n)
	parent.Children, n.parent = slices.Delete(parent.Children, i, i+1), nil
	comments := strings.TrimRight(n.before, " \t\r\n")
	n.before = n.before[len(comments):]
	if i < len(parent.Children) {
		parent.Children[i].before = comments + parent.Children[i].before
	} else {
		parent.inside = comments + parent.inside
	}
}

// RemoveAll removes the children with any of the names, and reports whether there were some.
func (n *Node) RemoveAll(names ...string) (found bool) {
	for _, name := range names {
		for _, child := range n.All(name) {
			child.Remove()
			found = true
		}
	}
	return found
}

var attribute = lazy.Regexp(`\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')`)

// SetAttr adds or replaces an attribute, or removes it if value is empty.
func (n *Node) SetAttr(name, value string) {
	if n.Attr(name) != value {
		n.writeAttr(name, value, value != "")
	}
}

// PutAttr adds or replaces an attribute, even with an empty value.
func (n *Node) PutAttr(name, value string) { n.writeAttr(name, value, true) }

func (n *Node) writeAttr(name, value string, present bool) {
	from := len(strings.TrimRight(n.start, "/> \t\r\n"))
	to, quote := from, `"`
	for _, m := range attribute().FindAllStringSubmatchIndex(n.start, -1) {
		quote = n.start[m[4] : m[4]+1]
		if n.start[m[2]:m[3]] == name {
			from, to = m[0], m[1]
			break
		}
	}
	written := ""
	delete(n.Attrs, name)
	if present {
		n.Attrs[name], written = value, " "+name+"="+quote+escape(value)+quote
	}
	n.start = n.start[:from] + written + n.start[to:]
}

// SetText replaces the text of an element that has no children.
func (n *Node) SetText(text string) {
	if text != n.Text {
		n.expand()
		n.Text, n.inside = text, escape(text)
	}
}

// String returns the document whose root is n. New elements are indented as its first child is.
func (n *Node) String() string {
	unit := "  "
	if len(n.Children) > 0 {
		before := n.Children[0].before
		if at := strings.LastIndexByte(before, '\n'); at >= 0 && strings.TrimSpace(before[at:]) == "" {
			unit = before[at+1:]
		}
	}
	var out strings.Builder
	n.write(&out, "\n", unit)
	return out.String() + n.after
}

func (n *Node) write(out *strings.Builder, newline, unit string) {
	out.WriteString(n.before)
	if n.fresh && n.parent != nil {
		out.WriteString(newline)
	}
	out.WriteString(n.start)
	for _, child := range n.Children {
		child.write(out, newline+unit, unit)
	}
	if n.inside == "" && len(n.Children) > 0 && n.Children[len(n.Children)-1].fresh {
		out.WriteString(newline)
	}
	out.WriteString(n.inside + n.end)
}
