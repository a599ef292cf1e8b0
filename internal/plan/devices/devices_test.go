package devices_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestSelectors(t *testing.T) {
	h := hosttest.HGXServer(t)
	gpus, nics := topo.Addresses(h.OfKind(hostscan.KindGPU)), topo.Addresses(h.OfKind(hostscan.KindNIC))
	fabric := topo.Addresses(h.OfKind(hostscan.KindFabric))
	for _, c := range []struct {
		device, exclude string
		want            []hostscan.Address
		problem         string
	}{
		{want: slices.Concat(gpus, nics, fabric)},
		{exclude: "fabric,nic0", want: slices.Concat(gpus, nics[1:])},
		{device: "gpus", want: slices.Concat(gpus, fabric)},
		{device: "GPU1, nearest-nics", want: slices.Concat(gpus[1:], nics[1:])},
		{device: gpus[0].String(), want: gpus[:1]},
		{device: "mlx5_1", want: nics[1:]},
		{device: "ib0", want: nics[:1]},
		{device: "15b3:1021", want: nics},
		{device: "gpu2", problem: "only gpu0 to gpu1"},
		{device: "0000:00:00.0", problem: "is a bridge"},
		{device: "base", problem: "needs a --base"},
		{device: "gpu0", exclude: "gpus", problem: "leaves no device"},
	} {
		var log remark.Log
		chosen := devices.Choose(h, devices.Request{Devices: []string{c.device}, Exclude: []string{c.exclude}}, &log)
		slices.SortFunc(c.want, hostscan.Address.Compare)
		if got := topo.Addresses(chosen.Devices); !slices.Equal(got, c.want) {
			t.Errorf("%q without %q: %v, want %v", c.device, c.exclude, got, c.want)
		}
		if err := log.Err(); (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) {
			t.Errorf("%q without %q: error %v, want %q", c.device, c.exclude, err, c.problem)
		}
	}
}
