package hostcheck_test

import (
	"fmt"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func statuses(list finding.List) string {
	var s []finding.Status
	for _, f := range list {
		s = append(s, f.Status)
	}
	return fmt.Sprint(s)
}

func TestACS(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1))).Host(t)
	port := topo.DirectPorts(h, h.Devices)[0]
	for _, c := range []struct {
		config *hostscan.Config
		want   string
	}{
		{&hostscan.Config{ACS: &hostscan.ACS{Supported: 0x5f, Enabled: 0x1d}}, "[fail]"},
		{&hostscan.Config{ACS: &hostscan.ACS{Supported: 0x5f, Enabled: 0x5d}}, "[pass]"},
		{&hostscan.Config{ACS: &hostscan.ACS{Supported: 0x5f, Enabled: 0x5f}}, "[fail]"},
		{&hostscan.Config{ACS: &hostscan.ACS{Supported: 0x1f, Enabled: 0x1d}}, "[warn]"},
		{&hostscan.Config{}, "[pass]"},
		{&hostscan.Config{Unresponsive: true}, "[skip]"},
		{nil, "[skip]"},
	} {
		port.Config = c.config
		if got := hostcheck.ACS(h, h.Devices, ""); statuses(got) != c.want {
			t.Errorf("%+v gives %+v", c.config, got)
		}
	}
}

func TestATSMustBeOnOnlyUnderARunningGuest(t *testing.T) {
	h := hosttest.Server(t)
	if before, running := hostcheck.ATS(h, h.Devices, false), hostcheck.ATS(h, h.Devices, true); before.Failed() || len(running.With(finding.Fail)) != 4 {
		t.Errorf("before the start %+v, and running %+v", before, running)
	}
}

func TestAVirtualFunctionNeedsATSOnItsParent(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(2))).Host(t)
	parent, vf := hosttest.Nth(h, hostscan.KindNIC, 0), hosttest.Nth(h, hostscan.KindNIC, 1)
	vf.PF = &parent.Address
	for ats, want := range map[*hostscan.ATS]string{nil: "[fail]", {}: "[fail]", {Enabled: true}: "[pass]"} {
		parent.Config.ATS = ats
		if got := hostcheck.ATS(h, []hostscan.Device{h.OfKind(hostscan.KindGPU)[0], *vf}, false); statuses(got) != want {
			t.Errorf("with %+v on the parent: %+v", ats, got)
		}
	}
}
