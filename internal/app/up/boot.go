package up

import (
	"context"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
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
	install, refusals, err := units.Install(ctx, boot)
	if apply && len(refusals) > 0 {
		err = hostprep.Plan{Refusals: refusals}.Err()
	}
	if err != nil {
		return nil, err
	}
	a.refuseFor(refusals)
	return take(ctx, install, apply)
}

func (a *ascent) refuseFor(refusals finding.List) {
	for _, text := range hostprep.Describe(refusals) {
		a.outcome.refuse("%s", text)
	}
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
