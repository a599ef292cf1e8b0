package hostprep

import (
	"cmp"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// planner works out the changes for one domain, and every reason not to make them. It reads and writes nothing.
type planner struct {
	host    *hostscan.Host
	guest   *guest.Layout
	devices []hostscan.Device // the passed functions that the host has
	opts    Options
	name    finding.Names
	records records
	local   *local // nil for another host

	Plan
	needs requirements
}

func newPlanner(h *hostscan.Host, g *guest.Layout, opts Options, all records, l *local) *planner {
	return &planner{
		host: h, guest: g, devices: g.HostDevices(h), opts: opts, name: finding.NamesOf(h), records: all, local: l,
		needs: requirements{Isolated: g.Isolated()},
	}
}

func planApply(h *hostscan.Host, g *guest.Layout, opts Options, all records, l *local) *planner {
	p := newPlanner(h, g, opts, all, l)
	if opts.Only != "" {
		p.planEarlyBoot()
		return p
	}
	if !p.checkHardware() {
		return p
	}
	p.checkKernel()
	p.addFindings(hostcheck.Lockdown(h, g))
	p.checkGPUMemory()
	// Hugepages come first, as the likeliest to fail and the least harmful to have tried.
	p.planPages()
	p.planMounts()
	p.planAppArmor()
	p.planACS()
	for _, c := range p.driverChanges() {
		p.add(recorded{Driver: c})
	}
	if g.Isolated() && len(p.Refusals) == 0 {
		p.notef("%s", topo.IsolationCost)
	}
	return p
}

func (p *planner) add(c recorded) {
	p.Entries = append(p.Entries, entryOf(WouldChange, c, func(r *run) error { return r.make(c) }))
}

func (p *planner) unknownf(format string, args ...any) {
	p.Incomplete = true
	p.notef(format, args...)
}

func (p *planner) refuseDevice(id finding.ID, a hostscan.Address, observed string, remedy finding.Remedy) {
	p.Refusals = append(p.Refusals, p.name.About(a).Refusal(id, observed, remedy))
}

func (p *planner) addFindings(findings finding.List) {
	p.Refusals = append(p.Refusals, findings.With(finding.Fail)...)
	p.Notes = append(p.Notes, Describe(findings.With(finding.Warn))...)
}

func (p *planner) running(domain string) bool {
	return p.local != nil && p.local.holders.Running(domain)
}

func (p *planner) checkKernel() {
	p.addFindings(hostcheck.KernelSupport(p.host, p.guest, cmp.Or(p.local, &local{}).modules))
}

// checkGPUMemory refuses to take a GPU whose memory the host is using now. A saved scan's moment has passed.
func (p *planner) checkGPUMemory() {
	findings := hostcheck.GPUMemory(p.host, p.guest)
	for i, f := range findings {
		if f.Status == finding.Warn && p.local != nil {
			findings[i].Status = finding.Fail
		}
	}
	p.addFindings(findings)
}

// checkHardware guards against addresses that have come to mean other devices. It reports whether none has.
func (p *planner) checkHardware() bool {
	for _, a := range p.guest.Addresses() {
		if d := p.host.Device(a); d == nil || d.Kind() == hostscan.KindBridge {
			p.refuseDevice(finding.DevicePresent, a,
				"the hardware has changed, or this is another host: there is no device to pass at this address",
				finding.Advise("if it is a virtual function, create that first (sriov_numvfs), "+
					"and otherwise generate the domain again"))
		}
	}
	if len(p.Refusals) > 0 {
		return false
	}
	asPlanned := p.guest.Record == nil || p.guest.Record.Fits(p.host)
	if !asPlanned || !p.hasFingerprint(p.guest.Addresses()) {
		p.refuseOtherHardware()
	}
	return len(p.Refusals) == 0
}

func (p *planner) hasFingerprint(devices []hostscan.Address) bool {
	return p.opts.Fingerprint == "" || guest.Fingerprint(p.host, devices) == p.opts.Fingerprint
}

func (p *planner) refuseOtherHardware() {
	p.refuse(finding.HostChanged, p.guest.Name,
		"the hardware has changed: its devices, the bridges above them or their nodes are not as they were",
		finding.Advise("see 'vmtopo scan', and generate the domain again"))
}
