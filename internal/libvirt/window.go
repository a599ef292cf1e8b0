package libvirt

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// windowKey is OVMF's setting for the size of the 64-bit window, in MiB. It takes
// a raw QEMU argument, because libvirt refuses fw_cfg names under opt/ovmf.
const windowKey = "opt/ovmf/X-PciMmio64Mb"

func (d document) windowArg() *node {
	arg, _ := list.Find(d.qemuArgs(), func(arg *node) bool { return strings.Contains(arg.Attr("value"), windowKey) })
	return arg
}

// bus0 is the controller whose <pcihole64> sizes the window of a machine that does so itself.
func (d document) bus0() *node {
	return withAttr(d.devicesWhere(isPCIController), "model", string(guest.Root))
}

func (d document) readWindow(g *guest.Layout) {
	if p := plan.PlatformOf(g); p.Traits().MachineSizesWindow {
		g.Window = cmp.Or(sizeIn(d.bus0().Find("pcihole64")), p.Limits().DefaultWindow)
		return
	}
	_, text, _ := strings.Cut(d.windowArg().Attr("value"), "string=")
	text, _, _ = strings.Cut(text, ",")
	g.Window = hostscan.Size(number(text)) * hostscan.MiB
	if g.Window == 0 && strings.Trim(text, "0") != "" {
		g.BadWindow = text
	}
}

func (d document) writeWindow(g *guest.Layout) {
	switch p := plan.PlatformOf(g); {
	case !p.Traits().MachineSizesWindow:
		d.askFirmwareForWindow(g.Window)
	case g.Window == p.Limits().DefaultWindow: // which an older libvirt cannot state
		d.bus0().RemoveAll("pcihole64")
	case g.Window != sizeIn(d.bus0().Find("pcihole64")):
		replace(d.bus0(), xmltree.Newf(`<pcihole64 unit="KiB">%d</pcihole64>`, uint64(g.Window/hostscan.KiB)))
	}
}

func (d document) askFirmwareForWindow(size hostscan.Size) {
	arg := d.windowArg()
	if arg == nil {
		commandline := ensure(d.node, qemu+"commandline")
		commandline.Append(xmltree.Newf(`<arg value="-fw_cfg"/>`))
		arg = commandline.Append(xmltree.Newf("<arg/>"))
	}
	arg.SetAttr("value", fmt.Sprintf("name=%s,string=%d", windowKey, size/hostscan.MiB))
}
