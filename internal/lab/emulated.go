package lab

import (
	"regexp"
)

var kvmType = regexp.MustCompile(`(<domain\b[^>]*\btype=["'])kvm(["'])`)

// Emulated returns a domain's XML with type "kvm" changed to "qemu" and every
// other byte as it was. libvirt refuses to define a KVM domain where there is
// no KVM, but looks at the CPU mode, pins, hugepages and hostdevs' presence only
// when the domain starts.
func Emulated(domain string) string {
	return kvmType.ReplaceAllString(domain, "${1}qemu${2}")
}
