package up

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/audit"
	"github.com/vmtopo/vmtopo/internal/app/check"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/diskaccess"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/report/cause"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// check finds what needs a person and belongs to no later step. It has nothing to apply.
func (a *ascent) check(ctx context.Context, apply bool) (result, error) {
	if apply {
		return a.checked, nil
	}
	o, h, g := a.outcome, a.in.Host, a.domain.Layout
	all := check.Through(ctx, a.guest.client, a.in, g)
	if a.file.XML != nil {
		// validate would fail for these, after all the changes.
		known := all.IDs()
		all = append(all, slices.DeleteFunc(audit.Run(h, g).Findings, func(f finding.Finding) bool { return slices.Contains(known, f.ID) })...)
	}
	o.Findings = slices.DeleteFunc(slices.Concat(all.With(finding.Fail), all.With(finding.Warn)), func(f finding.Finding) bool {
		// The prepare step refuses under lockdown, in the same words.
		return f.Remedy.By == finding.Prepare || f.ID == finding.KernelLockdown
	})
	if a.file.XML != nil || !a.toDefine {
		origin := remedy.Origin{Host: h, Guest: g, XML: a.domain.XML, File: a.file.File, URI: a.uri(), From: a.in.From}
		o.Findings = origin.Complete(o.Findings)
	}
	for _, c := range cause.Of(o.Findings.With(finding.Fail), false) {
		parts := slices.Concat([]string{c.Summary}, c.Evidence[:min(1, len(c.Evidence))], c.Advice, []string{c.Command})
		o.Obstacles = append(o.Obstacles, termtext.Text(strings.TrimSpace(strings.Join(parts, "\n"))))
	}
	if a.unfit != nil && !o.Findings.Failed() {
		o.refuse("%v", a.unfit)
	}
	a.checkTenants()
	if err := a.checkSurroundings(ctx); err != nil {
		return result{}, err
	}
	a.checked = idle(fmt.Sprintf("made %s of the host, of which %d could not look",
		termtext.Count(len(all.IDs()), "check"), len(all.With(finding.Skip).IDs())))
	return a.checked, nil
}

func (a *ascent) uri() string {
	if a.guest.client == nil {
		return ""
	}
	return a.guest.client.URI()
}

// checkTenants refuses the devices of another guest in up's care, whether or not that runs yet.
// The planner passes those over by itself, but takes what is named.
func (a *ascent) checkTenants() {
	guests := a.machine.guests()
	if a.here() {
		a.outcome.note(guests.Abandoned(func(name string) bool {
			return name == a.guest.name || slices.ContainsFunc(a.in.Tenants, func(n tenancy.Tenant) bool { return n.Name == name })
		})...)
	}
	for _, n := range a.in.Tenants {
		shared := slices.DeleteFunc(slices.Clone(n.Devices), func(d hostscan.Address) bool { return !a.domain.Passes(d) })
		state, _ := guests.Of(n.Name).State() // a damaged one has failed the listing of the tenants
		if n.Name != a.guest.name && len(shared) > 0 && state.Domain != "" && a.here() {
			a.outcome.refuse("up has given %s to %s; choose other devices, or first run: vmtopo down --apply -- %s",
				topo.NamesOf(a.in.Host).List(shared), n.Name, shellword.Quote(n.Name))
		}
	}
}

// checkSurroundings looks for what would fail the start or the validation, when the host has been changed already.
func (a *ascent) checkSurroundings(ctx context.Context) error {
	o := a.outcome
	s, err := libvirt.SurroundingsOf(a.domain.XML, a.seedPath())
	if err != nil {
		return err
	}
	hasDrive := slices.ContainsFunc(a.domain.HostDevices(a.in.Host), func(d hostscan.Device) bool { return d.Kind() == hostscan.KindNVMe })
	if !s.HasMedium && !hasDrive {
		advice := "give it an image with --disk"
		if a.file.XML != nil {
			advice = "add a disk to the file, or give the file as --base and an image with --disk"
		}
		o.refuse("%s has nothing to boot from; %s", a.guest.name, advice)
	}
	if !s.HasAgent && a.Validate.SSH == "" {
		o.refuse("%s has no channel for the guest agent, through which it is validated; give --ssh, or add the channel org.qemu.guest_agent.0", a.guest.name)
	}
	a.checkSeedMACs(s)
	if a.here() {
		a.checkPaths(ctx, s)
	} else {
		o.note("--from does not show whether the guest's disks and bridges exist")
	}
	if a.guest.client == nil {
		return nil
	}
	return a.checkDaemon(ctx, s)
}

func (a *ascent) checkPaths(ctx context.Context, s libvirt.Surroundings) {
	account := a.security.QEMU
	if s.OwnAccount {
		account = nil
	}
	if account != nil && os.Geteuid() != 0 {
		a.outcome.note("only root can tell whether QEMU's user may open the guest's disks")
		account = nil
	}
	for _, file := range s.Files {
		if file.Path == a.seedPath() && a.seed != nil {
			continue // the seed step makes it
		}
		a.refuseFor(diskaccess.Check(ctx, file, account))
		if !a.security.AppArmor || a.domain.Unconfined {
			continue
		}
		a.refuseFor(diskaccess.CheckAppArmor(ctx, file))
	}
	for _, bridge := range s.Bridges {
		if _, err := net.InterfaceByName(bridge); err != nil {
			a.outcome.refuse("the host has no bridge %s; make it, or name another", bridge)
		}
	}
}

func (a *ascent) checkDaemon(ctx context.Context, s libvirt.Surroundings) error {
	o := a.outcome
	traits := plan.PlatformOf(a.domain.Layout).Traits()
	machine, err := a.guest.client.Machine(ctx, traits.Arch, traits.Machine)
	if err != nil {
		return err
	}
	if !machine.KVM && !a.domain.Emulated {
		o.refuse("libvirt offers no KVM on this host; turn virtualization on in the firmware, or for a test plan the guest with --no-kvm")
	}
	for _, name := range s.Networks {
		if err := a.checkNetwork(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (a *ascent) checkNetwork(ctx context.Context, name string) error {
	virsh := func(command string) string {
		return fmt.Sprintf("virsh --connect %s %s --network %s", shellword.Quote(a.uri()), command, shellword.Quote(name))
	}
	switch network, err := a.guest.client.Network(ctx, name); {
	case err != nil:
		return err
	case !network.Exists:
		a.outcome.refuse("libvirt has no network %s; define it, or name another", name)
	case !network.Active:
		a.outcome.refuse("libvirt's network %s is not started; start it, now and at each boot: %s && %s",
			name, virsh("net-start"), virsh("net-autostart"))
	case !network.Autostart && a.Autostart != nil && *a.Autostart:
		a.outcome.refuse("libvirt's network %s does not start with the host, so the guest could not; run: %s",
			name, virsh("net-autostart"))
	}
	return nil
}
