package layoutcheck

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// If a guest's own IOMMU translates a passed device's DMA, QEMU must repeat each of the guest's
// mappings in VFIO. That is slow, and VFIO holds 65,535 of them: 256 MiB in small pages.

const (
	guestIOMMU      = "the guest's IOMMU"
	translationCost = "DMA is slow, and fails beyond the 65,535 mappings that VFIO allows"
)

func guestIOMMUCheck() finding.Check {
	return finding.Check{ID: finding.GuestIOMMU, Expected: "no translation of the passed devices' DMA"}
}

// GuestIOMMU says, before a guest has booted, whether its IOMMU relies on a kernel argument.
func GuestIOMMU(g *guest.Layout) finding.List {
	check := guestIOMMUCheck()
	switch {
	case g.TranslatesDMA():
		observed := "it can translate DMA; unless the guest boots with " + passthroughArg(g) + ", " + translationCost
		check.Warn(guestIOMMU, "", observed, finding.Advise(passthroughRemedy(g)))
	case g.IOMMU:
		check.Pass(guestIOMMU, "it only remaps interrupts")
	}
	return check.Findings()
}

// translation is GuestIOMMU for a guest whose kernel can be seen.
func (c comparison) translation() finding.List {
	if !c.guest.TranslatesDMA() {
		return GuestIOMMU(c.guest)
	}
	check := guestIOMMUCheck()
	_, groupsUnknown := c.seen.Lacks(hostscan.FactIOMMUGroups)
	inGroup := func(d hostscan.Device) bool { return d.IOMMUGroup != nil }
	switch {
	case !groupsUnknown && !slices.ContainsFunc(c.seen.Devices, inGroup):
		check.Pass(guestIOMMU, "the guest's kernel does not use it for DMA")
	case c.seen.Kernel == nil:
		check.Skip(guestIOMMU, "the guest's kernel command line could not be read")
	case asksForPassthrough(c.seen.Kernel.Args):
		check.Pass(guestIOMMU, "the guest's kernel command line lets DMA pass it untranslated")
	case groupsUnknown:
		check.Skip(guestIOMMU, "the guest does not show whether its kernel uses it for DMA")
	default:
		observed := "the guest has booted without " + passthroughArg(c.guest) + ", so " + translationCost
		check.Fail(guestIOMMU, "", observed, finding.Advise(passthroughRemedy(c.guest)))
	}
	return check.Findings()
}

// asksForPassthrough follows Linux, for which the last of these arguments counts.
func asksForPassthrough(args []string) bool {
	passthrough := false
	for _, arg := range args {
		name, values, _ := strings.Cut(arg, "=")
		for value := range strings.SplitSeq(values, ",") {
			switch {
			case name == "iommu" && (value == "pt" || value == "nopt"):
				passthrough = value == "pt"
			case name == "iommu.passthrough":
				passthrough = slices.Contains([]string{"1", "y", "on"}, strings.ToLower(value))
			}
		}
	}
	return passthrough
}

func isArm(g *guest.Layout) bool { return plan.PlatformOf(g).Traits().GIC > 0 }

func passthroughArg(g *guest.Layout) string {
	if isArm(g) {
		return "iommu.passthrough=1"
	}
	return "iommu=pt"
}

func passthroughRemedy(g *guest.Layout) string {
	remedy := "add " + passthroughArg(g) + " to the kernel command line in the guest's boot loader, and reboot it"
	if isArm(g) {
		return remedy
	}
	return remedy + "; or, with libvirt 10.7 and QEMU 7.1, set dma_translation='off' on the <driver> of an Intel <iommu>"
}
