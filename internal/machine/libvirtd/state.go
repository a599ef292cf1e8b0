package libvirtd

import (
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
