package topo_test

import (
	"slices"
	"testing"

	. "github.com/vmtopo/vmtopo/internal/testkit/hosttest" //nolint:revive // trees read best without a prefix on every part

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestEquallyGoodNICsShareTheGPUsEvenly(t *testing.T) {
	for name, c := range map[string]struct {
		tree Part
		want []int // each GPU's NIC
	}{
		"one switch":       {Switch(GPU(), GPU(), GPU(), GPU(), NIC(1), NIC(1)), []int{0, 0, 1, 1}},
		"as in DGX A100":   {Switch(Switch(Switch(GPU())), Switch(NIC(1), Switch(GPU())), Switch(NIC(1))), []int{0, 1}},
		"a closer class":   {Switch(Switch(GPU()), Switch(NIC(1), GPU()), Switch(NIC(1))), []int{1, 0}},
		"a worse NIC":      {Switch(Switch(GPU(), GPU(), NIC(1)), Switch(NIC(1))), []int{0, 0}},
		"overlapping sets": {Switch(Switch(GPU(), GPU(), NIC(1)), Switch(GPU(), GPU()), Switch(NIC(1))), []int{0, 0, 1, 1}},
	} {
		h := New(TwoSockets).RootBus(0, c.tree).Host(t)
		pairs, nics := topo.Pairs(h, h.Devices), topo.Addresses(h.OfKind(hostscan.KindNIC))
		var got []int
		for _, gpu := range h.OfKind(hostscan.KindGPU) {
			got = append(got, slices.Index(nics, pairs[gpu.Address]))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: the GPUs get NICs %v, want %v", name, got, c.want)
		}
	}
}
