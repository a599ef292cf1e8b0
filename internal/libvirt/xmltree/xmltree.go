// Package xmltree parses XML into a tree that keeps unknown elements and knows
// where each lies in the text, so that a document can be compared whole and
// edited without being rewritten. Start with Parse.
package xmltree

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

// Node is an element. Its getters accept a nil Node, so that lookups chain.
type Node struct {
	// Name is the local name, as "{URI}name" for an element in a namespace.
	Name     string
	Attrs    map[string]string // without namespace declarations
	Text     string            // character data; empty where it is only white space
	Children []*Node

	pending []byte // Text, until the element ends

	start, content, end int // offsets of "<", of the byte after the start tag, and of the byte after the element
}

// Parse returns the root element of UTF-8 text.
func Parse(text string) (*Node, error) {
	if err := input.CheckDomainXML([]byte(text)); err != nil {
		return nil, err
	}
	dec := input.XMLDecoder([]byte(text))
	document := &Node{}
	open := []*Node{document}
	for {
		start := int(dec.InputOffset())
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			n := element(token)
			n.start, n.content = start, int(dec.InputOffset())
			parent.Children = append(parent.Children, n)
			open = append(open, n)
		case xml.EndElement:
			parent.end = int(dec.InputOffset())
			if len(bytes.TrimSpace(parent.pending)) > 0 {
				parent.Text = string(parent.pending)
			}
			parent.pending = nil
			open = open[:len(open)-1]
		case xml.CharData:
			if len(parent.pending) > 0 || len(parent.Children) == 0 || len(bytes.TrimSpace(token)) > 0 {
				parent.pending = append(parent.pending, token...)
			}
		}
	}
	if len(document.Children) != 1 || len(bytes.TrimSpace(document.pending)) > 0 {
		return nil, errors.New("it is not one XML document")
	}
	return document.Children[0], nil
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

// Source returns the element as it is written in the text that it was parsed from.
func (n *Node) Source(text string) string { return text[n.start:n.end] }
