// Package xmltree parses XML into a tree that can be compared and edited. What
// is not edited is written back byte for byte, with its comments, quotes and
// prefixes. Start at [Parse] and [Newf].
package xmltree

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"maps"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

// Node is an element. Its getters accept a nil Node, so that lookups chain.
type Node struct {
	// Name is the local name, as "{URI}name" for an element in a namespace.
	Name     string
	Attrs    map[string]string // without namespace declarations
	Text     string            // character data; empty where it is only white space
	Children []*Node

	parent *Node
	// The text as written: what precedes the element, its start tag, what follows its
	// last child, and its end tag, which is empty for <a/>.
	before, start, inside, end string
	after                      string // what follows the root
	fresh                      bool   // made by Newf, and so indented when it is written
}

// Parse returns the root element of UTF-8 text.
func Parse(text string) (*Node, error) {
	if err := input.CheckDomainXML([]byte(text)); err != nil {
		return nil, err
	}
	return parse(text)
}

func parse(text string) (*Node, error) {
	dec := input.XMLDecoder([]byte(text))
	document := &Node{}
	open, done := document, 0 // the text up to done belongs to some node
	characters := map[*Node][]byte{}
	for {
		from := int(dec.InputOffset())
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		to := int(dec.InputOffset())
		switch token := token.(type) {
		case xml.StartElement:
			n := element(token)
			n.parent, n.before, n.start = open, text[done:from], text[from:to]
			open.Children = append(open.Children, n)
			open, done = n, to
		case xml.EndElement:
			open.inside, open.end = text[done:from], text[from:to]
			if len(bytes.TrimSpace(characters[open])) > 0 {
				open.Text = string(characters[open])
			}
			open, done = open.parent, to
		case xml.CharData:
			characters[open] = append(characters[open], token...)
		}
	}
	if len(document.Children) != 1 || len(bytes.TrimSpace(characters[document])) > 0 {
		return nil, errors.New("it is not one XML document")
	}
	root := document.Children[0]
	root.parent, root.after = nil, text[done:]
	return root, nil
}

func element(tag xml.StartElement) *Node {
	n := &Node{Name: qualified(tag.Name), Attrs: map[string]string{}}
	for _, a := range tag.Attr {
		if a.Name.Space != "xmlns" && a.Name != (xml.Name{Local: "xmlns"}) {
			n.Attrs[qualified(a.Name)] = a.Value
		}
	}
	return n
}

func qualified(name xml.Name) string {
	if name.Space == "" {
		return name.Local
	}
	return "{" + name.Space + "}" + name.Local
}

// Clone returns a copy of n and of all that is below it.
func (n *Node) Clone() *Node {
	c := *n
	c.Attrs, c.Children, c.parent = maps.Clone(n.Attrs), make([]*Node, len(n.Children)), nil
	for i, child := range n.Children {
		c.Children[i] = child.Clone()
		c.Children[i].parent = &c
	}
	return &c
}

// All returns the elements at a path of names below n.
func (n *Node) All(path ...string) []*Node {
	if n == nil {
		return nil
	}
	if len(path) == 0 {
		return []*Node{n}
	}
	var found []*Node
	for _, child := range n.Children {
		if child.Name == path[0] {
			found = append(found, child.All(path[1:]...)...)
		}
	}
	return found
}

// Elements returns the children.
func (n *Node) Elements() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// Find returns the first element at a path of names below n, or nil.
func (n *Node) Find(path ...string) *Node {
	if found := n.All(path...); len(found) > 0 {
		return found[0]
	}
	return nil
}

// Attr returns an attribute's value, or "".
func (n *Node) Attr(name string) string {
	if n == nil {
		return ""
	}
	return n.Attrs[name]
}

// Value returns the element's text, or "".
func (n *Node) Value() string {
	if n == nil {
		return ""
	}
	return n.Text
}
