package libvirt

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// isBusSMMU reports whether a device is the guest IOMMU of one root bus, and not of the whole machine.
func isBusSMMU(device *node) bool {
	return device.Name == "iommu" && device.Find("driver").Attr("pciBus") != ""
}

func isMachineIOMMU(device *node) bool { return device.Name == "iommu" && !isBusSMMU(device) }

func (d document) readSMMUs(g *guest.Layout) {
	for _, n := range d.devicesWhere(isBusSMMU) {
		driver := n.Find("driver")
		bus := guest.ControllerIndex(number(driver.Attr("pciBus")))
		i := slices.IndexFunc(g.Controllers, func(c guest.Controller) bool { return c.Index == bus })
		if i < 0 {
			continue
		}
		isOn := func(attr string) bool { return driver.Attr(attr) == "on" }
		g.Controllers[i].SMMU = &guest.SMMU{
			Accelerated: isOn("accel"), ATS: isOn("ats"), RangeInvalidation: isOn("ril"),
			SubstreamBits: number(driver.Attr("ssidsize")), OutputBits: number(driver.Attr("oas")),
		}
	}
}

var onOff = map[bool]string{true: "on", false: "off"}

// writeSMMUs replaces the base's, which name controllers that are gone. Their choice of command queues stays.
func (d document) writeSMMUs(g *guest.Layout) {
	var queues string
	isReplaced := func(n *node) bool { return isBusSMMU(n) || isMachineIOMMU(n) && len(g.SMMUs()) > 0 }
	for _, old := range d.devicesWhere(isReplaced) {
		queues = cmp.Or(queues, old.Find("driver").Attr("cmdqv"))
		old.Remove()
	}
	for _, c := range g.Controllers {
		if c.SMMU == nil {
			continue
		}
		iommu := add(d.devices(), xmltree.Newf(`<iommu model="smmuv3"><driver pciBus="%d"/></iommu>`, c.Index))
		if c.SMMU.Accelerated {
			driver := iommu.Find("driver")
			driver.SetAttr("accel", "on")
			driver.SetAttr("ats", onOff[c.SMMU.ATS])
			driver.SetAttr("ril", onOff[c.SMMU.RangeInvalidation])
			driver.SetAttr("ssidsize", strconv.Itoa(c.SMMU.SubstreamBits))
			driver.SetAttr("oas", strconv.Itoa(c.SMMU.OutputBits))
			driver.SetAttr("cmdqv", queues)
		}
	}
}
