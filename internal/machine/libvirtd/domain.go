package libvirtd

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"

	"github.com/vmtopo/vmtopo/internal/base/exit"
)

// Domain is a domain that the daemon knows.
type Domain struct {
	Name       string
	UUID       string
	Running    bool   // it has a QEMU process, which may be paused or still starting
	Persistent bool   // false for one made by 'virsh create'
	Config     string // the XML that the next start uses, without passwords
	Live       string // the XML of what runs now; empty unless Running
}

// Domains returns every domain, running or not, by name.
func (c *Client) Domains(ctx context.Context) (domains []Domain, err error) {
	refs, err := call(ctx, c, "list domains", func() ([]libvirt.Domain, error) {
		refs, _, err := c.rpc.ConnectListAllDomains(1, 0)
		return refs, err
	})
	slices.SortFunc(refs, func(a, b libvirt.Domain) int { return strings.Compare(a.Name, b.Name) })
	for _, ref := range refs {
		d, err := call(ctx, c, "read domain "+ref.Name, func() (Domain, error) { return c.describe(ref) })
		if err == nil {
			domains = append(domains, d)
		} else if !hasCode(err, libvirt.ErrNoDomain) { // one may have gone since it was listed
			return nil, err
		}
	}
	return domains, err
}

func (c *Client) describe(ref libvirt.Domain) (Domain, error) {
	persistent, err := c.rpc.DomainIsPersistent(ref)
	if err != nil {
		return Domain{}, err
	}
	d := Domain{Name: ref.Name, UUID: uuid.UUID(ref.UUID).String(), Running: ref.ID >= 0, Persistent: persistent != 0}
	if d.Config, err = c.rpc.DomainGetXMLDesc(ref, libvirt.DomainXMLInactive); err == nil && d.Running {
		d.Live, err = c.rpc.DomainGetXMLDesc(ref, 0)
	}
	return d, err
}

// Definition returns the XML that the domain's next start uses, passwords included.
func (c *Client) Definition(ctx context.Context, name string) (string, error) {
	return call(ctx, c, "read the definition of "+name, about(c, name, func(ref libvirt.Domain) (string, error) {
		return c.rpc.DomainGetXMLDesc(ref, libvirt.DomainXMLInactive|libvirt.DomainXMLSecure)
	}))
}

func about[T any](c *Client, name string, request func(libvirt.Domain) (T, error)) func() (T, error) {
	return func() (none T, err error) {
		ref, err := c.rpc.DomainLookupByName(name)
		if err != nil {
			return none, err
		}
		return request(ref)
	}
}

func (c *Client) command(
	ctx context.Context, name string, limit time.Duration, request func(libvirt.Domain) error,
) error {
	_, err := callWithin(ctx, c, limit, about(c, name, func(ref libvirt.Domain) (struct{}, error) {
		return struct{}{}, request(ref)
	}))
	return err
}

// Define validates domainXML and stores it. XML that libvirt rejects is bad input.
func (c *Client) Define(ctx context.Context, domainXML string) error {
	_, err := callWithin(ctx, c, c.limit, func() (libvirt.Domain, error) {
		return c.rpc.DomainDefineXMLFlags(domainXML, libvirt.DomainDefineValidate)
	})
	// libvirt gives mistakes in XML a dozen codes, "internal error" among them,
	// so it is the refusals for other reasons that are listed.
	if Answered(err) && !hasCode(err, libvirt.ErrOperationDenied, libvirt.ErrAccessDenied, libvirt.ErrAuthFailed,
		libvirt.ErrSystemError, libvirt.ErrNoMemory, libvirt.ErrOperationTimeout, libvirt.ErrRPC) {
		return exit.Input(err)
	}
	return err
}

// Rehearse has libvirt parse domainXML and build its QEMU command line, storing
// nothing and skipping the schema. An error is marked as bad input where the XML
// is surely at fault; otherwise the host may only lack what a start would need.
//
// libvirt 9.0 creates a tap device for every <interface>, so leave those out.
func (c *Client) Rehearse(ctx context.Context, domainXML string) error {
	_, err := callWithin(ctx, c, c.limit, func() (string, error) {
		return c.rpc.ConnectDomainXMLToNative("qemu-argv", domainXML, 0)
	})
	if hasCode(err, libvirt.ErrXMLError, libvirt.ErrXMLDetail) {
		return exit.Input(err)
	}
	return err
}

// Start boots the domain and waits up to limit for QEMU to run it. When the wait
// ends early, the start carries on in the daemon.
func (c *Client) Start(ctx context.Context, name string, limit time.Duration) error {
	return c.command(ctx, name, limit, c.rpc.DomainCreate)
}

// Domain returns the domain with the given name or UUID.
func (c *Client) Domain(ctx context.Context, name string) (Domain, error) {
	domains, err := c.Domains(ctx)
	if err != nil {
		return Domain{}, err
	}
	var names []string
	for _, d := range domains {
		if d.Name == name || d.UUID == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	others := cmp.Or(strings.Join(names, ", "), "none at all")
	return Domain{}, exit.Inputf("there is no domain %q; %s has %s", name, c.URI(), others)
}
