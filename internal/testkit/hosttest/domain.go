package hosttest

import (
	"encoding/xml"

	"libvirt.org/go/libvirtxml"
)

// DomainXML decodes a domain with libvirtxml, for a test to look at or spoil without vmtopo's own reader.
func DomainXML(t Fataler, text []byte) *libvirtxml.Domain {
	t.Helper()
	var dom libvirtxml.Domain
	if err := xml.Unmarshal(text, &dom); err != nil {
		t.Fatal(err)
	}
	return &dom
}
