package libvirt

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
)

// A guest.Record is stored as a <plan> element in the domain's <metadata>.
const (
	recordNamespace = "https://github.com/vmtopo/vmtopo"
	ours            = "{" + recordNamespace + "}"
	recordVersion   = 1
)

var errUpgrade = errors.New("upgrade vmtopo")

// writeRecord replaces any earlier record. Other programs' metadata stays as it is.
func (d document) writeRecord(g *guest.Layout) {
	element := xmltree.Newf(`<plan xmlns="%s" version="%d" switches="%s" fingerprint="%s"/>`,
		recordNamespace, recordVersion, g.Record.Switches, g.Record.Fingerprint)
	replace(ensure(d.node, "metadata"), element)
	intent := element.Append(xmltree.Newf("<intent/>"))
	for flag, text := range settings.Record(g.Record.Intent) {
		intent.SetAttr(flag, text)
	}
	for _, cell := range g.Cells {
		entry := element.Append(xmltree.Newf(`<cell id="%d"/>`, cell.ID))
		if len(cell.Nodes) == 1 {
			entry.SetAttr("node", idset.Format(cell.Nodes))
		}
	}
	for _, p := range g.Record.Devices {
		const promise = `<device host="%s" guest="%s" kind="%s" id="%s"/>`
		device := element.Append(xmltree.Newf(promise, p.Host, p.Guest, p.Kind, p.ID))
		if p.NIC != nil {
			device.SetAttr("nic", p.NIC.String())
		}
		if p.Forced {
			device.SetAttr("forced", "true")
		}
	}
}

// record returns nil for a domain that vmtopo did not write.
func (d document) record() (*guest.Record, error) {
	element := d.Find("metadata", ours+"plan")
	if element == nil {
		return nil, nil
	}
	version := number(element.Attr("version"))
	if version > recordVersion {
		return nil, fmt.Errorf("the domain's plan has format version %d, and this vmtopo reads version %d; %w",
			version, recordVersion, errUpgrade)
	}
	r := &guest.Record{Switches: guest.SwitchMode(element.Attr("switches")), Fingerprint: element.Attr("fingerprint")}
	var damage error
	var log remark.Log
	r.Intent, damage = settings.Restore(element.Find(ours + "intent").Attr)
	plan.CheckIntent(&r.Intent, &log)
	damage = cmp.Or(damage, log.Err())
	modes := []guest.SwitchMode{guest.SwitchesAuto, guest.SwitchesMirror, guest.SwitchesNone}
	if version < 1 || !slices.Contains(modes, r.Switches) {
		damage = errors.New("it lacks its version or its switch mode")
	}
	for _, device := range element.All(ours + "device") {
		read := func(attr string, into encoding.TextUnmarshaler) {
			damage = cmp.Or(damage, into.UnmarshalText([]byte(device.Attr(attr))))
		}
		p := guest.Promise{Kind: hostscan.Kind(device.Attr("kind")), Forced: device.Attr("forced") == "true"}
		read("host", &p.Host)
		read("guest", &p.Guest)
		read("id", &p.ID)
		if device.Attr("nic") != "" {
			p.NIC = &hostscan.Address{}
			read("nic", p.NIC)
		}
		r.Devices = append(r.Devices, p)
	}
	if damage != nil {
		return nil, fmt.Errorf("the plan in the domain's metadata is damaged: %w; "+
			"'vmtopo generate --base DOMAIN --device base' writes it anew", damage)
	}
	return r, nil
}
