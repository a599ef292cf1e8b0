package machine

import (
	"context"
	"errors"
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// Domain is a domain as it was found, parsed once.
type Domain struct {
	*libvirt.Domain
	// Damage says why the Layout holds only a part of it.
	Damage error
	File   string // "" for one that the daemon holds
	// URI is that of the daemon that holds it. For a file it is the URI that was given.
	URI string
}

// ParseDomain reads a domain's text, as far as that can be done.
func ParseDomain(text []byte) Domain {
	domain, damage := libvirt.Parse(text)
	return Domain{Domain: domain, Damage: damage}
}

// Domain finds the domain in a file, or else the daemon's definition of that name.
// The definition has its passwords, unless the connection is read-only.
func (t *Target) Domain(ctx context.Context, fileOrName string) (Domain, error) {
	if fileOrName == "-" && t.From == "-" {
		return Domain{}, exit.Inputf("only one of the domain and --from can read standard input")
	}
	if !input.IsDomainFile(fileOrName) {
		return t.Definition(ctx, fileOrName)
	}
	text, err := input.Load(fileOrName, t.Stdin)
	if err != nil {
		return Domain{}, exit.Input(err)
	}
	d := ParseDomain(text)
	d.File, d.URI = fileOrName, t.URI
	return d, nil
}

// Definition is [Target.Domain] for a name or a UUID that is no file's.
func (t *Target) Definition(ctx context.Context, name string) (Domain, error) {
	daemon, err := t.Daemon(ctx)
	if err != nil {
		const text = "there is no file %q, and libvirt cannot be asked for a domain of that name: %w"
		return Domain{}, fmt.Errorf(text, name, err)
	}
	listed, err := daemon.Domain(ctx, name)
	if err != nil {
		return Domain{}, err
	}
	text, err := daemon.Definition(ctx, listed.Name)
	if libvirtd.Answered(err) {
		text, err = listed.Config, nil
	}
	d := ParseDomain([]byte(text))
	d.URI = daemon.URI()
	return d, err
}

// Label names the domain in an error.
func (d Domain) Label() string {
	if d.File == "" {
		return "the domain"
	}
	return input.Name(d.File)
}

// Named fails unless the domain has a name, whatever else is wrong with it.
func (d Domain) Named() error {
	if d.Name != "" {
		return nil
	}
	if d.Damage != nil {
		return exit.Inputf("%s: %w", d.Label(), d.Damage)
	}
	return exit.Inputf("%s: it has no <name>", d.Label())
}

// Passing fails unless the domain is sound and passes devices through.
func (d Domain) Passing() error {
	err := d.Damage
	if err == nil && len(d.Devices) == 0 {
		err = errors.New("it passes no PCI device through")
	}
	if err != nil {
		return exit.Inputf("%s: %w", d.Label(), err)
	}
	return nil
}
