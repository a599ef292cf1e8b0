package lifecycle

import (
	"context"
	"net"
	"os"
	"reflect"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/hostprep/define"
	"github.com/vmtopo/vmtopo/internal/hostprep/diskaccess"
	"github.com/vmtopo/vmtopo/internal/hostprep/seed"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Goal is the guest as up is to leave it.
type Goal struct {
	Domain machine.Domain
	// Files are the plan's, for the guest's folder and for OutDir.
	Files  []atomicfile.File
	OutDir string
	// Request is the digest of the settings that the domain comes from.
	Request string
	// IsDefined is set where libvirt is known to have that domain.
	IsDefined bool

	Seed *seed.Seed // nil for none
	// Autostart says whether the guest starts with the host. With nil, that stays as it is.
	Autostart                  *bool
	Restart, AllowSharedSwitch bool
	// Program is the path of the running vmtopo.
	Program    string
	Validation Validation
}

// Present is what the daemon and the guest's folder have of a guest, before a plan is chosen.
type Present struct {
	define.Facts
	Ledger   tenancy.Ledger
	Security libvirtd.Security
	State    guestdir.State
	// Base is the stored definition, or the zero Domain.
	Base machine.Domain
}

// UpFacts is all that up's steps are a function of.
type UpFacts struct {
	Guest
	Goal
	Present
	// Checks are those of the host, with remedies that are complete.
	Checks finding.List

	here         bool // the host is this machine; for another there is only a preview
	power        libvirtd.State
	autostarts   bool
	definition   *define.Plan // nil where nothing is to be defined, or no daemon is asked
	preparation  hostprep.Plan
	boot         bootunit.Boot
	unitChanges  change.List
	hasSystemd   bool
	hasKVM       bool
	surroundings libvirt.Surroundings
	networks     map[string]libvirtd.Network
	lostBridges  []string
	// refusals are those of the disks and the units.
	refusals finding.List
	notes    []string

	holdsFiles, outDirHoldsFiles, seedIsStale bool
	// run names the guest's present start together with validate's flags; "" if it is not known.
	run string
}

// Look completes the facts. It changes nothing.
func (f *UpFacts) Look(ctx context.Context) (err error) {
	f.here, f.power, f.hasKVM = f.Target.IsHere(), libvirtd.Off, true
	f.surroundings = f.Domain.Surroundings(f.SeedPath())
	f.holdsFiles, f.outDirHoldsFiles = f.Dir().Holds(f.Files), guestdir.Dir(f.OutDir).Holds(f.Files)
	f.seedIsStale = f.Seed != nil && !(f.here && f.hasSeed(*f.Seed))
	if f.Daemon != nil {
		if err := f.askDaemon(ctx); err != nil {
			return err
		}
	}
	options := hostprep.Options{AllowSharedSwitch: f.AllowSharedSwitch}
	if f.mustStart() {
		options.Stopping = f.Ledger.Tenant(f.Name).Live
	}
	if f.preparation, err = f.Prepare.Preview(f.host(), f.Domain.Layout, options); err != nil {
		return err
	}
	f.boot = f.units().BootFor(f.Program, f.host(), f.Domain.Domain, f.AllowSharedSwitch)
	if !f.here {
		return nil
	}
	f.run, f.hasSystemd = f.presentRun(f.Validation.Flags), bootunit.HasSystemd()
	f.unitChanges, f.refusals, err = f.units().Install(ctx, f.boot)
	f.lookAtPaths(ctx)
	return err
}

func (f *UpFacts) host() *hostscan.Host { return f.Ledger.Host }

func (f *UpFacts) askDaemon(ctx context.Context) (err error) {
	if f.Exists() {
		if f.power, err = f.Daemon.State(ctx, f.Name); err != nil {
			return err
		}
		if f.autostarts, err = f.Daemon.Autostart(ctx, f.Name); err != nil {
			return err
		}
	}
	traits := plan.PlatformOf(f.Domain.Layout).Traits()
	offered, err := f.Daemon.Machine(ctx, traits.Arch, traits.Machine)
	if err != nil {
		return err
	}
	f.hasKVM, f.networks = offered.KVM, map[string]libvirtd.Network{}
	for _, name := range f.surroundings.Networks {
		if f.networks[name], err = f.Daemon.Network(ctx, name); err != nil {
			return err
		}
	}
	if f.IsDefined {
		return nil
	}
	f.definition, err = define.New(f.Domain, f.Facts, define.Options{BackupDir: f.Target.Path(define.SystemBackupDir)})
	if err != nil {
		return err
	}
	// A host that is not prepared yet cannot rehearse in full, so only a rejection counts.
	beforehand := f.definition.Result
	err = f.definition.Rehearse(ctx)
	f.definition.Result = beforehand
	return err
}

func (f *UpFacts) lookAtPaths(ctx context.Context) {
	account := f.Security.QEMU
	if f.surroundings.OwnAccount {
		account = nil
	}
	if account != nil && os.Geteuid() != 0 {
		f.notes = append(f.notes, "only root can tell whether QEMU's user may open the guest's disks")
		account = nil
	}
	for _, file := range f.surroundings.Files {
		if file.Path == f.SeedPath() && f.Seed != nil {
			continue // the seed step makes it
		}
		f.refusals = append(f.refusals, diskaccess.Check(ctx, file, account)...)
		if f.Security.AppArmor && !f.Domain.Unconfined {
			f.refusals = append(f.refusals, diskaccess.CheckAppArmor(ctx, file)...)
		}
	}
	f.lostBridges = list.Filter(f.surroundings.Bridges, func(name string) bool {
		_, err := net.InterfaceByName(name)
		return err != nil
	})
}

// mustStart reports whether the guest is off, or runs otherwise than it is to.
func (f *UpFacts) mustStart() bool {
	redefined := f.definition != nil && len(f.definition.Changes) > 0
	return f.power == libvirtd.Off || redefined || f.seedIsStale || !runsAsDefined(f.Ledger.Tenant(f.Name))
}

// runsAsDefined is false for a guest that was redefined since its start.
func runsAsDefined(t tenancy.Tenant) bool {
	if t.Live == nil {
		return true // it has begun to start since it was listed, and so with its present definition
	}
	// Both come from libvirt, and so are spelled alike. Pins can change in a running guest, and are left to validate.
	live, next := t.Live, t.Configured
	return reflect.DeepEqual(live.Devices, next.Devices) && reflect.DeepEqual(live.Cells, next.Cells) &&
		slices.Equal(live.NCCLFile, next.NCCLFile)
}
