package pcie_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func build(h *hostscan.Host, mode guest.SwitchMode) (pcie.Tree, error) {
	var log remark.Log
	passed := list.Filter(h.Devices, func(d hostscan.Device) bool { return d.Kind() != hostscan.KindBridge })
	bus0 := pcie.Bus0{Controllers: []guest.Controller{{Model: guest.Root}}}
	tree := pcie.Build(h, pcie.Request{Devices: passed, Mode: mode, Bus0: bus0}, &log)
	return tree, log.Err()
}

// An expander and each port take one bus number, and the last expander's end at 255.
func TestSwitchModesAndTheBusesTheyTake(t *testing.T) {
	nested := hosttest.Switch(hosttest.GPU(), hosttest.Switch(hosttest.NIC(2)))
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, nested).RootBus(1, nested).Host(t)
	for mode, want := range map[guest.SwitchMode]struct{ switches, buses int }{
		guest.SwitchesNone: {0, 3}, guest.SwitchesAuto: {1, 5}, guest.SwitchesMirror: {2, 7},
	} {
		tree, err := build(h, mode)
		if err != nil {
			t.Fatal(err)
		}
		var busNrs []int
		switches := 0
		for _, c := range tree.Controllers[1:] {
			if c.Plug.Controller >= c.Index {
				t.Errorf("%s: controller %d comes before its parent", mode, c.Index)
			}
			if c.Model == guest.Expander {
				busNrs = append(busNrs, c.BusNr)
			}
			if c.Model == guest.UpstreamPort {
				switches++
			}
		}
		if switches != 2*want.switches || !slices.Equal(busNrs, []int{256 - want.buses, 256 - 2*want.buses}) {
			t.Errorf("%s: %d switches and expanders at %v, want %+v for each root bus", mode, switches, busNrs, want)
		}
	}
}

func TestATreeBeyondTheBusNumbersIsRefused(t *testing.T) {
	cards := slices.Repeat([]hosttest.Part{hosttest.GPU()}, 127)
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, cards...).RootBus(1, cards...).Host(t)
	_, err := build(h, guest.SwitchesNone)
	if err == nil || !strings.Contains(err.Error(), "bus numbers") {
		t.Errorf("254 cards on two expanders: %v", err)
	}
}

func TestEnumerateScansTheLastExpanderFirstAndFindsOverlaps(t *testing.T) {
	for _, c := range []struct {
		first, second int
		want          string // the devices in scan order; empty for an overlap
	}{
		{254, 252, "0000:fd:00.0 0000:ff:00.0"}, {252, 254, "0000:ff:00.0 0000:fd:00.0"},
		{254, 253, ""}, {200, 200, ""}, {255, 200, ""},
	} {
		functions, err := pcie.Enumerate([]guest.Controller{
			{Index: 1, Model: guest.Expander, BusNr: c.first}, {Index: 2, Model: guest.Expander, BusNr: c.second},
			{Index: 3, Model: guest.RootPort, Plug: guest.Plug{Controller: 1}},
			{Index: 4, Model: guest.RootPort, Plug: guest.Plug{Controller: 2}},
		}, []guest.Plug{{Controller: 3}, {Controller: 4}}, pcie.Bus0First)
		var got []string
		for _, f := range functions {
			if f.Model == "" {
				got = append(got, f.Address.String())
			}
		}
		var overlap *pcie.OverlapError
		if strings.Join(got, " ") != c.want || errors.As(err, &overlap) != (c.want == "") {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}
