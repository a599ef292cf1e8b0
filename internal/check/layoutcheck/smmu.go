package layoutcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c comparison) rootOf(d hostscan.Device) guest.Controller {
	return c.guest.RootAbove(c.guest.Device(d.Address).Plug.Controller)
}

func (c comparison) onRootPort(d hostscan.Device) bool {
	return c.guest.Controller(c.guest.Device(d.Address).Plug.Controller).Model == guest.RootPort
}

func isAccelerated(root guest.Controller) bool { return root.SMMU != nil && root.SMMU.Accelerated }

// smmuSettings checks what lies above each Grace GPU, which works in the guest's address spaces by ATS and PASID.
func (c comparison) smmuSettings() finding.List {
	const expected = "directly on a root port, below an accelerated SMMU with ATS and PASID"
	check := finding.Check{ID: finding.SMMUSettings, Noun: "GPU", Expected: expected}
	name, want := topo.NamesOf(c.host), plan.PlatformOf(c.guest).SMMU(c.passed(), false)
	for _, gpu := range topo.Filter(c.passed(), topo.IsCoherentGPU) {
		switch subject, smmu := name.Full(gpu.Address), c.rootOf(gpu).SMMU; {
		case smmu == nil || want == nil:
			check.Fail(subject, "", "its root bus in the guest has no SMMU of its own", finding.Regenerate)
		case !c.onRootPort(gpu):
			const observed = "it is not directly on a root port, and Linux enables no PASID below a port without ACS, " +
				"such as an xio3130 switch's"
			check.Fail(subject, "", observed, finding.Regenerate)
		case c.guest.Emulated:
			check.Skip(subject, "the domain runs without KVM, where no SMMU can be accelerated")
		case !smmu.Accelerated:
			check.Fail(subject, "", "its SMMU is emulated, and lacks accel='on'", finding.Regenerate)
		case !smmu.ATS || smmu.SubstreamBits == 0:
			var unset []string
			if !smmu.ATS {
				unset = append(unset, "ATS (ats='on')")
			}
			if smmu.SubstreamBits == 0 {
				unset = append(unset, "PASID (ssidsize='20')")
			}
			check.Fail(subject, "", "the domain does not give its SMMU "+strings.Join(unset, " or "), finding.Regenerate)
		case *smmu != *want:
			settings := fmt.Sprintf("ril='off' ssidsize='%d' oas='%d'", want.SubstreamBits, want.OutputBits)
			observed := "the domain does not give its SMMU the settings of the host's: " + settings
			check.Warn(subject, settings, observed, finding.Regenerate)
		default:
			check.Pass(subject, "it lies on a root port, below an accelerated SMMU with ATS and PASID")
		}
	}
	return check.Findings()
}

// smmuDevices checks the passed devices below each accelerated SMMU, which stands for one of the host's.
func (c comparison) smmuDevices() finding.List {
	check := finding.Check{ID: finding.SMMUDevices, Noun: "device", Expected: "on iommufd, and on the same host SMMU as the others below its guest SMMU"}
	name, first := topo.NamesOf(c.host), map[guest.ControllerIndex]hostscan.Device{}
	for _, d := range c.passed() {
		root := c.rootOf(d)
		if !isAccelerated(root) {
			continue
		}
		if first[root.Index].SMMU == "" {
			first[root.Index] = d
		}
		switch subject, other := name.Full(d.Address), first[root.Index]; {
		case !c.guest.Device(d.Address).IOMMUFD:
			check.Fail(subject, "", "it lies below an accelerated SMMU without iommufd='yes', which QEMU refuses", finding.Regenerate)
		case d.SMMU == "":
			check.Skip(subject, "the scan does not show its SMMU on the host")
		case d.SMMU != other.SMMU:
			check.Fail(subject, "", "it shares an accelerated SMMU with "+name.Full(other.Address)+", though the host has them on different SMMUs", finding.Regenerate)
		default:
			check.Pass(subject, "it is on iommufd, below an SMMU that stands for its own on the host")
		}
	}
	for _, plug := range c.guest.Strays {
		if isAccelerated(c.guest.RootAbove(plug.Controller)) {
			check.Fail(fmt.Sprint("the emulated device on PCI controller ", plug.Controller), "only passed devices below an accelerated SMMU",
				"it lies below an accelerated SMMU, which QEMU refuses", finding.Regenerate)
		}
	}
	return check.Findings()
}

// followsSMMUs reports whether a pair's class differs from the host's only by what the guest's SMMUs require:
// a root port for each Grace GPU, and a root bus for each host SMMU.
func (c comparison) followsSMMUs(a, b hostscan.Device, inGuest hostscan.PathClass) bool {
	onHost := c.hostClass(a.Address, b.Address)
	if (topo.IsCoherentGPU(a) || topo.IsCoherentGPU(b)) && guest.SwitchesNone.Keeps(onHost, inGuest) {
		return true
	}
	if a.SMMU == "" || b.SMMU == "" || c.rootOf(a).SMMU == nil || c.rootOf(b).SMMU == nil {
		return false
	}
	if a.SMMU == b.SMMU {
		return onHost == hostscan.NODE && inGuest == hostscan.PHB
	}
	return onHost == hostscan.PHB && inGuest == hostscan.NODE
}

// guestSMMUs checks that a running guest groups its devices by SMMU as its domain does.
func (c comparison) guestSMMUs() finding.List {
	check := finding.Check{ID: finding.GuestSMMU, Noun: "device", Expected: "behind the SMMU of its root bus, and of no other"}
	name := topo.NamesOf(c.host)
	var earlier []hostscan.Device
	for _, d := range c.passed() {
		subject, root, guest := name.Full(d.Address), c.rootOf(d), c.inGuest(d.Address)
		switch {
		case root.SMMU == nil:
			continue
		case guest == nil:
			check.Skip(subject, "it is missing from the guest, so its SMMU cannot be checked")
			continue
		case guest.SMMU == "":
			check.Fail(subject, "", "the domain gives it an SMMU, but it has none in the guest",
				finding.Advise("boot the guest by ACPI, with a kernel built with CONFIG_ARM_SMMU_V3; its dmesg may say why the SMMU was not taken"))
			continue
		}
		i := slices.IndexFunc(earlier, func(other hostscan.Device) bool {
			return (c.rootOf(other).Index == root.Index) != (c.inGuest(other.Address).SMMU == guest.SMMU)
		})
		if i >= 0 {
			check.Fail(subject, "", fmt.Sprintf("it is behind %s in the guest, and %s behind %s, which is not how the domain groups them",
				guest.SMMU, name.Full(earlier[i].Address), c.inGuest(earlier[i].Address).SMMU), finding.Regenerate)
			continue
		}
		earlier = append(earlier, d)
		check.Pass(subject, "it is behind the SMMU that the domain gives its root bus")
	}
	return check.Findings()
}
