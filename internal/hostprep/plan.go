package hostprep

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// planner works out the changes for one domain, and every reason not to make them.
type planner struct {
	host    *hostscan.Host
	guest   *guest.Layout
	devices []hostscan.Device // the passed functions that the host has
	opts    Options
	name    topo.Names
	holders *holders.Table // nil for a saved scan
	records map[string]*record

	tree *kernelfs.FS // nil for a saved scan

	wanted     record
	incomplete bool // the scan does not show some setting that may have to change
	remark.Log      // its problems are the refusals
}

func newPlanner(h *hostscan.Host, g *guest.Layout, opts Options, table *holders.Table, records map[string]*record) *planner {
	return &planner{
		host: h, guest: g, devices: g.HostDevices(h), opts: opts, name: topo.NamesOf(h), holders: table, records: records,
		wanted: record{Domain: g.Name, Isolated: g.Isolated()},
	}
}

func planChanges(h *hostscan.Host, g *guest.Layout, opts Options, live *Machine, records map[string]*record) *planner {
	p := newPlanner(h, g, opts, nil, records)
	var modules *hostcheck.Modules
	if live != nil {
		p.tree = new(live.Kernel.Tree())
		p.holders = new(holders.Read(*p.tree))
	}
	if live != nil && hostcheck.NeedsModules(h, g) {
		modules = readModules(live.Kernel.Tree())
	}
	if opts.Only != "" {
		p.planEarlyBoot(modules)
		return p
	}
	if !p.sameHardware() {
		return p
	}
	p.heed(hostcheck.KernelSupport(h, g, modules))
	p.heed(hostcheck.Lockdown(h, g))
	p.checkGPUMemory()
	// Hugepages come first, as the likeliest to fail and the least harmful to have tried.
	p.planPages()
	p.planMounts()
	p.planAppArmor()
	p.planACS()
	p.planDrivers()
	if g.Isolated() && len(p.Problems) == 0 {
		p.Notef("%s", topo.IsolationCost)
	}
	return p
}

func (p *planner) refusal() error {
	if len(p.Problems) == 0 {
		return nil
	}
	if outcome := p.opts.Outcome; outcome != nil {
		outcome.Changed = outcome.Changed && outcome.Applied // a refused --apply would change nothing
		for _, problem := range p.Problems {
			outcome.Refusals = append(outcome.Refusals, problem.Text)
		}
	}
	return exit.Failedf("%w\nnothing was changed", p.Err())
}

func (p *planner) unknownf(format string, args ...any) {
	p.incomplete = true
	p.Notef(format, args...)
}

func (p *planner) add(c change) { p.wanted.Changes = append(p.wanted.Changes, c) }

// heed refuses for the failures among findings, and notes the warnings. Those that differ only in their subject share a line.
func (p *planner) heed(findings finding.List) {
	for status, say := range map[finding.Status]func(string, ...any){finding.Fail: p.Problemf, finding.Warn: p.Notef} {
		var texts []string
		subjects := map[string][]string{}
		for _, f := range findings.With(status) {
			text := f.Observed + "; " + ownPart(f.Remedy)
			if subjects[text] == nil {
				texts = append(texts, text)
			}
			subjects[text] = append(subjects[text], f.Subject)
		}
		for _, text := range texts {
			say("%s: %s", strings.Join(subjects[text], ", "), text)
		}
	}
}

// ownPart is what a remedy asks of a person who is running prepare already.
func ownPart(r finding.Remedy) string {
	if lead := r.Lead.String(); r.By == finding.Prepare && lead != "" {
		return lead
	}
	return r.String()
}

// checkGPUMemory refuses to take a GPU whose memory the host is using at this moment. A saved scan's moment has passed.
func (p *planner) checkGPUMemory() {
	findings := hostcheck.GPUMemory(p.host, p.guest)
	for i, f := range findings {
		if f.Status == finding.Warn && p.holders != nil {
			findings[i].Status = finding.Fail
		}
	}
	p.heed(findings)
}

// sameHardware guards against addresses that have come to mean other devices.
func (p *planner) sameHardware() bool {
	for _, a := range p.guest.Addresses() {
		if d := p.host.Device(a); d == nil || d.Kind() == hostscan.KindBridge {
			p.Problemf("the hardware has changed, or this is another host: there is no device to pass at %s; if it is a virtual function, create that first (sriov_numvfs), and otherwise generate the domain again", a)
		}
	}
	planned := p.guest.Record == nil || p.guest.Record.Fits(p.host)
	expected := p.opts.Fingerprint == "" || guest.Fingerprint(p.host, p.guest.Addresses()) == p.opts.Fingerprint
	if len(p.Problems) == 0 && (!planned || !expected) {
		p.refuseOtherHardware()
	}
	return len(p.Problems) == 0
}

func (p *planner) refuseOtherHardware() {
	p.Problemf("the hardware has changed: the devices of %s, the bridges above them or their nodes are not as they were; "+
		"see 'vmtopo scan', and generate the domain again", p.guest.Name)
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
			p.unknownf("node %d needs %d free hugepages of %s, and how many it has is not known. %s", at.Node, m.Pages(), at.PageSize, reason)
			continue
		}
		if !exists {
			p.Problemf("node %d offers no hugepages of %s; generate with other --hugepages", at.Node, at.PageSize)
			continue
		}
		after := has.Total + p.promised(at, m.Pages()) - *has.Free - p.givenBack(at)
		if node := p.host.Node(at.Node); after > has.Total && node.Memory != nil && hostscan.Size(after)*at.PageSize > topo.RoomInPages(*node, at.PageSize) {
			p.Problemf("%d hugepages of %s, with those of other guests and other sizes, would leave the host almost none of node %d's %s; generate with less --memory, or revert another domain",
				after, at.PageSize, at.Node, *node.Memory)
		} else if after > has.Total {
			p.add(change{Pages: &pagesChange{at, has.Total, after}})
		}
	}
}

// bootArguments reserves the guest's pools of one page size. Linux takes one list for each size, and ignores a second.
func (p *planner) bootArguments(size hostscan.Size) string {
	var counts []string
	for _, c := range p.wanted.Claims {
		if c.PageSize == size {
			counts = append(counts, fmt.Sprintf("%d:%d", c.Node, max(c.Count, p.poolTarget(c.pool))))
		}
	}
	return fmt.Sprintf("hugepagesz=%dM hugepages=%s", size/hostscan.MiB, strings.Join(counts, ","))
}

// poolTarget is the number of pages in a pool once the changes are made.
func (p *planner) poolTarget(at pool) int {
	for _, c := range p.wanted.Changes {
		if c.Pages != nil && c.Pages.pool == at {
			return c.Pages.After
		}
	}
	has, _ := topo.Pool(p.host.Node(at.Node), at.PageSize)
	return has.Total
}

// givenBack counts the pages that come free when the domain's running form stops.
func (p *planner) givenBack(at pool) (pages int) {
	for _, m := range cmp.Or(p.opts.Stopping, &guest.Layout{}).Claims(p.host) {
		if m.Node != nil && at == (pool{*m.Node, m.PageSize}) {
			pages += m.Pages()
		}
	}
	return pages
}

// promised counts the pages that must be free. A domain that shares a device
// with this one never runs beside it, and can use the same pages.
func (p *planner) promised(at pool, own int) int {
	if p.running(p.guest.Name) && p.opts.Stopping == nil {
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
	exposes := false
	for _, port := range topo.Ports(p.host, p.devices, p.guest.Isolated()) {
		if reason, unread := port.Unread(p.host); unread {
			p.unknownf("the ACS settings are not known: %s", reason)
			continue
		}
		acs := port.Config.ACS
		if acs == nil {
			p.checkLeak(port)
			continue
		}
		if target := port.Target(*acs); target != acs.Enabled {
			p.add(change{ACS: &acsChange{port.Address, acs.Enabled, target}})
		}
		if acs.Supported&hostscan.ACSDirectTranslated == 0 {
			continue
		}
		p.checkSharers(port)
		if port.Direct {
			p.wanted.Ports = append(p.wanted.Ports, port.Address)
			exposes = p.checkExposure(port) || exposes
		}
	}
	if exposes {
		p.Problemf("give --allow-shared-switch if you trust the guest with those devices; if not, plan it with --isolate, which gives up the direct path")
	}
}

// checkLeak refuses to call a guest isolated below a port that cannot isolate it.
func (p *planner) checkLeak(port topo.Port) {
	if others := port.Leaks(p.host, p.devices); len(others) > 0 {
		p.Problemf("%s cannot be isolated: port %s has no ACS, which no setting makes up for; move the cards to separate switches, or pass these too:%s",
			p.guest.Name, port.Address, p.describe(others))
	}
}

// describe gives each device a line of its own.
func (p *planner) describe(devices []hostscan.Device) string {
	var list strings.Builder
	for _, d := range devices {
		list.WriteString("\n  " + termtext.Line(topo.Describe(p.host, p.name, d)))
	}
	return list.String()
}

// checkSharers refuses a port on which one prepared domain needs Direct Translated and another forbids it.
func (p *planner) checkSharers(port topo.Port) {
	for _, name := range slices.Sorted(maps.Keys(p.records)) {
		other := p.records[name]
		if name == p.guest.Name || other.countsOn(p.host, port.Address)&hostscan.ACSDirectTranslated == 0 {
			continue
		}
		revert := "plan both with --isolate or both without, or run: " + revertCommand(name)
		if port.Isolated && !other.Isolated {
			p.Problemf("%s cannot be isolated: the prepared domain %s needs Direct Translated on port %s; %s", p.guest.Name, name, port.Address, revert)
		}
		if port.Stray && !other.Isolated {
			p.Problemf("Direct Translated on port %s would let %s reach devices of others, and the prepared domain %s needs it; run: %s",
				port.Address, p.guest.Name, name, revertCommand(name))
		}
		if port.Direct && other.Isolated {
			p.Problemf("Direct Translated on port %s would end the isolation of the prepared domain %s; %s", port.Address, name, revert)
		}
	}
}

// checkExposure refuses, and reports whether it did, a direct port that leads to devices of others.
// The exposure is the same if the bit was set before, for another guest.
func (p *planner) checkExposure(port topo.Port) bool {
	others := port.Exposed(p.host, p.devices)
	if len(others) == 0 || p.opts.AllowSharedSwitch {
		return false
	}
	p.Problemf("Direct Translated on port %s would let %s reach, past the IOMMU, devices that are not this guest's:%s",
		port.Address, p.name.Full(port.Serves), p.describe(others))
	return true
}

func (p *planner) planDrivers() {
	if reason, lacks := p.host.Lacks(hostscan.FactDrivers); lacks {
		p.unknownf("the devices go to vfio-pci, and their present drivers are not known: %s", reason)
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
		tuning := p.planTuning(d)
		if !topo.OnVFIO(d) {
			p.checkTaking(d)
		}
		if !hostcheck.OnGuestDriver(d) || tuning != nil {
			p.add(change{Driver: &driverChange{Device: d.Address, ID: d.ID, Before: binding{Driver: d.Driver}, Tuning: tuning}})
		}
	}
}

// planTuning returns nil for a device that needs none. A virtual function has its parent's.
func (p *planner) planTuning(d hostscan.Device) *tuningChange {
	isNIC := slices.Contains(topo.Addresses(topo.NICs(p.devices)), d.Address)
	if !isNIC || d.PF != nil || d.Config == nil || d.Config.Express == nil || p.records[p.guest.Name].untunable(d.Address) {
		return nil
	}
	before := topo.TuningOf(*d.Config.Express)
	after := topo.TargetTuning(p.host, d.Address, before)
	if after == before {
		return nil
	}
	// Tuning takes an unbind, which neither a guest nor virtual functions outlive.
	if topo.OnVFIO(d) && (p.running(p.guest.Name) || len(topo.VirtualFunctions(p.host, d)) > 0) {
		p.Notef("MaxReadReq and relaxed ordering of %s are left alone while it is in use", p.name.Full(d.Address))
		return nil
	}
	return &tuningChange{before, after}
}

func (p *planner) checkHolders(d hostscan.Device) {
	if p.holders == nil || hostcheck.OnGuestDriver(d) && p.running(p.guest.Name) {
		return
	}
	for _, reason := range p.holders.Obstacles(d) {
		p.Problemf("%s is %s", p.name.Full(d.Address), reason)
	}
}

// checkTaking looks for what the host would lose with d's driver.
func (p *planner) checkTaking(d hostscan.Device) {
	name := p.name.Full(d.Address)
	if topo.BehindVMD(d) {
		p.Problemf("%s lies behind a VMD controller; turn VMD off in the firmware, or pass the controller in its place", name)
	}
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
		p.Problemf("%s is in no IOMMU group, so %s cannot take it; 'vmtopo check' says how to turn the IOMMU on", name, hostcheck.GuestDriver(d))
	}
}
