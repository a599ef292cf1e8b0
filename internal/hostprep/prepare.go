// Package hostprep readies a host for a domain, and undoes that: hugepages with their mount and
// AppArmor rule, ACS above the devices, the NICs' tuning, and the VFIO drivers. Start at [MachineOf].
//
// Each change goes into a record before it is made, and is undone from wherever
// it got to, so a run may be killed at any point. Nothing here asks libvirt: at
// boot it runs first.
package hostprep

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
)

// Options are the user's.
type Options struct {
	// AllowSharedSwitch permits Direct Translated where it exposes devices that are not the guest's.
	AllowSharedSwitch bool
	// Fingerprint, if set, is what guest.Fingerprint must give for the domain's devices.
	Fingerprint string
	Only        Part // "" for all
	// Stopping, for a preview, is the running form of the domain where that will be shut down first.
	Stopping *guest.Layout
}

// Machine is a host with its records. The zero Machine is another host than this one, known only by its scan.
type Machine struct {
	Kernel Kernel
	Store  Store
	AsRoot bool // this process may change it
}

// MachineOf returns the target's host.
func MachineOf(t *machine.Target) Machine {
	if !t.IsHere() {
		return Machine{}
	}
	dir := t.Path(StateDir)
	kernel := live{Root: t.Path("/"), StateDir: dir, Limit: 2 * time.Minute, Grace: 5 * time.Second, ScanFunc: t.Scan}
	return Machine{Kernel: kernel, Store: Dir(dir), AsRoot: os.Geteuid() == 0}
}

// MayChange fails unless this process can change the host. Apply and Revert fail with it.
func (m Machine) MayChange() error {
	if m.Kernel == nil {
		return exit.Inputf("only this machine can be changed, and --from or --connect names another; " +
			"run this on that host")
	}
	if !m.AsRoot {
		return errors.New("changing the host takes root")
	}
	return nil
}

// Preview returns what Apply would do on the host that h shows. A refusal is no error.
func (m Machine) Preview(h *hostscan.Host, g *guest.Layout, opts Options) (Plan, error) {
	records, err := m.records(g.Name)
	if err != nil {
		return Plan{}, err
	}
	p := planApply(h, g, opts, records, m.readLocal(h, g, opts))
	if unsettled := records[g.Name].unsettled(); len(unsettled) > 0 {
		p.Entries = slices.Insert(p.Entries, 0, entryOf(WouldUndo, unsettled[0], nil))
		p.notef("an earlier run stopped half way; --apply undoes its last change first, and then plans again")
	}
	return p.Plan, nil
}

// Apply plans under the lock, since another run may have changed the host meanwhile, and makes the changes.
// It returns those that it made, also with an error. A refusal is an error too.
//
// Run it even where a preview has no changes: it records what the domain counts on.
func (m Machine) Apply(ctx context.Context, g *guest.Layout, opts Options, log *progress.Log) (Plan, error) {
	return m.locked(ctx, g.Name, log, func(r *run) error { return r.apply(ctx, g, opts) })
}

// PreviewRevert returns what Revert would do once the guest is shut down. A refusal is no error.
func (m Machine) PreviewRevert(domain string) (Plan, error) {
	records, err := m.records(domain)
	own := records[domain]
	if err != nil || own == nil {
		return Plan{}, err
	}
	h, err := m.Kernel.Scan()
	if err != nil {
		return Plan{}, err
	}
	plan := planRevert(h, own, own.Changes, records, holders.Read(m.Kernel.Tree()).Without(domain))
	plan.Prepared = true
	return plan, nil
}

// Revert undoes what Apply changed for a domain, last first, and removes its record. It returns as Apply does.
func (m Machine) Revert(ctx context.Context, domain string, log *progress.Log) (Plan, error) {
	return m.locked(ctx, domain, log, func(r *run) error { return r.revert(ctx) })
}

func (m Machine) records(domain string) (records, error) {
	if m.Store == nil {
		return nil, nil
	}
	all, err := loadRecords(m.Store)
	if err == nil {
		adoptRule(m.Kernel.Tree(), all, domain)
	}
	return all, err
}

// local is what a plan needs beyond the scan, and only the host itself shows.
type local struct {
	holders      holders.Table
	modules      *hostcheck.Modules          // nil where they are unknown or do not matter
	overrides    map[hostscan.Address]string // the driver_override of functions without a driver
	missesMounts string                      // why libvirt would not find a new hugetlbfs mount, or ""
	ruleFile     string                      // where a site adds to the guests' AppArmor profile; "" for nowhere
}

func (m Machine) readLocal(h *hostscan.Host, g *guest.Layout, opts Options) *local {
	if m.Kernel == nil {
		return nil
	}
	tree := m.Kernel.Tree()
	l := &local{
		holders:      holders.Read(tree),
		overrides:    map[hostscan.Address]string{},
		missesMounts: whyLibvirtMissesMounts(tree),
		ruleFile:     findRuleFile(tree),
	}
	if hostcheck.NeedsModules(h, g) {
		l.modules = readModules(tree)
	}
	for _, d := range h.Devices {
		if opts.Only == Overrides && d.Driver == "" {
			l.overrides[d.Address], _ = tree.Text(overrideFile(d.Address))
		}
	}
	return l
}

// readModules returns nil unless the running kernel's indexes can all be read.
func readModules(root kernelfs.FS) *hostcheck.Modules {
	release, _ := root.Text("proc/sys/kernel/osrelease")
	var modules hostcheck.Modules
	for _, file := range hostcheck.ModuleIndexes {
		text, ok := root.Text(path.Join("lib/modules", release, file))
		if !ok {
			return nil
		}
		modules.Index += text + "\n"
	}
	return &modules
}
