// Package planning gathers what a plan depends on from outside: the spec, the
// host, the disks and the local libvirt daemon. The generator itself reads nothing.
package planning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/access/source"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
)

// daemonPatience is short because a plan can be made without the daemon.
const daemonPatience = 10 * time.Second

// Request is a command line.
type Request struct {
	SpecPath string
	Flags    specfile.Flags
	URI      string // of the daemon to ask when the host is this machine
	Offline  bool   // ask no daemon
	Skim     bool   // the caller wants no more of the host than Plan does
	Stdin    io.Reader
}

// Inputs is everything that a plan is a function of.
type Inputs struct {
	specfile.Options
	Host  *hostscan.Host
	Notes []string

	// problems wait for Plan, to be reported with its own.
	problems error
}

// Gather reads the inputs. It fails only where there is no host to plan on.
func Gather(ctx context.Context, req Request) (*Inputs, error) {
	options, specErr := specfile.Load(req.SpecPath, req.Flags, req.Stdin)
	notes, diskErr := options.ProbeDisks()
	in := &Inputs{Options: options, Notes: notes, problems: errors.Join(specErr, diskErr)}
	open := source.Open
	if req.Skim {
		open = source.Skim
	}
	var err error
	if in.Host, err = open(ctx, options.From, req.Stdin); err != nil {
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
func neighbour(d libvirtd.Domain) generator.Neighbour {
	n := generator.Neighbour{Name: d.Name}
	for _, dom := range []*libvirtxml.Domain{d.Config, d.Live} {
		if dom == nil {
			continue
		}
		n.Devices = append(n.Devices, domainxml.Passed(dom)...)
		for _, cpus := range layoutcheck.PinsOf(dom) {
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
func (in *Inputs) Plan(ctx context.Context) (*generator.Plan, error) {
	plan, err := generator.New(in.Host, in.Spec)
	if _, skimmed := in.Host.Lacks(hostscan.FactChipset); skimmed && in.From != "-" && (err != nil || takesChipset(plan, in.Host)) {
		if in.Host, err = source.Open(ctx, in.From, nil); err != nil {
			return nil, err
		}
		plan, err = generator.New(in.Host, in.Spec)
	}
	if err = errors.Join(in.problems, err); err != nil {
		return nil, exit.Input(err)
	}
	return plan, nil
}

// takesChipset reports whether plan passes a function whose details a skim leaves out.
func takesChipset(plan *generator.Plan, h *hostscan.Host) bool {
	return slices.ContainsFunc(h.OfKind(hostscan.KindOther), func(d hostscan.Device) bool {
		_, passed := plan.GuestAddress(d.Address)
		return passed && d.Parent == nil
	})
}

// Paths lists the host's source and the guest's disks.
func (in *Inputs) Paths() []string {
	paths := []string{in.From, in.CDROM}
	for _, disk := range in.Disks {
		paths = append(paths, disk.Path)
	}
	return paths
}

// DomainMode is the mode for a new file that holds the domain. A base's passwords end up in it.
func (in *Inputs) DomainMode() fs.FileMode {
	if in.Base != nil {
		return 0o600
	}
	return 0o644
}

// Files returns what --out-dir holds.
func (in *Inputs) Files(plan *generator.Plan) ([]atomicfile.File, error) {
	n, err := needs.OfXML(in.Host, plan.DomainXML())
	if err != nil {
		return nil, err
	}
	settings, err := n.Settings()
	return []atomicfile.File{
		{Name: "domain.xml", Data: plan.DomainXML(), Mode: in.DomainMode()},
		{Name: "nccl-topo.xml", Data: plan.NCCLTopology(), Mode: 0o644},
		{Name: "guest.env", Data: plan.GuestEnv(), Mode: 0o644},
		{Name: "host-settings.json", Data: settings, Mode: 0o644},
	}, err
}
