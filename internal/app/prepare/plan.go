package prepare

import (
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/prepare/holders"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// planner works out the changes for one domain, and every reason not to make them.
type planner struct {
	host    *hostscan.Host
	guest   *plan.Guest
	devices []hostscan.Device // the passed functions that the host has
	opts    Options
	name    topo.Names
	holders *holders.Table // nil for a saved scan
	records map[string]*record

	wanted     record
	remark.Log // its problems are the refusals
}

func planChanges(h *hostscan.Host, g *plan.Guest, opts Options, table *holders.Table, records map[string]*record) *planner {
	p := &planner{host: h, guest: g, devices: g.HostDevices(h), opts: opts, name: topo.NamesOf(h), holders: table, records: records, wanted: record{Domain: g.Name}}
	if !p.sameHardware() {
		return p
	}
	// Hugepages come first, as the likeliest to fail and the least harmful to have tried.
	p.planPages()
	p.planACS()
	p.planDrivers()
	return p
}

func (p *planner) refusal() error {
	if len(p.Problems) == 0 {
		return nil
	}
	return exit.Failedf("%w\nnothing was changed", p.Err())
}

func (p *planner) add(c change) { p.wanted.Changes = append(p.wanted.Changes, c) }

// sameHardware guards against addresses that have come to mean other devices.
func (p *planner) sameHardware() bool {
	for _, a := range p.guest.Addresses() {
		if d := p.host.Device(a); d == nil || d.Kind() == hostscan.KindBridge {
			p.Problemf("the hardware has changed, or this is another host: there is no device to pass at %s; if it is a virtual function, create that first (sriov_numvfs), and otherwise generate the domain again", a)
		}
	}
	planned := p.guest.Record == nil || p.guest.Record.Fits(p.host)
	expected := p.opts.Fingerprint == "" || plan.Fingerprint(p.host, p.guest.Addresses()) == p.opts.Fingerprint
	if len(p.Problems) == 0 && (!planned || !expected) {
		p.Problemf("the hardware has changed: the devices of %s, the bridges above them or their nodes are not as they were; see 'vmtopo scan', and generate the domain again", p.guest.Name)
	}
	return len(p.Problems) == 0
}

func (p *planner) running(domain string) bool { return p.holders != nil && p.holders.Running(domain) }

// planPages leaves enough free for this guest and for every other prepared one that has yet to start.
func (p *planner) planPages() {
	for _, m := range p.guest.Claims(p.host) {
		if m.PageSize == 0 {
			continue
		}
		if m.Node == nil {
			p.Notef("hugepages are left alone for memory that the domain binds to no single node")
			continue
		}
		at := pool{*m.Node, m.PageSize}
		p.wanted.Claims = append(p.wanted.Claims, claim{at, m.Pages()})
		has, exists := topo.Pool(p.host.Node(at.Node), at.PageSize)
		if reason, lacks := p.host.Lacks(hostscan.FactHugepages); lacks || exists && has.Free == nil {
			p.Notef("node %d needs %d free hugepages of %s, and how many it has is not known. %s", at.Node, m.Pages(), at.PageSize, reason)
			continue
		}
		if !exists {
			p.Problemf("node %d offers no hugepages of %s; generate with other --hugepages", at.Node, at.PageSize)
			continue
		}
		after := has.Total + p.promised(at, m.Pages()) - *has.Free
		if node := p.host.Node(at.Node); after > has.Total && node.Memory != nil && hostscan.Size(after)*at.PageSize > topo.RoomInPages(*node, at.PageSize) {
			p.Problemf("%d hugepages of %s, with those of other guests and other sizes, would leave the host almost none of node %d's %s; generate with less --memory, or revert another domain",
				after, at.PageSize, at.Node, *node.Memory)
		} else if after > has.Total {
			p.add(change{Pages: &pagesChange{at, has.Total, after}})
		}
	}
}

// promised counts the pages that must be free. A domain that shares a device
// with this one never runs beside it, and can use the same pages.
func (p *planner) promised(at pool, own int) int {
	if p.running(p.guest.Name) {
		return 0
	}
	for name, other := range p.records {
		rival := slices.ContainsFunc(other.Devices, p.guest.Passes)
		for _, c := range other.Claims {
			if c.pool == at && name != p.guest.Name && !rival && !p.running(name) {
				own += c.Count
			}
		}
	}
	return own
}

func (p *planner) planACS() {
	for _, port := range topo.DirectPorts(p.host, p.devices) {
		p.wanted.Ports = append(p.wanted.Ports, port.Address)
		if reason, unread := topo.ConfigUnread(p.host, port.Device); unread {
			p.Notef("the ACS settings are not known: %s", reason)
			continue
		}
		acs := port.Config.ACS
		// Without Direct Translated, more redirection would only slow the port.
		if acs == nil || acs.Supported&hostscan.ACSDirectTranslated == 0 {
			continue
		}
		if target := topo.TargetACS(*acs); target != acs.Enabled {
			p.add(change{ACS: &acsChange{port.Address, acs.Enabled, target}})
		}
		// The exposure is the same if the bit was set before, for another guest.
		if others := p.exposed(port); len(others) > 0 && !p.opts.AllowSharedSwitch {
			p.Problemf("Direct Translated on port %s would let %s reach, past the IOMMU, devices that are not this guest's: %s; give --allow-shared-switch if you trust the guest with them",
				port.Address, p.name.Full(port.NIC), p.name.List(others))
		}
	}
}

// exposed lists the endpoints, other than the guest's, below port or below a port beside it.
func (p *planner) exposed(port topo.Port) []hostscan.Address {
	beside := func(bridge *hostscan.Device) bool {
		return bridge.Address.Domain == port.Address.Domain && bridge.Address.Bus == port.Address.Bus
	}
	var others []hostscan.Address
	for _, d := range p.host.Devices {
		ours := p.guest.Passes(d.Address) || slices.ContainsFunc(p.devices, func(own hostscan.Device) bool { return topo.SameGroup(own, d) })
		if !ours && d.Kind() != hostscan.KindBridge && slices.ContainsFunc(p.host.Bridges(d.Address), beside) {
			others = append(others, d.Address)
		}
	}
	return others
}

func (p *planner) planDrivers() {
	if reason, lacks := p.host.Lacks(hostscan.FactDrivers); lacks {
		p.Notef("the devices go to vfio-pci, and their present drivers are not known: %s", reason)
		return
	}
	devices := slices.Clone(p.devices)
	for _, mate := range p.guest.GroupMates(p.host) {
		switch {
		case p.guest.OnPassedCard(mate):
			devices = append(devices, mate)
		case hostcheck.BlocksGroup(mate):
			p.Problemf("%s is in the guest's IOMMU group %d under the driver %s, but is not passed through; add it to the domain", p.name.Full(mate.Address), *mate.IOMMUGroup, mate.Driver)
		}
	}
	for _, d := range devices {
		p.wanted.Devices = append(p.wanted.Devices, d.Address)
		p.checkHolders(d)
		if !topo.OnVFIO(d) {
			p.checkTaking(d)
			p.add(change{Driver: &driverChange{d.Address, d.ID, binding{Driver: d.Driver}}})
		}
	}
}

func (p *planner) checkHolders(d hostscan.Device) {
	if p.holders == nil {
		return
	}
	for _, holder := range p.holders.Of(d) {
		if holder.Guest != p.guest.Name {
			p.Problemf("%s is held by %s; stop that first", p.name.Full(d.Address), holder)
		}
	}
}

// checkTaking looks for what the host would lose with d's driver.
func (p *planner) checkTaking(d hostscan.Device) {
	name := p.name.Full(d.Address)
	if uses := topo.DescribeUses(p.host, d); uses != "" && !p.guest.Forced(d.Address) {
		p.Problemf("the host depends on %s: %s; move that elsewhere, or generate with --exclude %s or --force-device %[3]s", name, uses, d.Address)
	}
	if reason, lacks := p.host.Lacks(hostscan.FactUses); lacks && p.holders != nil && !p.guest.Forced(d.Address) {
		p.Problemf("whether the host depends on %s is not known: %s; generate with --force-device %s to take it all the same", name, reason, d.Address)
	}
	if vfs := topo.VirtualFunctions(p.host, d); len(vfs) > 0 {
		p.Problemf("%s has %s, which would vanish; remove them, or pass one of them instead", name, termtext.Count(len(vfs), "virtual function"))
	}
	if _, lacks := p.host.Lacks(hostscan.FactIOMMUGroups); d.IOMMUGroup == nil && (!lacks || p.holders != nil) {
		p.Problemf("%s is in no IOMMU group, so vfio-pci cannot take it; 'vmtopo check' says how to turn the IOMMU on", name)
	}
}
