// Package libvirt turns libvirt's domain XML into a [guest.Layout], and back.
//
// Start at [Parse] and [Generate]. A domain is never rewritten from a model of
// it: the user's own text is edited through xmltree, so whatever vmtopo does not
// know stays as it is. domaindiff compares two domains.
package libvirt

import (
	"cmp"
	"errors"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// Domain is a guest with its XML.
type Domain struct {
	*guest.Layout
	XML   []byte
	Notes remark.Notes // the planner's
	doc   document
}

// Parse reads a domain's UTF-8 text. With an error it still returns what it could read,
// which for text that is no domain is an empty Layout.
func Parse[Text string | ~[]byte](text Text) (*Domain, error) {
	d, err := parse([]byte(text))
	if err != nil {
		return &Domain{Layout: &guest.Layout{}, XML: []byte(text)}, err
	}
	g, layoutErr := d.layout()
	var recordErr error
	g.Record, recordErr = d.record()
	return &Domain{Layout: g, XML: []byte(text), doc: d}, cmp.Or(d.checkValues(), errors.Join(layoutErr, recordErr))
}

// Read is [Parse] for the Layout alone.
func Read[Text string | ~[]byte](text Text) (*guest.Layout, error) {
	d, err := Parse(text)
	return d.Layout, err
}

// HasSecureBoot reports whether the domain asks libvirt for firmware with Secure Boot, or names a secure loader.
func (d *Domain) HasSecureBoot() bool {
	secure := d.doc.Find("os", "loader").Attr("secure") == "yes"
	for _, feature := range d.doc.All("os", "firmware", "feature") {
		if name := feature.Attr("name"); name != "secure-boot" && name != "enrolled-keys" {
			continue
		}
		if feature.Attr("enabled") != "yes" {
			return false
		}
		secure = true
	}
	return secure
}
