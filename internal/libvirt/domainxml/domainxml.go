// Package domainxml holds the small readers and writers of libvirt's domain
// format that several packages need.
package domainxml

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/input"
)

// Parse reads a domain from UTF-8 text.
func Parse(text []byte) (*libvirtxml.Domain, error) {
	text = input.Unwrap(text)
	if err := input.CheckDomainXML(text); err != nil {
		return nil, err
	}
	var dom libvirtxml.Domain
	switch err := input.XMLDecoder(text).Decode(&dom); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it holds no XML; 'virsh dumpxml --inactive NAME' prints a domain")
	case err != nil:
		return nil, fmt.Errorf("it is not a libvirt domain: %w; 'virsh dumpxml --inactive NAME' prints one", err)
	}
	if dom.Devices == nil {
		dom.Devices = &libvirtxml.DomainDeviceList{}
	}
	return &dom, nil
}

// Value returns what an optional attribute holds. libvirt reads an absent number as 0.
func Value(p *uint) uint {
	if p == nil {
		return 0
	}
	return *p
}

// Size converts an amount in one of libvirt's units, of which KiB is the default.
func Size(amount uint64, unit string) hostscan.Size {
	unit = strings.ToLower(unit)
	if unit == "" {
		unit = "k"
	}
	step := hostscan.Size(1024)
	if len(unit) == 2 && unit[1] == 'b' {
		step = 1000
	}
	size := hostscan.Size(amount)
	for range max(0, strings.IndexByte("bkmgtp", unit[0])) {
		size *= step
	}
	return size
}

const windowArg = "name=opt/ovmf/X-PciMmio64Mb,string="

// windowAt returns the position of the window's value among QEMU's arguments, or -1.
func windowAt(dom *libvirtxml.Domain) int {
	if dom.QEMUCommandline == nil {
		return -1
	}
	return slices.IndexFunc(dom.QEMUCommandline.Args, func(arg libvirtxml.DomainQEMUCommandlineArg) bool {
		return strings.Contains(arg.Value, "opt/ovmf/X-PciMmio64Mb")
	})
}

// Window returns the 64-bit PCI window that the domain asks of OVMF.
func Window(dom *libvirtxml.Domain) (size hostscan.Size, set bool) {
	i := windowAt(dom)
	if i < 0 {
		return 0, false
	}
	_, value, _ := strings.Cut(dom.QEMUCommandline.Args[i].Value, "string=")
	value, _, _ = strings.Cut(value, ",")
	mib, err := strconv.ParseUint(value, 10, 32)
	return hostscan.Size(mib) * hostscan.MiB, err == nil
}

// SetWindow asks OVMF for a 64-bit PCI window. It takes a raw QEMU argument,
// because libvirt refuses fw_cfg names under opt/ovmf.
func SetWindow(dom *libvirtxml.Domain, size hostscan.Size) {
	value := libvirtxml.DomainQEMUCommandlineArg{Value: fmt.Sprintf("%s%d", windowArg, size/hostscan.MiB)}
	if i := windowAt(dom); i >= 0 {
		dom.QEMUCommandline.Args[i] = value
		return
	}
	if dom.QEMUCommandline == nil {
		dom.QEMUCommandline = &libvirtxml.DomainQEMUCommandline{}
	}
	dom.QEMUCommandline.Args = append(dom.QEMUCommandline.Args, libvirtxml.DomainQEMUCommandlineArg{Value: "-fw_cfg"}, value)
}

// UEFI reports whether the domain boots OVMF.
func UEFI(dom *libvirtxml.Domain) bool {
	return dom.OS != nil && (dom.OS.Firmware == "efi" || dom.OS.Loader != nil && dom.OS.Loader.Type == "pflash")
}

// Machine returns the domain's machine type, or "".
func Machine(dom *libvirtxml.Domain) string {
	if dom.OS == nil || dom.OS.Type == nil {
		return ""
	}
	return dom.OS.Type.Machine
}
