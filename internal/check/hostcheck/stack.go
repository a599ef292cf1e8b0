package hostcheck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// Stack is the host's virtualization software, which a scan does not hold.
type Stack struct {
	Daemon *Daemon
	Reason string // why Daemon is nil
	OVMF   string // the version of its package; "" if unknown
}

// Daemon is what libvirt says.
type Daemon struct {
	Libvirt, QEMU version.Number
	Domains       []Domain
}

// Domain is a domain that the daemon knows, with the host functions that it passes through.
type Domain struct {
	Name             string
	Running          bool
	Live, Configured []hostscan.Address // now, and from its next start
}

func (s Stack) unknown() string {
	return cmp.Or(s.Reason, "only the host's libvirt knows, and a saved scan does not hold it")
}

func (c checker) running() bool {
	return c.stack.Daemon != nil && slices.ContainsFunc(c.stack.Daemon.Domains, func(d Domain) bool { return d.Name == c.guest.Name && d.Running })
}

// judge reports the first of requirements, which come newest first, that has does not meet.
func judge(id finding.ID, subject string, has version.Number, shown string, requirements []platform.Requirement) finding.List {
	check := finding.Check{ID: id, Expected: "a release that has what the domain needs"}
	for _, r := range requirements {
		if !r.MetBy(has) {
			check.Fail(subject, r.Release()+" or later, "+r.Reason, shown, "upgrade "+subject+", or generate the domain on this host, which leaves out what it can")
			return check.Findings()
		}
	}
	check.Pass(subject, shown)
	return check.Findings()
}

func (c checker) daemonVersions() finding.List {
	d := c.stack.Daemon
	if d == nil {
		return slices.Concat(finding.Skipped(finding.VersionLibvirt, "libvirt", c.stack.unknown()), finding.Skipped(finding.VersionQEMU, "QEMU", c.stack.unknown()))
	}
	qemu, _ := c.guest.Requirements(c.host)
	return slices.Concat(
		judge(finding.VersionLibvirt, "libvirt", d.Libvirt, d.Libvirt.String(), c.guest.LibvirtRequirements()),
		judge(finding.VersionQEMU, "QEMU", d.QEMU, d.QEMU.String(), qemu))
}

// Debian numbers OVMF as 2022.11-6, and Red Hat as 20230524.
var ovmfDate = regexp.MustCompile(`(20\d\d)\.?(\d\d)`)

// ovmfRelease gives the year and month in a package's version.
func ovmfRelease(version string) (n version.Number, found bool) {
	m := ovmfDate.FindStringSubmatch(version)
	if m == nil {
		return n, false
	}
	n.Major, _ = strconv.Atoi(m[1])
	n.Minor, _ = strconv.Atoi(m[2])
	return n, true
}

func (c checker) firmwareVersion() finding.List {
	if !c.guest.UEFI {
		return nil
	}
	date, known := ovmfRelease(c.stack.OVMF)
	if !known {
		return finding.Skipped(finding.VersionOVMF, "OVMF", "its release is known only from an installed package called ovmf or edk2-ovmf")
	}
	_, firmware := c.guest.Requirements(c.host)
	return judge(finding.VersionOVMF, "OVMF", date, c.stack.OVMF, firmware)
}
