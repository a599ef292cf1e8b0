// Package planning gathers what a plan depends on from outside: the spec, the
// host, the disks and the local libvirt daemon. The planner itself reads nothing.
package planning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/access/source"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// daemonPatience is short because a plan can be made without the daemon.
const daemonPatience = 10 * time.Second

// Request is a command line.
type Request struct {
	SpecPath string
	Flags    specfile.Flags
	URI      string // of the daemon to ask when the host is this machine
	Offline  bool   // ask no daemon
	Stdin    io.Reader
}

// Inputs is everything that a plan is a function of.
type Inputs struct {
	specfile.Options
	Host  *hostscan.Host
	Notes []string
	// SizesAssumed is set once a draft has had to do without the host's cores or memory.
	SizesAssumed bool

	// problems wait for Plan, to be reported with its own.
	problems error
}

// Gather reads the inputs. It fails only where there is no host to plan on.
func Gather(ctx context.Context, req Request) (*Inputs, error) {
	options, specErr := specfile.Load(req.SpecPath, req.Flags, req.Stdin)
	notes, diskErr := options.ProbeDisks()
	in := &Inputs{Options: options, Notes: notes, problems: errors.Join(specErr, diskErr)}
	var err error
	if in.Host, err = source.Open(ctx, options.From, req.Stdin); err != nil {
		return nil, errors.Join(exit.Input(in.problems), err)
	}
	if options.From == "" && in.problems == nil && !req.Offline {
		if err := in.askDaemon(ctx, req.URI); err != nil {
			in.Notes = append(in.Notes, fmt.Sprintf("planning for libvirt %s, and without knowing of other domains: %v", cmp.Or(in.LibvirtVersion, "9.0"), err))
		}
	}
	return in, nil
}

func (in *Inputs) askDaemon(ctx context.Context, uri string) error {
	ctx, cancel := context.WithTimeout(ctx, daemonPatience)
	defer cancel()
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	version, err := client.Version(ctx)
	if err != nil {
		return err
	}
	if in.LibvirtVersion == "" {
		in.LibvirtVersion = version.String()
	}
	domains, err := client.Domains(ctx)
	if err != nil {
		return err
	}
	for _, d := range domains {
		in.Neighbours = append(in.Neighbours, neighbour(d))
	}
	machine, err := client.Q35(ctx)
	if err != nil {
		return err
	}
	if !machine.KVM && !in.NoKVM {
		in.Notes = append(in.Notes, "libvirt offers no KVM on this host, and will refuse the domain; turn virtualization on in the firmware, or give --no-kvm for a test")
	}
	// The figure holds for the daemon's newest machine type only.
	if in.MaxVCPUs == 0 && in.Machine == "" && in.Base == nil {
		in.MaxVCPUs = machine.MaxVCPUs
	}
	return nil
}

// neighbour counts a CPU as held where a vCPU is pinned to it alone.
func neighbour(d libvirtd.Domain) plan.Neighbour {
	n := plan.Neighbour{Name: d.Name}
	for _, text := range []string{d.Config, d.Live} {
		g, _ := libvirt.Read(text) // what can be read of it is held all the same
		n.Devices = append(n.Devices, g.Addresses()...)
		for _, cpus := range g.Pins {
			if len(cpus) == 1 {
				n.CPUs = append(n.CPUs, cpus[0])
			}
		}
	}
	return n
}

// Problems returns what was wrong with the inputs themselves. Plan reports it too.
func (in *Inputs) Problems() error { return in.problems }

// Plan makes the plan, or reports every problem with the inputs at once.
func (in *Inputs) Plan() (*libvirt.Domain, error) { return in.plan(nil) }

func (in *Inputs) plan(tolerates func(remark.Problem) bool) (*libvirt.Domain, error) {
	domain, err := libvirt.Generate(in.Host, in.Spec, tolerates)
	return domain, exit.Input(errors.Join(in.problems, err))
}

// Paths lists the host's source and the guest's disks.
func (in *Inputs) Paths() []string {
	paths := []string{in.From, in.CDROM}
	for _, disk := range in.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}
