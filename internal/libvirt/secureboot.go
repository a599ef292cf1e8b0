package libvirt

// HasSecureBoot is [Domain.HasSecureBoot] for text.
func HasSecureBoot(text []byte) bool {
	d, err := parse(text)
	return err == nil && (&Domain{doc: d}).HasSecureBoot()
}

// HasSecureBoot reports whether the domain asks libvirt for firmware with Secure Boot, or names a secure loader.
func (domain *Domain) HasSecureBoot() bool {
	d := domain.doc
	secure := d.Find("os", "loader").Attr("secure") == "yes"
	for _, feature := range d.Find("os", "firmware").All("feature") {
		if name := feature.Attr("name"); name == "secure-boot" || name == "enrolled-keys" {
			if secure = feature.Attr("enabled") == "yes"; !secure {
				return false
			}
		}
	}
	return secure
}
