package hostprep

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Plan is what a run would do, or has done.
type Plan struct {
	// Entries are the changes, in their order. Only Apply and Revert can make them, under their lock.
	Entries  []Entry
	Refusals finding.List // why nothing can be changed
	Notes    []string
	// Incomplete is set in a preview where the scan does not show some setting that may have to change.
	Incomplete bool
	// Prepared is set by Revert and its preview if the domain has a record, even one without changes.
	Prepared bool
}

// Entry is one setting that is changed or given back.
type Entry struct {
	Action  Action `json:"action"`
	Setting string `json:"setting"` // hugepages, mount, apparmor, acs or driver
	Text    string `json:"text"`

	take func(*run) error
}

func (e Entry) String() string { return string(e.Action) + " " + e.Text }

// Action is what becomes of a change.
type Action string

// The actions, as they begin a line.
const (
	WouldChange Action = "would change"
	Changed     Action = "changed"
	WouldUndo   Action = "would undo"
	Undid       Action = "undid"
	// Kept is a change that another domain counts on, and takes over.
	Kept Action = "kept"
)

var onceTaken = map[Action]Action{WouldChange: Changed, WouldUndo: Undid, Kept: Kept}

// Err is the error of a plan that has refusals, and else nil.
func (p Plan) Err() error {
	if len(p.Refusals) == 0 {
		return nil
	}
	return exit.Failedf("%s\nnothing was changed", strings.Join(Describe(p.Refusals), "\n"))
}

// Describe gives a text for each remedy, with all the findings that it answers. Each is said once,
// since libvirt passes on only the first kilobyte of what a hook says.
func Describe(findings finding.List) []string {
	var texts []string
	for _, group := range list.GroupBy(findings, func(f finding.Finding) string { return f.Remedy.String() }) {
		var lines []string
		for _, alike := range list.GroupBy(group, func(f finding.Finding) string { return f.Observed }) {
			subjects := list.Map(alike, func(f finding.Finding) string { return f.Subject })
			lines = append(lines, strings.Join(list.Distinct(subjects), ", ")+": "+alike[0].Observed)
		}
		text, joint := strings.Join(lines, "\n"), "; "
		if strings.Contains(text, "\n") {
			joint = "\n"
		}
		texts = append(texts, strings.TrimSuffix(text+joint+personsPart(group[0].Remedy), joint))
	}
	return texts
}

// personsPart is what a remedy asks of a person who is running prepare already.
func personsPart(r finding.Remedy) string {
	if lead := r.Lead.String(); r.By == finding.Prepare && lead != "" {
		return lead
	}
	return r.String()
}

func (p *Plan) refuse(id finding.ID, subject, observed string, remedy finding.Remedy) {
	p.Refusals = append(p.Refusals, id.Refusal(subject, observed, remedy))
}

func (p *Plan) notef(format string, args ...any) {
	p.Notes = list.Distinct(append(p.Notes, termtext.Line(fmt.Sprintf(format, args...))))
}

func entryOf(action Action, c recorded, take func(*run) error) Entry {
	return Entry{action, c.setting().name, termtext.Line(c.String()), take}
}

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
