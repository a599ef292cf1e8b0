package planning

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
)

// DefaultName is that of a domain that is given no other.
const DefaultName = "gpu-guest"

// Opened is a domain, and where it was found.
type Opened struct {
	*libvirt.Domain
	Source source.Domain // zero for one that was planned just now
}

// OpenDomain returns the domain that check and prepare are about, with its host:
// the one in a file or of a name, or without either the one that generate would write.
func OpenDomain(ctx context.Context, fileOrName string, req Request) (*Inputs, Opened, error) {
	if fileOrName == "" {
		in, err := Gather(ctx, req)
		if err != nil {
			return nil, Opened{}, err
		}
		domain, err := in.Draft()
		return in, Opened{Domain: domain}, err
	}
	found, err := LoadDomain(ctx, fileOrName, req)
	if err != nil {
		return nil, Opened{}, err
	}
	if req.Flags["from"] == nil && found.Remote {
		from, err := found.HostSource("")
		if err != nil {
			return nil, Opened{}, err
		}
		req.Flags = settings.Flags{"from": {from}}
	}
	req.Offline, req.URI = true, ""
	in, err := Gather(ctx, req)
	if err != nil {
		return nil, Opened{}, err
	}
	domain, err := ReadDomain(found.XML)
	return in, Opened{domain, found}, cmp.Or(err, exit.Input(in.problems))
}

// Draft is Plan, but goes on past the host's faults, which check is there to report, and past gaps for which it skips.
func (in *Inputs) Draft() (*libvirt.Domain, error) {
	return in.plan(func(p remark.Problem) bool {
		in.SizesAssumed = in.SizesAssumed || p.Kind == remark.UnknownSize
		return p.Kind != remark.Other
	})
}

// ReadDomain reads a domain that has a name and passes devices through.
func ReadDomain(text []byte) (*libvirt.Domain, error) {
	g, err := libvirt.Read(text)
	switch {
	case err != nil:
		return nil, exit.Inputf("the domain: %w", err)
	case len(g.Devices) == 0:
		return nil, exit.Inputf("the domain: it passes no PCI device through")
	case g.Name == "":
		return nil, exit.Inputf("the domain: it has no <name>")
	}
	return &libvirt.Domain{Layout: g, XML: text}, nil
}

// Settings lists the flags of the request that shape a plan, without their dashes.
func (req Request) Settings() []string {
	flags := slices.DeleteFunc(slices.Sorted(maps.Keys(req.Flags)), func(flag string) bool { return flag == "from" || flag == "out-dir" })
	if req.SpecPath != "" {
		flags = append(flags, "spec")
	}
	return flags
}

// LoadDomain reads a domain that is taken as it is, and so refuses a request that would plan one.
func LoadDomain(ctx context.Context, fileOrName string, req Request) (source.Domain, error) {
	if err := req.plansNothing(fileOrName); err != nil {
		return source.Domain{}, err
	}
	found, err := source.OpenDomain(ctx, fileOrName, req.URI, req.Stdin)
	// A name that no daemon can be asked for is as likely to be a mistyped file.
	return found, exit.Input(err)
}

func (req Request) plansNothing(fileOrName string) error {
	if extra := req.Settings(); len(extra) > 0 {
		return exit.Inputf("a domain is given, so there is nothing to plan with --%s; give one or the other, or give the domain as --base", strings.Join(extra, ", --"))
	}
	if from := req.Flags["from"]; fileOrName == "-" && from != nil && from[0] == "-" {
		return exit.Inputf("only one of the domain and --from can read standard input")
	}
	return nil
}

// Identify returns the name of the domain that OpenDomain would give, and its host's
// source. It does not look at that host, and takes a name on trust: the domain may be gone.
func Identify(fileOrName string, req Request) (name, from string, err error) {
	options, err := settings.Load(req.SpecPath, req.Flags, req.Stdin)
	name, text := cmp.Or(options.Name, options.BaseName), options.Base
	if fileOrName != "" && err == nil {
		err = req.plansNothing(fileOrName)
		if !source.IsDomainFile(fileOrName) {
			name = fileOrName
		} else if err == nil {
			text, err = input.Load(fileOrName, req.Stdin)
		}
	}
	if err == nil && name == "" && text != nil {
		name, err = NameIn(text)
	}
	return cmp.Or(name, DefaultName), options.From, exit.Input(err)
}

// NameIn returns the name of a domain, whatever else is wrong with it.
func NameIn(text []byte) (string, error) {
	g, err := libvirt.Read(text)
	if g.Name == "" {
		return "", exit.Inputf("the domain: %w", cmp.Or(err, errors.New("it has no <name>")))
	}
	return g.Name, nil
}

// NameOf returns the name that an argument stands for: that of the domain in a file, or else the argument itself.
func NameOf(fileOrName string, stdin io.Reader) (string, error) {
	// A file that only shares the domain's name is likely its disk.
	if !strings.Contains(fileOrName, "/") && !strings.HasSuffix(fileOrName, ".xml") && fileOrName != "-" {
		return fileOrName, nil
	}
	name, _, err := Identify(fileOrName, Request{Stdin: stdin})
	return name, err
}
