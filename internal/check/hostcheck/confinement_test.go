package hostcheck_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestWhatAppArmorKeepsFromAGuest(t *testing.T) {
	allowCPUMaps := func(s *scene) { s.host.Kernel.AppArmor.DeniesCPUMaps = false }
	label := func(element string) func(*scene) {
		return func(s *scene) { s.replan(t, generator.Spec{}, "</domain>", element+"</domain>") }
	}
	for name, c := range map[string]struct {
		memfd        bool
		change       func(*scene)
		want, remedy string
	}{
		"no rule for CPU maps":  {false, func(*scene) {}, "fail", finding.ByPrepare.Advice},
		"that rule":             {false, allowCPUMaps, "pass", ""},
		"memfd":                 {true, allowCPUMaps, "fail", "hugetlbfs"},
		"memfd and no rule":     {true, func(*scene) {}, "fail fail", finding.ByPrepare.Advice},
		"memfd, and no daemon":  {true, func(s *scene) { allowCPUMaps(s); s.stack.Daemon = nil }, "warn", "hugetlbfs"},
		"memfd that is allowed": {true, func(s *scene) { s.host.Kernel.AppArmor = &hostscan.AppArmor{Enabled: true} }, "pass", ""},
		"AppArmor is off":       {true, func(s *scene) { s.host.Kernel.AppArmor = &hostscan.AppArmor{} }, "", ""},
		"libvirt leaves it out": {true, func(s *scene) { s.stack.Daemon.AppArmor = false }, "", ""},
		"an unconfined guest":   {true, label(`<seclabel type="none" model="apparmor"/>`), "", ""},
		"only DAC is left out":  {false, label(`<seclabel type="none" model="dac"/>`), "fail", finding.ByPrepare.Advice},
		"no hugepages":          {true, func(s *scene) { s.replan(t, generator.Spec{Hugepages: "none"}) }, "", ""},
		"a running guest": {true, func(s *scene) {
			s.stack.Daemon.Tenants = []tenancy.Tenant{{Name: s.guest.Name, Forms: tenancy.Forms{Live: s.guest}}}
		}, "", ""},
	} {
		s := newScene(t)
		s.host.Kernel.AppArmor = &hostscan.AppArmor{Enabled: true, DeniesCPUMaps: true, DeniesMemfd: true}
		s.stack.Daemon.AppArmor, s.guest.Backing.Memfd = true, c.memfd
		c.change(s)
		s.wantFound(t, name, finding.HostAppArmor, c.want, c.remedy)
	}
}

// wantFound compares a check's statuses, and looks for remedy in its first finding's.
func (s *scene) wantFound(t *testing.T, name string, id finding.ID, statuses, remedy string) {
	t.Helper()
	found := hostcheck.Run(s.host, s.guest, s.stack).Of(id)
	if s.statuses(id) != statuses || remedy != "" && !strings.Contains(found[0].Remedy.String(), remedy) {
		t.Errorf("%s: got %+v, want %q with the remedy %q", name, found, statuses, remedy)
	}
}

func TestOnlyADeniedMemfdIsBeyondPrepare(t *testing.T) {
	for memfd, want := range map[bool]int{false: 0, true: 1} {
		s := newScene(t)
		s.host.Kernel.AppArmor = &hostscan.AppArmor{Enabled: true, DeniesCPUMaps: true, DeniesMemfd: true}
		s.host.Kernel.HugepageMounts, s.guest.Backing.Memfd = []hostscan.Size{}, memfd
		found := hostcheck.BeyondPrepare(s.host, s.guest)
		if len(found.Of(finding.HostAppArmor)) != want || len(found.Of(finding.HugepagesMount)) > 0 {
			t.Errorf("with memfd %t: %+v", memfd, found)
		}
	}
}

func TestLockdownFailsOnlyWhereACSMustChange(t *testing.T) {
	const argument = `pci="config_acs=1x111x1@0000:02:01.0;1x111x1@0001:02:01.0`
	unprepared := func(s *scene) { s.host.Devices = hosttest.HGXServer(t).Devices }
	for name, c := range map[string]struct {
		change       func(*scene)
		want, remedy string
	}{
		"no lockdown":     {func(s *scene) { unprepared(s); s.host.Kernel.Lockdown = "" }, "", ""},
		"ACS is set":      {func(*scene) {}, "pass", ""},
		"ACS must change": {unprepared, "fail", argument + `"`},
		"an argument for another port": {func(s *scene) {
			unprepared(s)
			s.host.Kernel.Args = []string{"pci=config_acs=xx0xxxx@0000:02:01.0;xx1xxxx@0009:00:00.0"}
		}, "fail", argument + `;xx1xxxx@0009:00:00.0"`},
		"Direct Translated must go": {func(s *scene) { s.replan(t, generator.Spec{Isolate: guest.On}) }, "fail", "=0x111x1@0000:02:01.0;"},
		"ACS is not known":          {func(s *scene) { s.host.Device(*s.nic(0).Parent).Config = nil }, "skip", ""},
	} {
		s := newScene(t)
		s.host.Kernel.Lockdown = "integrity"
		c.change(s)
		s.wantFound(t, name, finding.KernelLockdown, c.want, c.remedy)
	}
}

func TestHugetlbfsNeedsAMountOfTheGuestsPageSize(t *testing.T) {
	const small = 2 * hostscan.MiB
	for name, c := range map[string]struct {
		mounts       []hostscan.Size
		want, remedy string
	}{
		"mounted":      {[]hostscan.Size{small, hostscan.GiB}, "pass", ""},
		"another size": {[]hostscan.Size{small}, "fail", finding.ByPrepare.Advice},
		"not known":    {nil, "skip", ""},
	} {
		s := newScene(t)
		s.host.Kernel.HugepageMounts = c.mounts
		s.wantFound(t, name, finding.HugepagesMount, c.want, c.remedy)
	}
}
