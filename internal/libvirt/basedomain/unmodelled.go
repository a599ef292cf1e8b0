package basedomain

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

// census counts a document's elements and attributes by path.
type census struct {
	paths    map[string]int
	comments int
	prefixes []xml.Attr // declared on the root
}

// noteUnmodelled names what libvirtxml would drop without a word: comments, and
// elements and attributes that it does not know.
func (b *Base) noteUnmodelled(text []byte) error {
	before, err := takeCensus(text)
	if err != nil {
		return err
	}
	if err := b.redeclare(before.prefixes); err != nil {
		return err
	}
	rewritten, err := b.Domain.Marshal()
	if err != nil {
		return err
	}
	after, err := takeCensus([]byte(rewritten))
	if err != nil {
		return err
	}
	if n := before.comments - after.comments; n > 0 {
		b.note("XML comments are dropped (%d), as libvirt drops them", n)
	}
	const maxNamed = 100
	var lost []string
	for _, path := range slices.Sorted(maps.Keys(before.paths)) {
		within := func(outer string) bool { return strings.HasPrefix(path, outer+"/") }
		if before.paths[path] > after.paths[path] && !slices.ContainsFunc(lost, within) {
			if lost = append(lost, path); len(lost) > maxNamed {
				return fmt.Errorf("it has more than %d kinds of element or attribute that vmtopo does not know; check that it is the right file", maxNamed)
			}
			b.note("%s is unknown to vmtopo and is dropped; add it back with 'virsh edit' if you need it", path)
		}
	}
	return nil
}

func takeCensus(text []byte) (census, error) {
	c := census{paths: map[string]int{}}
	var stack []string
	for dec := input.XMLDecoder(text); ; {
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return c, err
		}
		switch t := token.(type) {
		case xml.Comment:
			c.comments++
		case xml.EndElement:
			stack = stack[:len(stack)-1]
		case xml.StartElement:
			stack = append(stack, t.Name.Local)
			c.count(stack, t.Attr)
		}
	}
}

func (c *census) count(stack []string, attrs []xml.Attr) {
	path := "/" + strings.Join(stack, "/")
	c.paths[path]++
	for _, attr := range attrs {
		switch {
		case attr.Name.Space == "xmlns" && len(stack) == 1:
			c.prefixes = append(c.prefixes, attr)
		case attr.Name.Space == "xmlns", attr.Name.Local == "xmlns":
		case attr.Value != "" && attr.Value != "0": // these are defaults, and not written back
			c.paths[path+"/@"+attr.Name.Local]++
		}
	}
}

// redeclare moves the namespace prefixes that metadata uses from <domain>,
// where they would be lost, to the metadata's own elements.
func (b *Base) redeclare(prefixes []xml.Attr) error {
	if b.Domain.Metadata == nil {
		return nil
	}
	source := b.Domain.Metadata.XML
	var out strings.Builder
	for dec := xml.NewDecoder(strings.NewReader(source)); ; {
		start := dec.InputOffset()
		token, err := dec.Token()
		if errors.Is(err, io.EOF) {
			b.Domain.Metadata.XML = out.String()
			return nil
		}
		element, isElement := token.(xml.StartElement)
		if isElement {
			err = dec.Skip()
		}
		if err != nil {
			return err
		}
		text := source[start:dec.InputOffset()]
		for _, p := range prefixes {
			declared := slices.ContainsFunc(element.Attr, func(a xml.Attr) bool { return a.Name == p.Name })
			if isElement && !declared && strings.Contains(text, p.Name.Local+":") {
				var value strings.Builder
				if err := xml.EscapeText(&value, []byte(p.Value)); err != nil {
					return err
				}
				name := strings.IndexAny(text, " \t\n/>")
				text = fmt.Sprintf(`%s xmlns:%s="%s"%s`, text[:name], p.Name.Local, &value, text[name:])
			}
		}
		out.WriteString(text)
	}
}
