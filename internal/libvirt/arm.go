package libvirt

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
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

// Before libvirt 11.8 had <acpi nodeset>, each initiator was a raw QEMU argument, in either of QEMU's syntaxes.
var (
	initiatorDevice = lazy.Regexp(`\bpci-dev"?\s*[=:]\s*"?([\w.-]+)`)
	initiatorCell   = lazy.Regexp(`\bnode"?\s*[=:]\s*(\d+)`)
)

func isRawInitiator(arg *node) bool {
	return strings.Contains(arg.Attr("value"), "acpi-generic-initiator")
}

// rawInitiators returns the cells that QEMU arguments give to each hostdev.
func (d document) rawInitiators() map[*node][]guest.CellID {
	byAlias := map[string]*node{}
	for i, hostdev := range d.All("devices", "hostdev") {
		byAlias["hostdev"+strconv.Itoa(i)], byAlias[hostdev.Find("alias").Attr("name")] = hostdev, hostdev
	}
	found := map[*node][]guest.CellID{}
	for _, arg := range list.Filter(d.qemuArgs(), isRawInitiator) {
		owner := initiatorDevice().FindStringSubmatch(arg.Attr("value"))
		cell := initiatorCell().FindStringSubmatch(arg.Attr("value"))
		if owner != nil && cell != nil {
			hostdev := byAlias[owner[1]]
			found[hostdev] = append(found[hostdev], guest.CellID(number(cell[1])))
		}
	}
	return found
}

// writeInitiators gives each passed device the plan's cells.
// Only a guest with SMMUs has any planned, so another keeps what its base had.
func (d document) writeInitiators(g *guest.Layout, log *remark.Log) {
	if len(g.SMMUs()) == 0 {
		return
	}
	for _, n := range d.devicesWhere(isPassed) {
		if ids := g.Device(sourceOf(n)).Initiators; len(ids) > 0 {
			ensure(n, "acpi").SetAttr("nodeset", idset.Format(ids))
		} else if n.Find("acpi").Attr("nodeset") != "" { // an <interface> has <acpi index>, which stays
			n.RemoveAll("acpi")
		}
	}
	args := d.qemuArgs()
	for i := 1; i < len(args); i++ {
		if isRawInitiator(args[i]) {
			args[i-1].Remove() // -object
			args[i].Remove()
			log.Notef("--base: its QEMU arguments for acpi-generic-initiator are replaced by <acpi nodeset>")
		}
	}
	removeIfEmpty(d.Find(qemu + "commandline"))
}
