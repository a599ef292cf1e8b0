package hostcheck

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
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

var (
	iommufdModule = regexp.MustCompile(`(?m)^\S*/iommufd\.ko`)
	// A line of modules.dep goes on after the file's name, and one of modules.builtin does not.
	graceBuiltIn = regexp.MustCompile(`(?m)^\S*/nvgrace-gpu-vfio-pci\.ko$`)
)

// graceLists reports whether the Grace GPUs' driver lists an id. A driver that is built in has no aliases to tell by.
func (m *Modules) graceLists(id hostscan.ID) (listed, known bool) {
	if m == nil {
		return false, false
	}
	listed = strings.Contains(m.Index, fmt.Sprintf("alias vfio_pci:v%08Xd%08Xsv*sd*bc*sc*i* %s\n", id.Vendor, id.Device, graceVFIO))
	return listed, listed || !graceBuiltIn.MatchString(m.Index)
}

// mapsBARs reports whether VFIO is seen to hand BARs to iommufd, as it does from Linux 6.19.
func (m *Modules) mapsBARs() bool {
	return m != nil && strings.Contains(m.Index, "symbol:vfio_pci_dma_buf_iommufd_map ")
}

// graceSince gives the release of Linux from which the Grace GPUs' driver lists each device id.
var graceSince = map[uint16]version.Number{
	0x2342: {Major: 6, Minor: 9},
	0x2345: {Major: 6, Minor: 9},
	0x2348: {Major: 6, Minor: 13},
	0x2941: {Major: 6, Minor: 14},
	0x31c2: {Major: 6, Minor: 18},
}

// NeedsModules reports whether [KernelSupport] has anything to look for in the kernel's modules.
func NeedsModules(h *hostscan.Host, g *guest.Layout) bool {
	return g.UsesIOMMUFD() || slices.ContainsFunc(g.HostDevices(h), topo.IsCoherentGPU)
}

// KernelSupport checks that the kernel has the drivers that the guest needs beyond vfio-pci. modules is nil if unknown.
func KernelSupport(h *hostscan.Host, g *guest.Layout, modules *Modules) finding.List {
	c := newChecker(h, g, Stack{Modules: modules})
	return slices.Concat(c.graceDriver(), c.iommufd())
}

const unreadModules = "the kernel's modules are known only from /lib/modules on the host itself"

// graceDriver looks for each GPU's id in its driver. Through driver_override that driver takes
// any device, and one from before the GB200 would lay out that GPU's memory as a GH200's.
func (c checker) graceDriver() finding.List {
	check := finding.Check{ID: finding.KernelVFIO, Noun: "GPU", Expected: "a kernel whose " + graceVFIO + " lists its id"}
	for _, d := range topo.Filter(c.devices, topo.IsCoherentGPU) {
		subject, since := c.name.Full(d.Address), graceSince[d.ID.Device]
		remedy := fmt.Sprintf("boot Linux %d.%d or later, built with CONFIG_NVGRACE_GPU_VFIO_PCI, or a vendor's kernel that lists %s", since.Major, since.Minor, d.ID)
		lacks := fmt.Sprintf("the running kernel has no %s that lists %s", graceVFIO, d.ID)
		switch listed, known := c.stack.Modules.graceLists(d.ID); {
		case listed:
			check.Pass(subject, "it is listed by the kernel's "+graceVFIO)
		case known && d.Driver == graceVFIO:
			check.Warn(subject, "", lacks+", though the GPU has been bound to one", finding.Advise(remedy))
		case known:
			check.Fail(subject, "", lacks, finding.Advise(remedy))
		case c.kernelBefore(since.Major, since.Minor):
			check.Warn(subject, "", fmt.Sprintf("Linux %s has no %s that lists %s, unless its vendor added that", c.host.Kernel.Release, graceVFIO, d.ID), finding.Advise(remedy))
		case c.stack.Modules != nil:
			check.Skip(subject, graceVFIO+" is built into the kernel, which does not show the ids that it lists")
		default:
			check.Skip(subject, unreadModules)
		}
	}
	return check.Findings()
}

// needsIOMMUFD reports whether the guest cannot go back to VFIO's containers.
func (c checker) needsIOMMUFD() bool {
	return c.guest.HasAcceleratedSMMU() || slices.ContainsFunc(c.devices, topo.IsCoherentGPU)
}

func (c checker) iommufd() finding.List {
	if !c.guest.UsesIOMMUFD() {
		return nil
	}
	const subject = "iommufd"
	check := finding.Check{ID: finding.KernelIOMMUFD, Expected: "a kernel that has iommufd"}
	remedy := "boot a kernel built with CONFIG_IOMMUFD and CONFIG_VFIO_DEVICE_CDEV"
	if c.guest.HasAcceleratedSMMU() {
		remedy = "boot Linux 6.13 or later, built with CONFIG_IOMMUFD, CONFIG_VFIO_DEVICE_CDEV and CONFIG_ARM_SMMU_V3_IOMMUFD"
	}
	switch modules := c.stack.Modules; {
	case modules != nil && !iommufdModule.MatchString(modules.Index):
		check.Fail(subject, "", "the domain uses it, and the running kernel was built without it", finding.Advise(remedy))
	case c.guest.HasAcceleratedSMMU() && c.kernelBefore(6, 13):
		check.Warn(subject, "a kernel whose iommufd can accelerate an SMMU",
			"Linux "+c.host.Kernel.Release+" cannot accelerate a guest's SMMU through it, unless its vendor added that", finding.Advise(remedy))
	case modules == nil:
		check.Skip(subject, unreadModules)
	default:
		check.Pass(subject, "the running kernel has it")
	}
	return check.Findings()
}

// backend covers iommufd, which long left BARs out of the IOMMU's tables. QEMU only warns of that.
func (c checker) backend() finding.List {
	gpus, nics := topo.GPUs(c.devices), topo.NICs(c.devices)
	if !c.guest.UsesIOMMUFD() || len(gpus) == 0 || len(gpus)+len(nics) < 2 {
		return nil
	}
	const subject, effect = "iommufd", " does not map BARs through it, so DMA from one device to another fails"
	var remedy string
	if !c.needsIOMMUFD() {
		remedy = "remove <iommufd> and each iommufd='yes' from the domain, or upgrade"
	}
	status := finding.Fail
	if len(nics) == 0 && allCoherent(gpus) {
		status = finding.Warn // they reach each other over NVLink
	}
	check := finding.Check{ID: finding.IOMMUBackend, Expected: "Linux 6.19 and QEMU 11.1, which map BARs for peer-to-peer DMA"}
	_, kernelKnown := c.kernelRelease()
	switch daemon := c.stack.Daemon; {
	case c.kernelBefore(6, 19) && !c.stack.Modules.mapsBARs():
		check.Add(status, subject, "", "Linux "+c.host.Kernel.Release+effect,
			finding.Advise(cmp.Or(remedy, "boot Linux 6.19 or later, since this guest cannot do without iommufd")))
	case daemon != nil && !daemon.QEMU.AtLeast(11, 1):
		check.Add(status, subject, "", "QEMU "+daemon.QEMU.String()+effect,
			finding.Advise(cmp.Or(remedy, "install QEMU 11.1 or later, since this guest cannot do without iommufd")))
	case !kernelKnown || daemon == nil:
		check.Skip(subject, "the kernel's or QEMU's release is not known, and old ones do not map BARs through it")
	default:
		check.Pass(subject, "Linux and QEMU are recent enough to map BARs through it")
	}
	return check.Findings()
}
