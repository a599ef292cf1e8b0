package lab

import "regexp"

var kvmType = regexp.MustCompile(`(<domain\b[^>]*\btype=["'])kvm(["'])`)

// Idle returns a domain that starts at once and does nothing.
func Idle(name string) string {
	return "<domain type='qemu'><name>" + name + "</name><memory unit='MiB'>16</memory><os><type arch='x86_64'>hvm</type></os></domain>"
}

// Emulated returns a domain's XML with type "kvm" changed to "qemu" and every
// other byte as it was. libvirt refuses to define a KVM domain where there is
// no KVM, but looks at the CPU mode, pins, hugepages and hostdevs' presence only
// when the domain starts.
func Emulated(domain string) string {
	return kvmType.ReplaceAllString(domain, "${1}qemu${2}")
}
