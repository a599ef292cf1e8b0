package libvirtd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// Why a guest agent cannot be asked.
var (
	ErrNotRunning     = errors.New("the domain is not running")
	ErrNoAgentChannel = errors.New("the domain has no guest agent channel")
	ErrAgentSilent    = errors.New("the guest agent does not answer")
	ErrAgentForbidden = errors.New("libvirt does not let this user command the guest agent")
)

// AgentCommand sends one JSON command to a domain's QEMU guest agent, and returns
// its JSON reply. The reply, and the text of an error, come from the guest and
// are untrusted. libvirt marks the domain as tainted (custom-ga-command).
func (c *Client) AgentCommand(ctx context.Context, domain, command string, limit time.Duration) (string, error) {
	reply, err := callWithin(ctx, c, limit+c.limit, about(c, domain, func(ref libvirt.Domain) ([]string, error) {
		reply, err := c.rpc.QEMUDomainAgentCommand(ref, command, int32(max(limit/time.Second, 1)), 0)
		if hasCode(err, libvirt.ErrOperationInvalid) {
			return nil, c.whyInvalid(ref, err)
		}
		return reply, err
	}))
	switch {
	case hasCode(err, libvirt.ErrNoDomain):
		return "", ErrNotRunning
	case hasCode(err, libvirt.ErrArgumentUnsupported):
		return "", ErrNoAgentChannel
	case hasCode(err, libvirt.ErrAgentUnresponsive, libvirt.ErrAgentUnsynced, libvirt.ErrOperationTimeout):
		return "", ErrAgentSilent
	case hasCode(err, libvirt.ErrOperationDenied, libvirt.ErrAccessDenied):
		return "", fmt.Errorf("%w: %w", ErrAgentForbidden, err)
	case err != nil:
		return "", err
	case len(reply) == 0:
		return "", ErrAgentSilent
	}
	return reply[0], nil
}

// whyInvalid is needed because libvirt says "not running" of a paused domain
// too, and a domain is paused while it starts.
func (c *Client) whyInvalid(ref libvirt.Domain, refusal error) error {
	active, err := c.rpc.DomainIsActive(ref)
	switch {
	case err != nil:
		return err
	case active == 0:
		return ErrNotRunning
	}
	return fmt.Errorf("the domain is paused or still starting: %w", refusal)
}
