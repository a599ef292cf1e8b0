package libvirtd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
)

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
	state, err := call(ctx, c, func() (State, error) {
		ref, err := c.rpc.DomainLookupByName(name)
		if err != nil {
			return "", err
		}
		state, reason, err := c.rpc.DomainGetState(ref, 0)
		return stateOf(libvirt.DomainState(state), reason), err
	})
	switch {
	case libvirt.IsNotFound(err):
		return Off, nil
	case err != nil:
		return "", fmt.Errorf("cannot read the state of %s: %w", name, err)
	}
	return state, nil
}

func stateOf(state libvirt.DomainState, reason int32) State {
	paused := state == libvirt.DomainPaused
	switch why := libvirt.DomainPausedReason(reason); {
	case state == libvirt.DomainShutoff:
		return Off
	case paused && why == libvirt.DomainPausedStartingUp:
		return Starting
	case paused && why != libvirt.DomainPausedShuttingDown, state == libvirt.DomainPmsuspended, state == libvirt.DomainCrashed:
		return Halted
	}
	return Running
}

// AskToShutDown asks a guest to, through its agent or else its power button. The guest may take no notice.
func (c *Client) AskToShutDown(ctx context.Context, name string) error {
	// libvirt waits a minute for an agent that does not answer.
	_, err := callWithin(ctx, c, c.limit+time.Minute, func() (struct{}, error) {
		ref, err := c.rpc.DomainLookupByName(name)
		if err == nil {
			err = c.rpc.DomainShutdown(ref)
		}
		return struct{}{}, err
	})
	return err
}

// Autostart reports whether a domain starts with its host. One that is not defined does not.
func (c *Client) Autostart(ctx context.Context, name string) (bool, error) {
	on, err := call(ctx, c, func() (int32, error) {
		ref, err := c.rpc.DomainLookupByName(name)
		if err != nil {
			return 0, err
		}
		return c.rpc.DomainGetAutostart(ref)
	})
	if err != nil && !libvirt.IsNotFound(err) {
		return false, fmt.Errorf("cannot read whether %s starts with the host: %w", name, err)
	}
	return on != 0, nil
}

// SetAutostart sets whether a defined domain starts with its host.
func (c *Client) SetAutostart(ctx context.Context, name string, on bool) error {
	var flag int32
	if on {
		flag = 1
	}
	_, err := call(ctx, c, func() (struct{}, error) {
		ref, err := c.rpc.DomainLookupByName(name)
		if err == nil {
			err = c.rpc.DomainSetAutostart(ref, flag)
		}
		return struct{}{}, err
	})
	if err != nil {
		return fmt.Errorf("cannot set whether %s starts with the host: %w", name, err)
	}
	return nil
}

// Network is the state of a virtual network.
type Network struct{ Exists, Active, Autostart bool }

// Network returns the zero Network where there is none of that name.
func (c *Client) Network(ctx context.Context, name string) (Network, error) {
	network, err := call(ctx, c, func() (Network, error) {
		ref, err := c.rpc.NetworkLookupByName(name)
		if err != nil {
			return Network{}, err
		}
		active, activeErr := c.rpc.NetworkIsActive(ref)
		autostart, autostartErr := c.rpc.NetworkGetAutostart(ref)
		return Network{Exists: true, Active: active != 0, Autostart: autostart != 0}, cmp.Or(activeErr, autostartErr)
	})
	if hasCode(err, libvirt.ErrNoNetwork, libvirt.ErrNoSupport) {
		return Network{}, nil
	}
	return network, err
}
