package hostcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Modules is what the running kernel was built with. Vendors add drivers to
// old releases and leave them out of new ones, so it outranks the release's number.
type Modules struct {
	// Index holds the lines of the ModuleIndexes, or at least those that mention VFIO or iommufd.
	Index string
}

// ModuleIndexes are the files in /lib/modules/RELEASE that make up [Modules].
var ModuleIndexes = []string{"modules.alias", "modules.builtin", "modules.dep", "modules.symbols"}

// find looks for the lines that begin with a module's file.
// One of modules.dep goes on after the file's name, and one of modules.builtin does not.
func (m *Modules) find(module string) (found, builtIn bool) {
	for line := range strings.SplitSeq(m.Index, "\n") {
		path, _, _ := strings.Cut(line, " ")
		found = found || strings.Contains(path, "/"+module+".ko")
		builtIn = builtIn || path == line && strings.HasSuffix(path, "/"+module+".ko")
	}
	return found, builtIn
}

// graceLists reports whether the Grace GPUs' driver lists an id. A driver that is built in has no aliases to tell by.
func (m *Modules) graceLists(id hostscan.ID) (listed, known bool) {
	if m == nil {
		return false, false
	}
	alias := fmt.Sprintf("alias vfio_pci:v%08Xd%08Xsv*sd*bc*sc*i* %s\n", id.Vendor, id.Device, graceVFIO)
	listed = strings.Contains(m.Index, alias)
	_, builtIn := m.find("nvgrace-gpu-vfio-pci")
	return listed, listed || !builtIn
}

// mapsBARs reports whether VFIO is seen to hand BARs to iommufd, as it does from Linux 6.19.
func (m *Modules) mapsBARs() bool {
	return m != nil && strings.Contains(m.Index, "symbol:vfio_pci_dma_buf_iommufd_map ")
}

// graceSince gives the release of Linux from which the Grace GPUs' driver lists a device id.
func graceSince(device uint16) (major, minor int) {
	return 6, map[uint16]int{0x2342: 9, 0x2345: 9, 0x2348: 13, 0x2941: 14, 0x31c2: 18}[device]
}

// NeedsModules reports whether [KernelSupport] has anything to look for in the kernel's modules.
func NeedsModules(h *hostscan.Host, g *guest.Layout) bool {
	return g.UsesIOMMUFD() || slices.ContainsFunc(g.HostDevices(h), topo.IsCoherentGPU)
}

// KernelSupport checks that the kernel has the drivers that the guest needs beyond vfio-pci. modules is nil if unknown.
func KernelSupport(h *hostscan.Host, g *guest.Layout, modules *Modules) finding.List {
	c := newChecker(h, g, Stack{Modules: modules})
	drivers := c.name.Each(finding.KernelVFIO, c.graceGPUs, c.graceDriver)
	return append(drivers, finding.KernelIOMMUFD.Of("iommufd", c.iommufd())...)
}

var unreadModules = finding.Skip.As("only /lib/modules on the host itself shows it, and not for a built-in driver")

// graceDriver looks for a GPU's id in its driver. Through driver_override that driver takes
// any device, and one from before the GB200 would lay out that GPU's memory as a GH200's.
func (c *checker) graceDriver(d hostscan.Device) finding.Outcome {
	major, minor := graceSince(d.ID.Device)
	remedy := finding.Advise(fmt.Sprintf("boot Linux %d.%d or later, built with CONFIG_NVGRACE_GPU_VFIO_PCI, "+
		"or a vendor's kernel that lists %s", major, minor, d.ID))
	driver := fmt.Sprintf("%s that lists %s", graceVFIO, d.ID)
	switch listed, known := c.stack.Modules.graceLists(d.ID); {
	case listed:
		return finding.Met
	case known && d.Driver == graceVFIO:
		return finding.Warn.As("the running kernel has no %s, though the GPU has been bound to one", driver).Fix(remedy)
	case known:
		return finding.Fail.As("the running kernel has no %s", driver).Fix(remedy)
	case c.kernelBefore(major, minor):
		return finding.Warn.As("Linux %s has no %s, unless its vendor added that", c.host.Kernel.Release, driver).
			Fix(remedy)
	}
	return unreadModules
}

func (c *checker) iommufd() finding.Outcome {
	if !c.guest.UsesIOMMUFD() {
		return finding.Outcome{}
	}
	remedy := finding.Advise("boot a kernel built with CONFIG_IOMMUFD and CONFIG_VFIO_DEVICE_CDEV; " +
		"an accelerated SMMU also needs Linux 6.13 and CONFIG_ARM_SMMU_V3_IOMMUFD")
	if c.stack.Modules != nil {
		if found, _ := c.stack.Modules.find("iommufd"); !found {
			return finding.Fail.As("the domain uses it, and the running kernel was built without it").Fix(remedy)
		}
	}
	switch {
	case c.guest.HasAcceleratedSMMU() && c.kernelBefore(6, 13):
		return finding.Warn.As("Linux %s cannot accelerate a guest's SMMU through it, unless its vendor added that",
			c.host.Kernel.Release).Fix(remedy)
	case c.stack.Modules == nil:
		return unreadModules
	}
	return finding.Met
}

// backend covers iommufd, which long left BARs out of the IOMMU's tables. QEMU only warns of that.
func (c *checker) backend() finding.Outcome {
	if !c.guest.UsesIOMMUFD() || len(c.gpus) == 0 || len(c.gpus)+len(c.nics) < 2 {
		return finding.Outcome{}
	}
	status := finding.Fail
	if len(c.nics) == 0 && allCoherent(c.gpus) {
		status = finding.Warn // they reach each other over NVLink
	}
	tooOld := func(release, upgrade string) finding.Outcome {
		o := status.As("%s does not map BARs through it, so DMA from one device to another fails", release)
		if c.guest.HasAcceleratedSMMU() || len(c.graceGPUs) > 0 {
			return o.Advise("%s or later, since this guest cannot do without iommufd", upgrade)
		}
		return o.Advise("remove <iommufd> and each iommufd='yes' from the domain, or upgrade")
	}
	switch {
	case c.kernelBefore(6, 19) && !c.stack.Modules.mapsBARs():
		return tooOld("Linux "+c.host.Kernel.Release, "boot Linux 6.19")
	case c.qemuBefore(11, 1):
		return tooOld("QEMU "+c.stack.Daemon.QEMU.String(), "install QEMU 11.1")
	case !c.releasesKnown():
		return unknownRelease
	}
	return finding.Met
}
