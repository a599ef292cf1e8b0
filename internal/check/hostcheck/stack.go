package hostcheck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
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

// notAsked is the skip where there is no daemon to ask.
func (s Stack) notAsked(what string) finding.Outcome {
	reason := cmp.Or(s.Reason, "this is a saved scan")
	return finding.Skip.As("only the host's libvirt knows %s, and it could not be asked (%s)", what, reason)
}

// qemuBefore reports whether QEMU is known to be older than a release.
func (c *checker) qemuBefore(major, minor int) bool {
	return c.stack.Daemon != nil && !c.stack.Daemon.QEMU.AtLeast(major, minor)
}

// kernelBefore reports whether the kernel is known to be older than a release.
func (c *checker) kernelBefore(major, minor int) bool {
	release, known := c.kernelRelease()
	return known && !release.AtLeast(major, minor)
}

func (c *checker) kernelRelease() (release version.Number, known bool) {
	if c.host.Kernel == nil {
		return release, false
	}
	return version.Leading(c.host.Kernel.Release)
}

var unknownRelease = finding.Skip.As("the kernel's or QEMU's release is not known")

// releasesKnown reports whether those of both the kernel and QEMU are.
func (c *checker) releasesKnown() bool {
	_, kernelKnown := c.kernelRelease()
	return kernelKnown && c.stack.Daemon != nil
}

// meets fails for the first of requirements, which come newest first, that a program's release does not meet.
func meets(program string, has version.Number, shown string, requirements []platform.Requirement) finding.Outcome {
	r, unmet := list.Find(requirements, func(r platform.Requirement) bool { return !r.MetBy(has) })
	if !unmet {
		return finding.Pass.As("the host has %s, which is recent enough for the domain", shown)
	}
	needed, advice := r.Release()+" or later, "+r.Reason, "upgrade "+program
	if r.Otherwise != "" {
		advice += ", or " + r.Otherwise
	}
	return finding.Fail.As("the host has %s, and the domain needs %s", shown, needed).Advise("%s", advice)
}

func (c *checker) daemonVersions() finding.List {
	libvirt, qemu := c.stack.notAsked("the release"), c.stack.notAsked("the release")
	if d := c.stack.Daemon; d != nil {
		ofQEMU, _ := plan.Requirements(c.host, c.guest)
		libvirt = meets("libvirt", d.Libvirt, d.Libvirt.String(), plan.LibvirtRequirements(c.guest))
		qemu = meets("QEMU", d.QEMU, d.QEMU.String(), ofQEMU)
	}
	return append(finding.VersionLibvirt.Of("libvirt", libvirt), finding.VersionQEMU.Of("QEMU", qemu)...)
}

// ovmfRelease gives the year and month in the package's version, which is 2022.11-6 on Debian and 20230524 on Red Hat.
func (s Stack) ovmfRelease() (n version.Number, known bool) {
	date := regexp.MustCompile(`(20\d\d)\.?(\d\d)`).FindStringSubmatch(s.OVMF)
	if date == nil {
		return n, false
	}
	n.Major, _ = strconv.Atoi(date[1])
	n.Minor, _ = strconv.Atoi(date[2])
	return n, true
}

func (c *checker) firmwareVersion() finding.Outcome {
	if !c.guest.UEFI || c.platform.Traits().MachineSizesWindow { // such a machine does not boot by OVMF
		return finding.Outcome{}
	}
	date, known := c.stack.ovmfRelease()
	if !known {
		return finding.Skip.As("its release is known only from an installed package called ovmf or edk2-ovmf")
	}
	_, ofFirmware := plan.Requirements(c.host, c.guest)
	return meets("OVMF", date, c.stack.OVMF, ofFirmware)
}

// slowBoot foresees minutes spent mapping large BARs a page at a time. QEMU aligns
// them from 9.2, and VFIO maps an aligned gigabyte in one step from Linux 6.15.
func (c *checker) slowBoot() finding.Outcome {
	const large = 256 * hostscan.GiB
	window, _ := plan.BARSpace(c.devices, 0)
	bars := window / 2
	slow := func(release string) finding.Outcome {
		return finding.Warn.As("%s maps %s of BARs slowly, so each boot may take minutes", release, bars).
			Advise("upgrade, or wait; do not set x-no-mmap, which may cost peer-to-peer DMA")
	}
	switch {
	case !c.guest.BARsKnown(c.host):
		return notShown("the sizes of the BARs")
	case bars < large:
		return finding.Pass.As("the BARs are too small to slow it down")
	case c.kernelBefore(6, 15):
		return slow("Linux " + c.host.Kernel.Release)
	case c.qemuBefore(9, 2):
		return slow("QEMU " + c.stack.Daemon.QEMU.String())
	case !c.releasesKnown():
		return unknownRelease
	}
	return finding.Met
}

// clearing foresees a start that waits for one core to clear a large cell's hugepages.
func (c *checker) clearing(cell guest.Cell) finding.Outcome {
	const large = 512 * hostscan.GiB
	switch cores := c.clearingCores(cell); {
	case cell.PageSize == 0 || cell.Memory < large:
		return finding.Outcome{}
	case cores == 0:
		return notShown("the host's cores")
	case cores == 1 || c.guest.Backing.Threads == 1:
		return finding.Warn.As("one core clears its %s at each start, before the firmware runs", cell.Memory).
			Advise("wait; or add cores of its host node to <emulatorpin>, and as many threads to <allocation>")
	}
	return finding.Met
}

// clearingCores counts the cores of <emulatorpin> on a cell's nodes, where libvirt
// runs the threads that clear it. With none there, they run on the rest of that set.
func (c *checker) clearingCores(cell guest.Cell) int {
	near, all := 0, 0
	for _, node := range c.host.Nodes {
		allowed := node.Cores
		if c.guest.Housekeeping != nil {
			allowed = tenancy.CoresWith(node.Cores, c.guest.Housekeeping)
		}
		all += len(allowed)
		if slices.Contains(cell.Nodes, node.ID) {
			near += len(allowed)
		}
	}
	return cmp.Or(near, all)
}
