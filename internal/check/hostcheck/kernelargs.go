package hostcheck

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c checker) kernelRelease() (release version.Number, known bool) {
	if c.host.Kernel == nil {
		return release, false
	}
	return version.Leading(c.host.Kernel.Release)
}

// kernelBefore reports whether the kernel is known to be older than a release.
func (c checker) kernelBefore(major, minor int) bool {
	release, known := c.kernelRelease()
	return known && !release.AtLeast(major, minor)
}

func (c checker) kernelArgs() finding.List {
	check := finding.Check{ID: finding.KernelArgs, Expected: "no argument that turns off ATS, overrides ACS or is ignored"}
	if c.host.Kernel == nil || c.host.Kernel.Args == nil {
		check.Skip(theHost, c.why(hostscan.FactKernel, "the kernel command line"))
		return check.Findings()
	}
	for _, arg := range c.host.Kernel.Args {
		key, value, _ := strings.Cut(arg, "=")
		remove := "remove it from the kernel command line, and reboot"
		switch options := strings.Split(value, ","); {
		case key == "pci" && slices.Contains(options, "noats") && slices.ContainsFunc(c.devices, topo.IsCoherentGPU):
			check.Fail(arg, "", "it turns ATS off, which a Grace GPU needs to share memory with the CPU", finding.Advise(remove))
		case key == "pci" && slices.Contains(options, "noats") && len(topo.NICs(c.devices)) > 0:
			check.Fail(arg, "", "it turns ATS off, so traffic between GPU and NIC goes through the CPU", finding.Advise(remove))
		case key == "pcie_acs_override":
			check.Warn(arg, "",
				"it splits IOMMU groups that the hardware does not isolate, so a guest may reach other devices", finding.Advise(remove))
		case key == "pci" && strings.Contains(value, "disable_acs_redir"):
			check.Warn(arg, "", "it clears ACS redirects, which merges IOMMU groups", finding.Advise(remove))
		case key == "pci" && strings.Contains(value, "config_acs=") && c.kernelBefore(6, 11):
			check.Warn(arg, "", "Linux before 6.11 ignores config_acs, unless its distribution added it",
				finding.ByPrepare.Besides("if host.acs fails, upgrade the kernel"))
		}
	}
	c.hugepageArgs(&check)
	if len(check.Findings()) == 0 {
		check.Pass(theHost, "no kernel argument turns off ATS, overrides ACS or is ignored")
	}
	return check.Findings()
}

// hugepageArgs follows mm/hugetlb.c: a count belongs to the page size before it, and each size takes one count.
func (c checker) hugepageArgs(check *finding.Check) {
	size, counted := c.defaultPageArg(), map[hostscan.Size]bool{}
	for _, arg := range c.host.Kernel.Args {
		key, value, _ := strings.Cut(arg, "=")
		if key == "hugepagesz" || key == "default_hugepagesz" {
			size, _ = hostscan.ParseSize(value) // sizes that cannot be read count as one
		}
		if key != "hugepages" {
			continue
		}
		switch {
		case counted[size]:
			check.Warn(arg, "", "Linux takes one count for each page size, and this is a second",
				finding.Advise("give each size once, with all its nodes in one list, as in hugepagesz=1G hugepages=0:200,1:200; reboot"))
		case strings.Contains(value, ":") && c.kernelBefore(5, 16):
			check.Warn(arg, "",
				"Linux before 5.16 takes the first node's number for the count, unless its distribution added lists of nodes",
				finding.Advise("if hugepages.free fails, give one total, which Linux spreads evenly over the nodes; reboot"))
		}
		counted[size] = true
	}
}

// defaultPageArg is the page size of a count that precedes every size.
func (c checker) defaultPageArg() hostscan.Size {
	for _, arg := range c.host.Kernel.Args {
		if value, found := strings.CutPrefix(arg, "default_hugepagesz="); found {
			size, _ := hostscan.ParseSize(value)
			return size
		}
	}
	return plan.PlatformOf(c.guest).Limits().DefaultHugepage
}
