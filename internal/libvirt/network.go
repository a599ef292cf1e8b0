package libvirt

import (
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// addNetwork connects the guest to the spec's network, and gives that interface the spec's MAC address.
func (d document) addNetwork(spec guest.Spec, log *remark.Log) {
	var candidates []*node
	switch {
	case spec.Bridge != "":
		candidates = d.connect("bridge", spec.Bridge)
	case spec.Network == "none":
		return
	case spec.Network != "":
		candidates = d.connect("network", spec.Network)
	case spec.Base == nil:
		candidates = d.connect("network", "default")
	default:
		for _, nic := range d.All("devices", "interface") {
			if nic.Attr("type") != "hostdev" {
				candidates = append(candidates, nic)
			}
		}
	}
	if spec.MAC != "" {
		d.setMAC(candidates, spec.MAC, log)
	}
}

// connect returns the interfaces on a network or a bridge. It adds one where the base has none.
func (d document) connect(kind, name string) []*node {
	var connected []*node
	for _, nic := range d.All("devices", "interface") {
		if nic.Find("source").Attr(kind) == name {
			connected = append(connected, nic)
		}
	}
	if len(connected) > 0 {
		return connected
	}
	const element = `<interface type="%s"><source %[1]s="%s"/><model type="virtio"/></interface>`
	return []*node{add(d.devices(), xmltree.Newf(element, kind, name))}
}

// setMAC gives the address to the only candidate, unless a candidate has it already.
func (d document) setMAC(candidates []*node, address string, log *remark.Log) {
	switch {
	case anyHasMAC(candidates, address):
	case anyHasMAC(d.All("devices", "interface"), address):
		log.Problemf("--mac %s: another interface of the base has that address; give another, or edit the base", address)
	case len(candidates) == 0:
		log.Problemf("--mac %s: the base has no interface for it; add one with --network or --bridge", address)
	case len(candidates) > 1:
		log.Problemf("--mac %s could be for %d interfaces of the base; "+
			"give a --network or --bridge that only one is on, or edit the base", address, len(candidates))
	case candidates[0].Find("teaming") != nil:
		log.Problemf("--mac %s: the base's interface shares its address with a failover partner; edit the base", address)
	default:
		mac := ensure(candidates[0], "mac")
		if old := mac.Attr("address"); old != "" {
			log.Notef("--mac replaces the address %s; update any network setting in the guest that names it", old)
		}
		mac.SetAttr("address", address)
	}
}

func anyHasMAC(nics []*node, address string) bool {
	for _, nic := range nics {
		if strings.EqualFold(nic.Find("mac").Attr("address"), address) {
			return true
		}
	}
	return false
}
