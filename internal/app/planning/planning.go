// Package planning gathers what a plan depends on from outside: the spec, the
// host, the disks and the host's libvirt daemon. The planner itself reads nothing.
package planning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// daemonPatience is short because a plan can be made without the daemon.
const daemonPatience = 10 * time.Second

// Request is a command line.
type Request struct {
	SpecPath string
	Flags    settings.Flags
	// URI names the daemon to ask. Without it, the default one is asked only where the host is this machine.
	URI     string
	Offline bool // no plan will be made, so this machine's tenants are not needed
	Stdin   io.Reader
	// DefaultBase is the domain to plan on where no --base is given.
	DefaultBase []byte
	// Guests holds the plans that up has not defined yet; "" for guestdir.System.
	Guests guestdir.Root
	// Scan reads this machine; nil for its real sysfs.
	Scan func() (*hostscan.Host, error)
}

func (req Request) openHost(ctx context.Context, from string) (*hostscan.Host, error) {
	if from == "" && req.Scan != nil {
		return req.Scan()
	}
	return source.Open(ctx, from, req.Stdin)
}

// Inputs is everything that a plan is a function of.
type Inputs struct {
	settings.Options
	Host    *hostscan.Host
	Tenants []tenancy.Tenant
	Notes   []string
	// QEMU is the daemon's release, or zero if not known. It is no part of the spec, which says what was asked for.
	QEMU version.Number
	// SizesAssumed is set once a draft has had to do without the host's cores or memory.
	SizesAssumed bool

	// problems wait for Plan, to be reported with its own.
	problems error
}

// Gather reads the inputs. It fails only where there is no host to plan on, or
// where the daemon that was named beside --from does not answer.
func Gather(ctx context.Context, req Request) (*Inputs, error) {
	options, specErr := settings.Load(req.SpecPath, req.Flags, req.Stdin)
	notes, diskErr := options.ProbeDisks()
	in := &Inputs{Options: options, Notes: notes}
	in.problems = errors.Join(specErr, diskErr, in.openBase(ctx, req))
	var err error
	if in.Host, err = req.openHost(ctx, in.From); err != nil {
		return nil, errors.Join(exit.Input(in.problems), err)
	}
	if wanted := in.From == "" && !req.Offline || in.From != "" && req.URI != ""; wanted && in.problems == nil {
		if err := in.findNeighbours(ctx, req); err != nil {
			return nil, err
		}
	} else if in.From != "" && req.URI == "" && !req.Offline && in.GPUs > 0 {
		in.Notes = append(in.Notes, "no libvirt daemon was asked, so --gpus counts every GPU as free of other domains; --connect names the host's")
	}
	return in, nil
}

// findNeighbours asks the daemon, and reads up's pending plans if the host is this machine.
func (in *Inputs) findNeighbours(ctx context.Context, req Request) error {
	here := in.From == ""
	domains, localDaemon, err := in.askDaemon(ctx, req.URI)
	if err != nil && !here {
		return fmt.Errorf("%w\nwithout --connect, --from asks no daemon", err)
	} else if err != nil {
		in.Notes = append(in.Notes, fmt.Sprintf("planning for libvirt %s, and without knowing of other domains: %v", cmp.Or(in.LibvirtVersion, "9.0 or later"), err))
	}
	var pending map[string][]byte
	if here || localDaemon {
		if pending, err = cmp.Or(req.Guests, guestdir.System).Pending(); err != nil {
			in.Notes = append(in.Notes, fmt.Sprintf("planning without knowing of every guest that up has begun: %v", err))
		}
	}
	in.Tenants = Ledger(in.Host, domains, pending).Tenants
	return nil
}

// openBase reads a base that is not a file.
func (in *Inputs) openBase(ctx context.Context, req Request) error {
	if in.BasePath == "" && in.BaseName == "" && req.DefaultBase != nil {
		in.Base = req.DefaultBase
		// The same flags may have made that domain.
		in.SecureBoot = in.SecureBoot && !libvirt.HasSecureBoot(in.Base)
	}
	if in.BaseName == "" {
		return nil
	}
	if in.Name == in.BaseName {
		in.Name = "" // the base's own, even where it was given by UUID
	}
	if in.From != "" && req.URI == "" {
		return fmt.Errorf("--base: there is no file %q; for a domain of that name, give the host's libvirt with --connect", in.BaseName)
	}
	base, err := source.OpenDomain(ctx, in.BaseName, req.URI, req.Stdin)
	if err == nil {
		in.Base = base.XML
		in.From, err = base.HostSource(in.From)
	}
	if err != nil {
		// It is as likely to be a mistyped file as a name.
		return exit.Inputf("--base: %w", err)
	}
	return nil
}

// askDaemon takes the daemon's version and limits, and returns its domains and whether it runs on this machine.
func (in *Inputs) askDaemon(ctx context.Context, uri string) (domains []libvirtd.Domain, local bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = client.Close() }()
	domains, err = client.Domains(ctx)
	if err == nil {
		err = in.takeLimits(ctx, client)
	}
	return domains, client.Local(), err
}

func (in *Inputs) takeLimits(ctx context.Context, client libvirtd.Daemon) error {
	release, err := client.Version(ctx)
	if err != nil {
		return err
	}
	if in.LibvirtVersion == "" {
		in.LibvirtVersion = release.String()
	}
	// A daemon without a QEMU for its own architecture has no answer, and may still emulate the guest's.
	if in.QEMU, err = client.QEMUVersion(ctx); err != nil && !libvirtd.Answered(err) {
		return err
	}
	hostPlatform, _ := platform.For(cmp.Or(in.Host.Arch, platform.ArchOf(in.Machine))) // planning refuses a host that has none
	machine, err := client.Machine(ctx, hostPlatform.Traits().Arch, hostPlatform.Traits().Machine)
	if err != nil {
		return err
	}
	// Planning reports what is wrong with the base.
	if base, _ := libvirt.Read(in.Base); !machine.KVM && !in.NoKVM && !base.Emulated {
		in.Notes = append(in.Notes, "libvirt offers no KVM on this host, and will refuse the domain; turn virtualization on in the firmware, or give --no-kvm for a test")
	}
	// The figure holds for the daemon's newest machine type only.
	if in.MaxVCPUs == 0 && in.Machine == "" && in.Base == nil {
		in.MaxVCPUs = machine.MaxVCPUs
	}
	return nil
}

// Problems returns what was wrong with the inputs themselves. Plan reports it too.
func (in *Inputs) Problems() error { return in.problems }

// Plan makes the plan, or reports every problem with the inputs at once.
func (in *Inputs) Plan() (*libvirt.Domain, error) { return in.plan(nil) }

func (in *Inputs) plan(tolerates func(remark.Problem) bool) (*libvirt.Domain, error) {
	domain, err := libvirt.Generate(tenancy.Ledger{Host: in.Host, Tenants: in.Tenants}, in.Spec, plan.Options{QEMU: in.QEMU, Tolerates: tolerates})
	return domain, exit.Input(errors.Join(in.problems, err))
}

// Paths lists the host's source, its partition list and the guest's disks.
func (in *Inputs) Paths() []string {
	paths := []string{in.From, in.PartitionsPath, in.ModuleIDsPath, in.CDROM}
	for _, disk := range in.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}
