package fleet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

type comparison struct {
	otherNodes  bool // the hosts are divided into different nodes, so a device's node tells nothing more
	differences []Difference
	renumbered  []Renumbering
}

// compare says how got differs from want, lost and moved devices first and settings last, and what is renumbered.
// What either source does not show is left out.
func compare(want, got *Description) ([]Difference, []Renumbering) {
	var c comparison
	c.compareSystems(want, got)
	ofSystem := c.differences
	c.differences = nil
	c.compareTrees(want.tree, got.tree)
	all := slices.Concat(c.differences, ofSystem)
	slices.SortStableFunc(all, func(a, b Difference) int { return oneIf(a.SetBy != "") - oneIf(b.SetBy != "") })
	return all, c.renumbered
}

// differ reports whether compare would find a difference. It is much quicker where there is one.
func differ(a, b *Description) bool {
	if a.tree.census != 0 && b.tree.census != 0 && a.tree.census != b.tree.census {
		return true
	}
	var c comparison
	c.compareSystems(a, b)
	switch {
	case len(c.differences) > 0 || a.tree.unnumbered == b.tree.unnumbered:
	case a.tree.layout == b.tree.layout:
		for i := 0; i < len(a.tree.functions) && len(c.differences) == 0; i++ {
			c.compareFunctions(pair{a.tree.functions[i], b.tree.functions[i]})
		}
	default:
		c.compareTrees(a.tree, b.tree)
	}
	return len(c.differences) > 0
}

// add adds a difference that reads "<label> <verb> <got>, not <want>", unless that would make a double negative.
func (c *comparison) add(d Difference, label, verb string, want, got value) {
	contrast := "not " + want.text
	if want.none {
		contrast = "where the reference has none"
	} else if got.none {
		verb, contrast = "has", "where the reference has "+want.text
	}
	d.Expected, d.Observed = want.text, got.text
	d.Text = fmt.Sprintf("%s %s %s, %s", label, verb, got.text, contrast)
	c.differences = append(c.differences, d)
}

// compareValues compares a host, a node or a function with its counterpart. d says where they are.
func (c *comparison) compareValues(d Difference, label string, traits []*trait, want, got []value) {
	for i, t := range traits {
		if want[i].contradicts(&got[i]) && (t.aspect != Nodes || !c.otherNodes) {
			d.Aspect, d.SetBy, d.Key = t.aspect, t.setBy, t.key
			c.add(d, label, t.verb, want[i], got[i])
		}
	}
}

// compareSystems compares all but the PCI trees: node with node if both hosts have the same ones, or else their sums.
func (c *comparison) compareSystems(want, got *Description) {
	known := want.nodeIDs != nil && got.nodeIDs != nil
	c.otherNodes = known && !slices.Equal(want.nodeIDs, got.nodeIDs)
	if c.otherNodes {
		c.add(Difference{Aspect: Nodes}, "it", "has NUMA",
			value{text: topo.NodeList(want.nodeIDs)}, value{text: topo.NodeList(got.nodeIDs)})
	}
	if known && !c.otherNodes {
		for i, id := range want.nodeIDs {
			c.compareValues(Difference{Node: &id}, fmt.Sprint("node ", id), nodeTraits, want.nodes[i], got.nodes[i])
		}
	} else {
		c.compareValues(Difference{}, "it", nodeTraits, want.sum, got.sum)
	}
	c.compareValues(Difference{}, "it", hostTraits, want.host, got.host)
}

func (c *comparison) compareFunctions(p pair) {
	if p.want.values != p.got.values {
		where := Difference{ReferenceAddress: &p.want.address, Address: &p.got.address}
		c.compareValues(where, p.got.label(), deviceTraits, *p.want.values, *p.got.values)
	}
}

func (c *comparison) compareTrees(want, got *tree) {
	if want.exact == got.exact {
		return
	}
	placed := matchPlaces(want, got)
	moved := matchModels(want.unpaired(placed), got.unpaired(placed), want.partial || got.partial)
	all := slices.Concat(placed, moved)
	for _, f := range want.absentFrom(got, all) {
		text := fmt.Sprintf("it lacks %s: the reference's %s", f.model(), f.whereabouts())
		c.differences = append(c.differences,
			Difference{Aspect: Devices, Text: text, Expected: f.model(), ReferenceAddress: &f.address})
	}
	for _, f := range got.absentFrom(want, all) {
		text := fmt.Sprintf("it has %s that the reference lacks: %s", f.model(), f.whereabouts())
		c.differences = append(c.differences,
			Difference{Aspect: Devices, Text: text, Observed: f.model(), Address: &f.address})
	}
	if want.rootless || got.rootless {
		placed, moved = all, nil
	}
	for _, p := range moved {
		c.add(Difference{Aspect: Slots, ReferenceAddress: &p.want.address, Address: &p.got.address},
			"the reference's "+p.want.whereabouts(), "has moved: it is", p.want.place(), p.got.place())
	}
	for _, p := range all {
		c.compareFunctions(p)
	}
	for _, p := range placed {
		if p.want.address != p.got.address && !p.want.isBridge() {
			c.renumbered = append(c.renumbered, Renumbering{p.want.name, p.want.address, p.got.address})
		}
	}
}

func (t *tree) unpaired(pairs []pair) []*function {
	paired := map[*function]bool{}
	for _, p := range pairs {
		paired[p.want], paired[p.got] = true, true
	}
	return list.Filter(t.functions, func(f *function) bool { return !paired[f] })
}

// absentFrom lists t's unpaired functions that other is known to lack, GPUs and NICs first.
// A bridge counts only if nothing is below it: otherwise it went with the devices that are named.
func (t *tree) absentFrom(other *tree, pairs []pair) []*function {
	unpaired := t.unpaired(pairs)
	absent := list.Filter(unpaired, func(f *function) bool {
		switch {
		case other.partial && (other.rootless || f.address.Compare(other.last) > 0):
			return false // a partial source that has root buses is a listing whose end may be cut off
		case other.abridged && (f.isMinor() || t.classless && f.kind == hostscan.KindOther):
			return false
		}
		return !f.isBridge() || f.empty && !slices.Contains(unpaired, f.parent) && !other.rootless && !t.rootless
	})
	slices.SortStableFunc(absent, func(a, b *function) int { return oneIf(a.name == "") - oneIf(b.name == "") })
	return absent
}

var nouns = map[hostscan.Kind]string{
	hostscan.KindGPU: "a GPU", hostscan.KindNIC: "a NIC", hostscan.KindEthernet: "a network card",
	hostscan.KindFabric: "an NVLink fabric device", hostscan.KindNVMe: "an NVMe drive",
	hostscan.KindBridge: "an empty port",
}

// model gives "a GPU [10de:2335]".
func (f *function) model() string {
	noun := cmp.Or(nouns[f.kind], "a function of class "+f.class.String())
	if f.id.Device == 0 {
		return noun
	}
	return fmt.Sprintf("%s [%s]", noun, f.id)
}

// label gives "GPU3 (0000:45:00.0)" or "bridge 0000:43:01.0".
func (f *function) label() string {
	switch {
	case f.name != "":
		return fmt.Sprintf("%s (%s)", f.name, f.address)
	case f.isBridge():
		return "bridge " + f.address.String()
	}
	return "device " + f.address.String()
}

// whereabouts gives "GPU3 (0000:45:00.0) on node 0".
func (f *function) whereabouts() string {
	if f.node < 0 {
		return f.label()
	}
	return fmt.Sprintf("%s on node %d", f.label(), f.node)
}

// place gives "at 0000:45:00.0 below port 0000:43:01.0".
func (f *function) place() value {
	if f.parent == nil {
		return textf("at %s on a root bus", f.address)
	}
	return textf("at %s below port %s", f.address, f.parent.address)
}
