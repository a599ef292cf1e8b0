package hostcheck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Stack is the host's virtualization software, which a scan does not hold.
type Stack struct {
	Daemon *Daemon
	Reason string // why Daemon is nil
	OVMF   string // the version of its package; "" if unknown
	// Modules is nil if unknown.
	Modules *Modules
}

// Daemon is what libvirt says.
type Daemon struct {
	Libvirt, QEMU version.Number
	Tenants       []tenancy.Tenant
	AppArmor      bool // it confines guests with AppArmor
}

// unknown is the reason for a skip where there is no daemon to ask.
func (s Stack) unknown(what string) string {
	return "only the host's libvirt knows " + what + ", and it could not be asked (" + cmp.Or(s.Reason, "this is a saved scan") + ")"
}

// ledger has no tenants without a daemon.
func (c checker) ledger() tenancy.Ledger {
	if c.stack.Daemon == nil {
		return tenancy.Of(c.host)
	}
	return tenancy.Ledger{Host: c.host, Tenants: c.stack.Daemon.Tenants}
}

func (c checker) running() bool { return c.ledger().Tenant(c.guest.Name).State() == tenancy.Running }

// judge reports the first of requirements, which come newest first, that has does not meet.
func judge(id finding.ID, subject string, has version.Number, shown string, requirements []platform.Requirement) finding.List {
	check := finding.Check{ID: id, Expected: "a release that has what the domain needs"}
	for _, r := range requirements {
		if !r.MetBy(has) {
			needed := r.Release() + " or later, " + r.Reason
			remedy := "upgrade " + subject
			if r.Otherwise != "" {
				remedy += ", or " + r.Otherwise
			}
			check.Fail(subject, needed, "the host has "+shown+", and the domain needs "+needed, finding.Advise(remedy))
			return check.Findings()
		}
	}
	check.Pass(subject, "the host has "+shown+", which is recent enough for the domain")
	return check.Findings()
}

func (c checker) daemonVersions() finding.List {
	d := c.stack.Daemon
	if d == nil {
		reason := c.stack.unknown("the release")
		return slices.Concat(finding.Skipped(finding.VersionLibvirt, "libvirt", reason), finding.Skipped(finding.VersionQEMU, "QEMU", reason))
	}
	qemu, _ := plan.Requirements(c.host, c.guest)
	return slices.Concat(
		judge(finding.VersionLibvirt, "libvirt", d.Libvirt, d.Libvirt.String(), plan.LibvirtRequirements(c.guest)),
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
	if !c.guest.UEFI || plan.PlatformOf(c.guest).Traits().MachineSizesWindow { // such a machine does not boot by OVMF
		return nil
	}
	date, known := ovmfRelease(c.stack.OVMF)
	if !known {
		return finding.Skipped(finding.VersionOVMF, "OVMF", "its release is known only from an installed package called ovmf or edk2-ovmf")
	}
	_, firmware := plan.Requirements(c.host, c.guest)
	return judge(finding.VersionOVMF, "OVMF", date, c.stack.OVMF, firmware)
}
