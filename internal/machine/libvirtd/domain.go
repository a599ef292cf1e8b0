package libvirtd

import (
	"cmp"
	"context"
	"fmt"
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

// State is what a domain is doing.
type State string

// The states. Each completes "the domain is".
const (
	Off      State = "shut off" // or not defined at all
	Starting State = "starting"
	Running  State = "running" // which it also is while it shuts down
	Halted   State = "paused, suspended or crashed"
)

// State returns a domain's state. It is Off only once libvirt has given its devices back.
func (c *Client) State(ctx context.Context, name string) (State, error) {
	state, err := call(ctx, c, "read the state of "+name, about(c, name, func(ref libvirt.Domain) (State, error) {
		state, reason, err := c.rpc.DomainGetState(ref, 0)
		return stateOf(libvirt.DomainState(state), reason), err
	}))
	if hasCode(err, libvirt.ErrNoDomain) {
		return Off, nil
	}
	return state, err
}

func stateOf(state libvirt.DomainState, reason int32) State {
	paused := state == libvirt.DomainPaused
	switch why := libvirt.DomainPausedReason(reason); {
	case state == libvirt.DomainShutoff:
		return Off
	case paused && why == libvirt.DomainPausedStartingUp:
		return Starting
	case paused && why != libvirt.DomainPausedShuttingDown,
		state == libvirt.DomainPmsuspended, state == libvirt.DomainCrashed:
		return Halted
	}
	return Running
}

// AskToShutDown asks a guest to, through its agent or else its power button. The guest may take no notice.
func (c *Client) AskToShutDown(ctx context.Context, name string) error {
	// libvirt waits a minute for an agent that does not answer.
	return c.command(ctx, name, c.limit+time.Minute, c.rpc.DomainShutdown)
}

// Autostart reports whether a domain starts with its host. One that is not defined does not.
func (c *Client) Autostart(ctx context.Context, name string) (bool, error) {
	on, err := call(ctx, c, "read whether "+name+" starts with the host", about(c, name, c.rpc.DomainGetAutostart))
	if hasCode(err, libvirt.ErrNoDomain) {
		return false, nil
	}
	return on != 0, err
}

// SetAutostart sets whether a defined domain starts with its host.
func (c *Client) SetAutostart(ctx context.Context, name string, on bool) error {
	var flag int32
	if on {
		flag = 1
	}
	err := c.command(ctx, name, c.limit, func(ref libvirt.Domain) error { return c.rpc.DomainSetAutostart(ref, flag) })
	if err != nil {
		err = fmt.Errorf("cannot set whether %s starts with the host: %w", name, err)
	}
	return err
}
