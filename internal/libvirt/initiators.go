package libvirt

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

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
	d.dropRawInitiators(log)
}

// dropRawInitiators removes the base's QEMU arguments for initiators, which would double those of <acpi nodeset>.
func (d document) dropRawInitiators(log *remark.Log) {
	args := d.qemuArgs()
	if !slices.ContainsFunc(args, isRawInitiator) {
		return
	}
	for i := 1; i < len(args); i++ {
		if isRawInitiator(args[i]) {
			args[i-1].Remove() // -object
			args[i].Remove()
		}
	}
	removeIfEmpty(d.Find(qemu + "commandline"))
	log.Notef("--base: its QEMU arguments for acpi-generic-initiator are replaced " +
		"by <acpi nodeset> in each GPU's <hostdev>")
}
