package plan

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// A plan on a base starts from what that base was planned with, or from what it
// has. The domain itself wins over its record, since people edit domains.

func (p *planner) inheritSettings() {
	if p.spec.Base == nil {
		return
	}
	var old guest.Spec
	if r := p.base.Record; r != nil {
		old = r.Intent
		if old.Switches == "" && r.Switches != autoMode(p.base.HostDevices(p.host)) {
			old.Switches = r.Switches
		}
	}
	var pageSize hostscan.Size
	for _, cell := range p.base.Cells {
		pageSize = max(pageSize, cell.PageSize)
	}
	if pageSize != pageSizeOf(p.host, old.Hugepages) {
		old.Hugepages = map[hostscan.Size]guest.Hugepages{0: guest.HugepagesNone, 2 * hostscan.MiB: guest.Hugepages2M, 512 * hostscan.MiB: guest.Hugepages512M}[pageSize]
	}
	if pageSize > 0 && p.base.Backing.Memfd != (old.Hugetlbfs == guest.Off) {
		old.Hugetlbfs = ""
	}

	p.spec = settings.Inherit(p.spec, old)
	p.intent = p.spec
}

// TakesBaseDevices reports whether the base's devices are chosen because they are the base's, and not by name.
func TakesBaseDevices(s guest.Spec) bool {
	selectors := strings.Split(strings.ToLower(strings.Join(s.Devices, ",")), ",")
	return len(s.Devices) == 0 || slices.ContainsFunc(selectors, func(s string) bool { return strings.TrimSpace(s) == "base" })
}

// inheritDevices keeps a planned guest to the devices that it has. Its recorded
// selectors are not followed blindly: "gpu3" is another card once one before it is gone.
func (p *planner) inheritDevices() {
	record, own := p.base.Record, p.base.Addresses()
	if record == nil || len(own) == 0 || !TakesBaseDevices(p.spec) {
		return
	}
	resolve := func(in guest.Spec) devices.Result {
		request := devices.Request{Devices: in.Devices, Exclude: in.Exclude, Force: in.ForceDevices, Base: own, Held: p.neighbours().Holders()}
		return devices.Choose(p.host, request, &remark.Log{})
	}
	recorded, given := resolve(record.Intent), resolve(p.spec)
	forced := slices.DeleteFunc(without(own, given.Excluded), func(a hostscan.Address) bool { return !p.base.Forced(a) })
	if p.spec.GPUs > 0 {
		if record.Intent.GPUs > 0 && len(p.spec.Devices) == 0 {
			p.intent.Devices = record.Intent.Devices
		}
		p.spec.Exclude = append(slices.Clip(p.spec.Exclude), joinAddresses(without(recorded.Excluded, slices.Concat(own, given.Forced))))
		p.intent.Exclude = union(record.Intent.Exclude, p.intent.Exclude)
		forced = without(forced, topo.Addresses(p.host.OfKind(hostscan.KindGPU)))
	} else if len(p.spec.Devices) == 0 {
		p.spec.Devices = []string{"base"}
		if extra := without(topo.Addresses(recorded.Devices), slices.Concat(own, given.Excluded)); len(extra) > 0 && record.Intent.Devices != nil {
			p.Notef("--base: its selectors now also match %s; --device base,%s adds that", p.name.List(extra), joinAddresses(extra))
		}
	}
	if len(p.spec.Devices) == 1 && strings.EqualFold(p.spec.Devices[0], "base") {
		p.intent.Devices, p.intent.GPUs = record.Intent.Devices, record.Intent.GPUs
		// NVSwitches that the plan left on the host stay there.
		excluded := recorded.Excluded
		if !slices.ContainsFunc(record.Devices, func(d guest.Promise) bool { return d.Kind == hostscan.KindFabric }) {
			excluded = append(excluded, topo.Addresses(p.host.OfKind(hostscan.KindFabric))...)
		}
		p.spec.Exclude = append(slices.Clip(p.spec.Exclude), joinAddresses(without(excluded, slices.Concat(own, given.Forced))))
		p.intent.Exclude = union(record.Intent.Exclude, p.intent.Exclude)
	}
	p.spec.ForceDevices = append(slices.Clip(p.spec.ForceDevices), joinAddresses(forced))
	p.intent.ForceDevices = union(record.Intent.ForceDevices, p.intent.ForceDevices)
}

func joinAddresses(addresses []hostscan.Address) string {
	return strings.ReplaceAll(topo.Names{}.List(addresses), " ", "")
}

// union appends to old the selectors of added that it lacks.
func union(old, added []string) []string {
	for selector := range strings.SplitSeq(strings.Join(added, ","), ",") {
		if selector != "" && !slices.Contains(old, selector) {
			old = append(slices.Clip(old), selector)
		}
	}
	return old
}
