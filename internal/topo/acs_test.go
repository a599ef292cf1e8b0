package topo_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestDirectPortsAreThoseFromTheNICUpToTheTurn(t *testing.T) {
	gpu, nic := hosttest.GPU, func() hosttest.Part { return hosttest.NIC(1) }
	for name, c := range map[string]struct {
		host *hostscan.Host
		want string
	}{
		"one switch":     {hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(gpu(), nic())).Host(t), "0000:02:01.0"},
		"nested":         {hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(gpu(), hosttest.Switch(nic(), gpu()))).Host(t), "0000:02:01.0 0000:05:00.0"},
		"two root ports": {hosttest.New(hosttest.TwoSockets).RootBus(0, gpu(), nic()).Host(t), "0000:00:01.0"},
		"two root buses": {hosttest.New(hosttest.TwoSockets).RootBus(0, gpu()).RootBus(0, nic()).Host(t), ""},
	} {
		var got []string
		for _, port := range topo.Ports(c.host, slices.Concat(topo.GPUs(c.host.Devices), topo.NICs(c.host.Devices)), false) {
			if port.Direct {
				got = append(got, port.Address.String())
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v, want %s", name, got, c.want)
		}
	}
}
