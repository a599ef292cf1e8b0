package plan

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Move is a passed function that is no longer at its host address.
type Move struct {
	From hostscan.Address
	To   *hostscan.Address // where it seems to be now; nil if it is nowhere to be seen
	Text string            // says so
}

// Moves finds the passed functions whose address holds something else on h, or
// nothing. The ids in g's record tell; without one, only an interface can be told.
func Moves(h *hostscan.Host, g *guest.Layout) []Move {
	var moves []Move
	name := topo.NamesOf(h)
	for _, d := range g.Devices {
		now, promise := h.Device(d.Host), g.Record.Of(d.Host)
		holds := "nothing is there now"
		if now != nil {
			holds = fmt.Sprintf("another is there now: %s (%s)", now.ID, now.Kind())
		}
		switch {
		case promise != nil && !promise.KeptBy(now):
			move := Move{From: d.Host, To: whereabouts(h, g.Record, *promise)}
			move.Text = fmt.Sprintf("the device %s (%s) was at %s, and %s; ", promise.ID, promise.Kind, d.Host, holds)
			if move.To != nil {
				move.Text += "it seems to have gone to " + name.Full(*move.To)
			} else {
				move.Text += "it is nowhere to be seen"
			}
			moves = append(moves, move)
		case promise == nil && d.Interface && now != nil && now.Kind() != hostscan.KindNIC && now.Kind() != hostscan.KindEthernet:
			moves = append(moves, Move{From: d.Host, Text: fmt.Sprintf("a network card was at %s, and %s", d.Host, holds)})
		}
	}
	return moves
}

// whereabouts guesses where a device went. A card that is added or lost shifts the bus
// numbers after it alike, so the best guess is the small shift that suits the most devices.
func whereabouts(h *hostscan.Host, r *guest.Record, lost guest.Promise) *hostscan.Address {
	// Hosts leave gaps between their root buses' numbers, so a like card further off is more likely another one.
	const furthest = 8
	var best *hostscan.Address
	bestSuited := 0
	for distance := 1; distance <= furthest; distance++ {
		for _, shift := range []int{distance, -distance} {
			shifted := func(p guest.Promise) hostscan.Address {
				p.Host.Bus += uint8(shift)
				return p.Host
			}
			suited := len(slices.DeleteFunc(slices.Clone(r.Devices), func(p guest.Promise) bool { return !p.KeptBy(h.Device(shifted(p))) }))
			if to := shifted(lost); lost.KeptBy(h.Device(to)) && suited > bestSuited && !stillHas(h, r, to, suited) {
				best, bestSuited = &to, suited
			}
		}
	}
	if best != nil {
		return best
	}
	// A card that went to another slot can be told only if there is no other like it.
	alike := topo.Filter(h.Devices, func(d hostscan.Device) bool {
		return lost.KeptBy(&d) && d.Address.Function == lost.Host.Function && !stillHas(h, r, d.Address, 0)
	})
	if len(alike) == 1 {
		return &alike[0].Address
	}
	return nil
}

// stillHas reports whether the device at an address is another of the plan's, which has
// not moved. That is not believed where a shift suits several devices.
func stillHas(h *hostscan.Host, r *guest.Record, a hostscan.Address, suited int) bool {
	promise := r.Of(a)
	return suited <= 1 && promise != nil && promise.KeptBy(h.Device(a))
}

// RefuseMoves logs why the base's devices cannot be taken as they are, and the flags that take them where they now are.
func RefuseMoves(g *guest.Layout, moves []Move, log *remark.Log) {
	addresses := g.Addresses()
	var found []hostscan.Address
	for _, move := range moves {
		log.Problemf("--base: %s", move.Text)
		addresses = without(addresses, []hostscan.Address{move.From})
		if move.To != nil {
			found = append(found, *move.To)
		}
	}
	addresses = slices.Compact(slices.SortedFunc(slices.Values(append(addresses, found...)), hostscan.Address.Compare))
	wayOut := "name the devices to pass with --device"
	if len(addresses) > 0 {
		wayOut = "name the devices in place of base, as in --device " + joinAddresses(addresses)
	}
	log.Problemf("--base: no device is taken in the place of another; check with 'vmtopo scan', then %s", wayOut)
}
