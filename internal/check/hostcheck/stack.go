package hostcheck

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/plan/mmio"
	"github.com/vmtopo/vmtopo/internal/topo"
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
	Domains       []libvirtd.Domain
}

func (s Stack) unknown() string {
	return cmp.Or(s.Reason, "only the host's libvirt knows, and a saved scan does not hold it")
}

// ReadStack asks a daemon, and the machine that it runs on. What cannot be had stays unknown.
func ReadStack(ctx context.Context, client *libvirtd.Client, host shell.Runner) Stack {
	var s Stack
	var d Daemon
	var errs [3]error
	d.Libvirt, errs[0] = client.Version(ctx)
	d.QEMU, errs[1] = client.QEMUVersion(ctx)
	d.Domains, errs[2] = client.Domains(ctx)
	if err := cmp.Or(errs[:]...); err != nil {
		s.Reason = err.Error()
	} else {
		s.Daemon = &d
	}
	// The firmware image does not hold its release.
	const query = `dpkg-query -W -f '${Version}' ovmf 2>/dev/null || rpm -q --qf '%{VERSION}' edk2-ovmf`
	if result, err := host.Run(ctx, shell.Script{Text: query, Timeout: 30 * time.Second}); err == nil && result.Status == 0 {
		s.OVMF = string(result.Stdout)
	}
	return s
}

func (c checker) running() bool {
	return c.stack.Daemon != nil && slices.ContainsFunc(c.stack.Daemon.Domains, func(d libvirtd.Domain) bool { return d.Name == c.Domain.Name && d.Running })
}

// requirement is a release that something in the domain needs.
type requirement struct {
	applies      bool
	major, minor int
	reason       string
}

// judge reports the first of requirements, which come newest first, that has does not meet.
func judge(id finding.ID, subject string, has version.Number, shown string, requirements []requirement) finding.List {
	check := finding.Check{ID: id, Expected: "a release that has what the domain needs"}
	if i := slices.IndexFunc(requirements, func(r requirement) bool { return r.applies && !has.AtLeast(r.major, r.minor) }); i >= 0 {
		r := requirements[i]
		format := map[bool]string{true: "%d.%02d or later, %s", false: "%d.%d or later, %s"}[r.major > 2000]
		check.Fail(subject, fmt.Sprintf(format, r.major, r.minor, r.reason), shown, "upgrade "+subject+", or generate the domain on this host, which leaves out what it can")
	} else {
		check.Pass(subject, shown)
	}
	return check.Findings()
}

func skipped(id finding.ID, subject, reason string) finding.List {
	return finding.List{{ID: id, Status: finding.Skip, Subject: subject, Observed: reason}}
}

func (c checker) libvirtVersion() finding.List {
	if c.stack.Daemon == nil {
		return skipped(finding.VersionLibvirt, "libvirt", c.stack.unknown())
	}
	dom, backing := c.Domain, c.Domain.MemoryBacking
	return judge(finding.VersionLibvirt, "libvirt", c.stack.Daemon.Libvirt, c.stack.Daemon.Libvirt.String(), []requirement{
		{dom.CPU != nil && dom.CPU.MaxPhysAddr != nil, 8, 7, "for <maxphysaddr>"},
		{len(dom.Devices.IOMMUs) > 0 && (backing == nil || backing.MemoryLocked == nil), 8, 7, "to lock enough memory under a guest IOMMU"},
		{dom.QEMUOverride != nil, 8, 5, "for <qemu:override>"},
		{backing != nil && backing.MemoryAllocation != nil && backing.MemoryAllocation.Threads > 0, 8, 2, "for allocation threads"},
		{true, 8, 0, "the oldest that vmtopo plans for"},
	})
}

func (c checker) crossesAMDHole() bool {
	return c.Host.Processor.Vendor == "AuthenticAMD" && mmio.ReachesAMDHole(c.guestMemory())
}

func (c checker) qemuVersion() finding.List {
	if c.stack.Daemon == nil {
		return skipped(finding.VersionQEMU, "QEMU", c.stack.unknown())
	}
	return judge(finding.VersionQEMU, "QEMU", c.stack.Daemon.QEMU, c.stack.Daemon.QEMU.String(), []requirement{
		{slices.ContainsFunc(c.Devices, topo.IsAMDGPU), 8, 1, "for the PCIe atomics that ROCm needs"},
		{c.Domain.VCPU != nil && c.Domain.VCPU.Value > 288, 8, 1, "for more than 288 vCPUs"},
		{c.crossesAMDHole(), 7, 1, "to keep memory out of the range that AMD's IOMMU reserves"},
		{true, 6, 2, "since 6.1 reserves I/O space for every port"},
	})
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
	if !domainxml.UEFI(c.Domain) {
		return nil
	}
	date, known := ovmfRelease(c.stack.OVMF)
	if !known {
		return skipped(finding.VersionOVMF, "OVMF", "its release is known only from an installed package called ovmf or edk2-ovmf")
	}
	_, windowSet := domainxml.Window(c.Domain)
	need, _ := mmio.Need(c.Devices, 0)
	return judge(finding.VersionOVMF, "OVMF", date, c.stack.OVMF, []requirement{
		{c.crossesAMDHole(), 2023, 2, "to keep BARs out of the range that AMD's IOMMU reserves"},
		{!windowSet && barsKnown(c.Needs) && need > mmio.DefaultWindow, 2022, 11, "to size the 64-bit window by itself"},
	})
}

// slowBoot foresees minutes spent mapping large BARs a page at a time.
func (c checker) slowBoot() finding.List {
	const id, subject, large = finding.BootSlow, "the guest's start", 256 * hostscan.GiB
	need, _ := mmio.Need(c.Devices, 0)
	check := finding.Check{ID: id, Expected: "Linux 6.12 and QEMU 10.1, which map large BARs in huge pages"}
	var kernel version.Number
	kernelKnown := false
	if c.Host.Kernel != nil {
		kernel, kernelKnown = version.Leading(c.Host.Kernel.Release)
	}
	slow := func(what string) {
		check.Warn(subject, "", fmt.Sprintf("%s maps %s of BARs slowly, so each boot may take minutes", what, need/2),
			"upgrade, or wait; do not set x-no-mmap, which may cost peer-to-peer DMA")
	}
	switch daemon := c.stack.Daemon; {
	case !barsKnown(c.Needs):
		check.Skip(subject, "the source does not give BAR sizes")
	case need/2 < large:
		check.Pass(subject, "the BARs are small")
	case kernelKnown && !kernel.AtLeast(6, 12):
		slow("Linux " + c.Host.Kernel.Release)
	case daemon != nil && !daemon.QEMU.AtLeast(10, 1):
		slow("QEMU " + daemon.QEMU.String())
	case !kernelKnown || daemon == nil:
		check.Skip(subject, "the kernel's or QEMU's release is not known")
	default:
		check.Pass(subject, "both are recent")
	}
	return check.Findings()
}
