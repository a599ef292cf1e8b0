package layoutcheck

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (c *comparison) portOf(d hostscan.Device) guest.ControllerIndex {
	return c.guest.Device(d.Address).Plug.Controller
}

func (c *comparison) rootOf(d hostscan.Device) guest.Controller {
	return c.guest.RootAbove(c.portOf(d))
}

func isAccelerated(root guest.Controller) bool { return root.SMMU != nil && root.SMMU.Accelerated }

// smmuSettings checks what lies above a Grace GPU, which works in the guest's address spaces by ATS and PASID.
func (c *comparison) smmuSettings(gpu hostscan.Device) finding.Outcome {
	switch smmu, want := c.rootOf(gpu).SMMU, plan.PlatformOf(c.guest).SMMU(c.devices, false); {
	case smmu == nil || want == nil:
		return misplanned("its root bus in the guest has no SMMU of its own")
	case c.guest.Controller(c.portOf(gpu)).Model != guest.RootPort:
		return misplanned("it is not directly on a root port, and Linux enables no PASID below a port without ACS, " +
			"such as an xio3130 switch's")
	case c.guest.Emulated:
		return finding.Skip.As("the domain runs without KVM, where no SMMU can be accelerated")
	case !smmu.Accelerated:
		return misplanned("its SMMU is emulated, and lacks accel='on'")
	case !smmu.ATS || smmu.SubstreamBits == 0:
		return misplanned("its SMMU needs both ATS (ats='on') and PASID (ssidsize='20')")
	case *smmu != *want:
		return finding.Warn.As("its SMMU lacks the settings of the host's: ril='off' ssidsize='%d' oas='%d'",
			want.SubstreamBits, want.OutputBits).Fix(finding.Regenerate)
	}
	return finding.Met
}

func (c *comparison) smmuDevices() finding.List {
	check := finding.Check{ID: finding.SMMUDevices}
	for _, d := range c.devices {
		if isAccelerated(c.rootOf(d)) {
			check.Record(c.name.About(d.Address), c.smmuDevice(d))
		}
	}
	for _, plug := range c.guest.Strays {
		if isAccelerated(c.guest.RootAbove(plug.Controller)) {
			check.Record(finding.About("the emulated device on PCI controller %d", plug.Controller),
				misplanned("it lies below an accelerated SMMU, which QEMU refuses"))
		}
	}
	return check.Findings()
}

// smmuDevice checks a device below an accelerated SMMU, which stands for one of the host's.
func (c *comparison) smmuDevice(d hostscan.Device) finding.Outcome {
	first, _ := list.Find(c.devices, func(other hostscan.Device) bool {
		return other.SMMU != "" && c.rootOf(other).Index == c.rootOf(d).Index
	})
	switch {
	case !c.guest.Device(d.Address).IOMMUFD:
		return misplanned("it lies below an accelerated SMMU without iommufd='yes', which QEMU refuses")
	case d.SMMU == "":
		return finding.Skip.As("the scan does not show its SMMU on the host")
	case d.SMMU != first.SMMU:
		return misplanned("it shares an accelerated SMMU with %s, though the host has them on different SMMUs",
			c.name.Full(first.Address))
	}
	return finding.Met
}

// followsSMMUs reports whether a pair's class differs from the host's only by what the guest's SMMUs require:
// a root port for each Grace GPU, and a root bus for each host SMMU.
func (c *comparison) followsSMMUs(a, b hostscan.Device, onHost, inGuest hostscan.PathClass) bool {
	switch {
	case (topo.IsCoherentGPU(a) || topo.IsCoherentGPU(b)) && guest.SwitchesNone.Keeps(onHost, inGuest):
		return true
	case a.SMMU == "" || b.SMMU == "" || c.rootOf(a).SMMU == nil || c.rootOf(b).SMMU == nil:
		return false
	case a.SMMU == b.SMMU:
		return onHost == hostscan.NODE && inGuest == hostscan.PHB
	}
	return onHost == hostscan.PHB && inGuest == hostscan.NODE
}

// guestSMMUs checks that a running guest groups its devices by SMMU as its domain does.
func (c *comparison) guestSMMUs() finding.List {
	var sound []hostscan.Device
	return c.name.Each(finding.GuestSMMU, c.devices, func(d hostscan.Device) finding.Outcome {
		root, seen := c.rootOf(d), c.inGuest(d.Address)
		switch {
		case root.SMMU == nil:
			return finding.Outcome{}
		case seen == nil:
			return notInGuest
		case seen.SMMU == "":
			return finding.Fail.As("the domain gives it an SMMU, but it has none in the guest").
				Advise("boot the guest by ACPI, with a kernel built with CONFIG_ARM_SMMU_V3; see its dmesg")
		}
		for _, other := range sound {
			otherSMMU := c.inGuest(other.Address).SMMU
			if sameRoot := c.rootOf(other).Index == root.Index; sameRoot != (otherSMMU == seen.SMMU) {
				return misplanned("it is behind %s in the guest, and %s behind %s, "+
					"which is not how the domain groups them", seen.SMMU, c.name.Full(other.Address), otherSMMU)
			}
		}
		sound = append(sound, d)
		return finding.Met
	})
}
