package ncclmap

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// identity is something that a card shows alike to its host and its guest.
type identity struct {
	name string
	of   func(*hostscan.Device) string // "" if the source does not show it
}

// A GUID names one function, and so goes before the serial numbers, which a card's functions share.
var identities = []identity{
	{"GUID", func(d *hostscan.Device) string {
		if d.RDMA == nil || strings.Trim(d.RDMA.GUID, "0:") == "" {
			return ""
		}
		return strings.ToLower(d.RDMA.GUID)
	}},
	{"serial number", func(d *hostscan.Device) string { return d.SerialDigests.Express }},
	{"serial number", func(d *hostscan.Device) string { return d.SerialDigests.VPD }},
}

// Match pairs the guest's GPUs and NICs with the host's. It never goes by their order.
func Match(host, guest *hostscan.Host, maps []string) (Map, error) {
	m := Map{host: host, guest: guest}
	for _, text := range maps {
		p, err := m.parseMap(text)
		if err != nil {
			return Map{}, err
		}
		if err := m.add(p); err != nil {
			return Map{}, fmt.Errorf("--map %s: %w", text, err)
		}
	}
	for _, id := range identities {
		if err := m.matchBy(id); err != nil {
			return Map{}, err
		}
	}
	m.matchLastOfModel()
	if unmatched := m.unmatched(); len(unmatched) > 0 {
		return Map{}, m.cannotTell(unmatched)
	}
	return m.finished()
}

// add takes a pair unless something speaks against it.
func (m *Map) add(p pair) error {
	if !alike(p.host, p.guest) {
		return fmt.Errorf("the host's %s is a %s, but the guest's %s is a %s",
			p.host.Address, model(p.host), p.guest.Address, model(p.guest))
	}
	for _, id := range identities {
		if holders := m.holders(id, p.guest); len(holders) > 0 && !m.sameCard(holders[0], p.host) {
			return fmt.Errorf("the guest's %s has the %s of the host's %s, and so is not its %s",
				p.guest.Address, id.name, holders[0].Address, p.host.Address)
		}
	}
	for _, other := range m.pairs {
		switch {
		case other == p:
			return nil
		case other.host == p.host, other.guest == p.guest:
			return fmt.Errorf("%s=%s %s and %s=%s %s name one device twice",
				other.host.Address, other.guest.Address, other.how, p.host.Address, p.guest.Address, p.how)
		}
	}
	m.pairs = append(m.pairs, p)
	return nil
}

// alike reports whether two functions can be of one model, as far as their sources give ids.
func alike(a, b *hostscan.Device) bool {
	if a.ID.Device != 0 && b.ID.Device != 0 {
		return a.ID == b.ID
	}
	return a.Kind() == b.Kind() && (a.ID.Vendor == b.ID.Vendor || a.ID.Vendor == 0 || b.ID.Vendor == 0)
}

func model(d *hostscan.Device) string { return fmt.Sprintf("%s (%s)", d.ID, d.Kind()) }

func (m Map) sameCard(a, b *hostscan.Device) bool {
	return topo.Card(m.host, a).Address.SameSlot(topo.Card(m.host, b).Address)
}

func (m Map) oneCard(functions []*hostscan.Device) bool {
	return list.All(functions, func(d *hostscan.Device) bool { return m.sameCard(d, functions[0]) })
}

// where lists the functions of a machine that keep accepts.
func where(machine *hostscan.Host, keep func(*hostscan.Device) bool) []*hostscan.Device {
	var kept []*hostscan.Device
	for i := range machine.Devices {
		if d := &machine.Devices[i]; keep(d) {
			kept = append(kept, d)
		}
	}
	return kept
}

// holders lists the host functions that show the identity of a guest's. It is empty unless they are one card's.
func (m Map) holders(id identity, inGuest *hostscan.Device) []*hostscan.Device {
	value := id.of(inGuest)
	if value == "" {
		return nil
	}
	same := func(d *hostscan.Device) bool { return id.of(d) == value && alike(d, inGuest) }
	holders := where(m.host, same)
	if len(where(m.guest, same)) > len(holders) || !m.oneCard(holders) {
		return nil
	}
	return holders
}

func (m Map) isPaired(d *hostscan.Device) bool {
	return slices.ContainsFunc(m.pairs, func(p pair) bool { return p.host == d || p.guest == d })
}

func (m *Map) matchBy(id identity) error {
	for _, d := range where(m.guest, func(d *hostscan.Device) bool { return inFile(d) && !m.isPaired(d) }) {
		holders := m.holders(id, d)
		if len(holders) == 0 {
			continue
		}
		// A card's functions have one place in the tree, so any of them will do.
		free, _ := list.Find(holders, func(holder *hostscan.Device) bool { return !m.isPaired(holder) })
		if err := m.add(pair{cmp.Or(free, holders[0]), d, "by " + id.name}); err != nil {
			return fmt.Errorf("%w; correct --map, or scan both sides anew", err)
		}
	}
	return nil
}

// unmatched lists the guest's GPUs and RDMA NICs that have no pair. Other network cards may be emulated.
func (m Map) unmatched() []*hostscan.Device {
	return where(m.guest, func(d *hostscan.Device) bool {
		return (d.Kind() == hostscan.KindGPU || d.Kind() == hostscan.KindNIC) && !m.isPaired(d)
	})
}

// candidates lists the host's functions of a model that have no pair.
func (m Map) candidates(inGuest *hostscan.Device) []*hostscan.Device {
	return where(m.host, func(d *hostscan.Device) bool { return alike(d, inGuest) && !m.isPaired(d) })
}

// differ reports whether two functions show different values of one identity.
func differ(a, b *hostscan.Device) bool {
	return slices.ContainsFunc(identities, func(id identity) bool {
		return id.of(a) != "" && id.of(b) != "" && id.of(a) != id.of(b)
	})
}

// matchLastOfModel pairs the functions of a model of which the host has only one card left.
func (m *Map) matchLastOfModel() {
	if _, partial := m.host.Lacks(hostscan.FactDevices); partial {
		return
	}
	for _, d := range m.unmatched() {
		candidates := m.candidates(d)
		if len(candidates) == 0 || differ(candidates[0], d) {
			continue
		}
		inGuest := list.Filter(m.unmatched(), func(other *hostscan.Device) bool { return alike(other, candidates[0]) })
		if m.oneCard(candidates) && len(inGuest) <= len(candidates) {
			m.pairs = append(m.pairs, pair{candidates[0], d, "as the only card of its model that is left"})
		}
	}
}

// cannotTell says what to give for the guest's unmatched functions.
func (m Map) cannotTell(unmatched []*hostscan.Device) error {
	text := "no serial number or GUID on both sides tells which of these is which, and their order proves nothing:"
	for _, like := range list.GroupBy(unmatched, model) {
		d, candidates := like[0], m.candidates(like[0])
		if len(candidates) < len(like) {
			return fmt.Errorf("the guest has more devices of the model %s than the host; %s", model(d), checkHost)
		}
		text += fmt.Sprintf("\n  %s: the guest's %s; the host's %s",
			d.ID, nameAll(m.guest, like), nameAll(m.host, candidates))
		if list.All(candidates, func(c *hostscan.Device) bool { return differ(c, d) }) {
			text += "; their serial numbers or GUIDs differ, so " + checkHost
		}
	}
	flags := list.Map(unmatched, func(d *hostscan.Device) string { return "--map HOST=" + d.Address.String() })
	return fmt.Errorf(`%s
  Give --domain in place of --guest, or give --from and --guest what 'sudo lspci -Dnnvvv' prints on each side.
  Else add these flags, with the host's address, gpuN or nicN for each HOST:
    %s
  QEMU's command line has host= and id= for each, and 'info pci' in its monitor that id's bus, in decimal`,
		text, strings.Join(flags, " "))
}

func nameAll(machine *hostscan.Host, cards []*hostscan.Device) string {
	names := topo.NamesOf(machine)
	return termtext.Some(list.Map(cards, func(d *hostscan.Device) string { return names.Full(d.Address) }), 16)
}

const (
	byMap     = "by --map"
	checkHost = "check that --from is this guest's host"
)

// parseMap reads HOST=GUEST.
func (m Map) parseMap(text string) (pair, error) {
	onHost, inGuest, found := strings.Cut(text, "=")
	if !found {
		return pair{}, fmt.Errorf("--map %q: give HOST=GUEST, as in gpu3=0000:07:00.0", text)
	}
	host, _ := devices.Find(m.host, strings.TrimSpace(onHost))
	guest, _ := devices.Find(m.guest, strings.TrimSpace(inGuest))
	const noCard = "--map %s: %s, there is no card %q; give an address, gpuN, nicN or a name such as mlx5_2"
	switch {
	case len(host) != 1:
		return pair{}, fmt.Errorf(noCard, text, "on the host", onHost)
	case len(guest) != 1:
		return pair{}, fmt.Errorf(noCard, text, "in the guest", inGuest)
	}
	return pair{m.host.Device(host[0].Address), m.guest.Device(guest[0].Address), byMap}, nil
}

// AgreesWith checks maps against a domain, which leaves them nothing to add.
func (m Map) AgreesWith(maps []string) error {
	for _, text := range maps {
		p, err := m.parseMap(text)
		if err != nil {
			return err
		}
		if m.domain.InGuest(m.guest, p.host.Address) != p.guest {
			return fmt.Errorf("--map %s: the domain does not put %s at %s; if the guest has it there, "+
				"give --guest in place of --domain", text, p.host.Address, p.guest.Address)
		}
	}
	return nil
}
