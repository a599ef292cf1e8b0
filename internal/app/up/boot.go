package up

import (
	"context"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
)

// setUpBoot lets the guest start with the host only once the units and the hook guard that start.
func (a *ascent) setUpBoot(ctx context.Context, apply bool) (result, error) {
	changes, err := a.installUnits(ctx, apply)
	if err != nil || a.Autostart == nil {
		return changing(changes...), err
	}
	more, err := a.guest.setAutostart(ctx, *a.Autostart, apply)
	return changing(append(changes, more...)...), err
}

func (a *ascent) installUnits(ctx context.Context, apply bool) (changes []string, err error) {
	units := a.machine.units()
	boot := units.BootFor(a.machine.Program, a.in.Host, a.domain, a.AllowSharedSwitch)
	if !a.here() {
		return []string{"install " + boot.Unit() + ", which prepares the host at every boot, and its libvirt hook"}, nil
	}
	if !bootunit.HasSystemd() && a.Autostart != nil && *a.Autostart {
		a.outcome.refuse("this host has no systemctl, so nothing prepares it at boot; leave out --autostart")
	} else if !bootunit.HasSystemd() {
		a.outcome.note("this host has no systemctl, so nothing prepares it at boot; run up again after each one")
	}
	changes, err = units.Install(ctx, boot, apply)
	if exit.StatusOf(err) == exit.BadInput && !apply {
		a.outcome.refuse("%v", err)
		err = nil
	}
	return changes, err
}

// setAutostart returns a line for the change, if one is needed. Without apply it makes none.
func (g vm) setAutostart(ctx context.Context, on, apply bool) (changes []string, err error) {
	isOn := false
	if g.client != nil {
		isOn, err = g.client.Autostart(ctx, g.name)
	}
	if err != nil || isOn == on {
		return nil, err
	}
	change := "start the guest with the host"
	if !on {
		change = "no longer " + change
	}
	if apply {
		err = g.client.SetAutostart(ctx, g.name, on)
	}
	return []string{change}, err
}
