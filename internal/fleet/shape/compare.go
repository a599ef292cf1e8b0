package shape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Difference is one way in which a host is unlike the reference.
type Difference struct {
	Aspect Aspect `json:"aspect"`
	Text   string `json:"text"` // a clause about the host: "it lacks a GPU: GPU3 ..."
	// SetBy names what sets a thing that is not hardware or firmware.
	SetBy    string `json:"set_by,omitempty"`
	Expected string `json:"expected,omitempty"`
	Observed string `json:"observed,omitempty"`

	ReferenceAddress *hostscan.Address `json:"reference_address,omitempty"`
	Address          *hostscan.Address `json:"address,omitempty"`
	Node             *hostscan.NodeID  `json:"node,omitempty"`
}

// Renumbering is an endpoint that is in the same place as on the reference, under another address.
type Renumbering struct {
	Name             string           `json:"name,omitempty"` // the reference's, of a GPU or NIC
	ReferenceAddress hostscan.Address `json:"reference_address"`
	Address          hostscan.Address `json:"address"`
}

type comparison struct {
	want, got   *Shape
	otherNodes  bool // the hosts are divided into different nodes, so a device's node tells nothing more
	differences []Difference
	renumbered  []Renumbering
}

// Compare says how host differs from reference, lost and moved devices first, and which of its devices are renumbered.
// What either source does not show is left out.
func Compare(reference, host *Shape) ([]Difference, []Renumbering) {
	c := comparison{want: reference, got: host}
	c.compareSystem()
	system := c.differences
	c.differences = nil
	c.compareTrees()
	all := slices.Concat(c.differences, system)
	slices.SortStableFunc(all, func(a, b Difference) int { return int(flag(a.SetBy != "") - flag(b.SetBy != "")) })
	return all, c.renumbered
}

// Differ reports whether Compare would find a difference. It is much quicker where there is one.
func Differ(a, b *Shape) bool {
	if a.tree.census != 0 && b.tree.census != 0 && a.tree.census != b.tree.census {
		return true
	}
	c := comparison{want: a, got: b}
	c.compareSystem()
	switch {
	case len(c.differences) > 0 || a.tree.unnumbered == b.tree.unnumbered:
	case a.tree.layout == b.tree.layout:
		for i := 0; i < len(a.tree.functions) && len(c.differences) == 0; i++ {
			c.compareTraits(pair{a.tree.functions[i], b.tree.functions[i]})
		}
	default:
		c.compareTrees()
	}
	return len(c.differences) > 0
}

func (c *comparison) add(d Difference) { c.differences = append(c.differences, d) }

// differ adds a difference that reads "<subject> <observed>, not <expected>", unless that would make a double negative.
func (c *comparison) differ(d Difference, subject string) {
	contrast := "not " + d.Expected
	if strings.HasPrefix(d.Expected, "no ") {
		contrast = "where the reference has none"
	} else if strings.HasPrefix(d.Observed, "no ") {
		contrast = "where the reference has " + d.Expected
	}
	d.Text = subject + " " + d.Observed + ", " + contrast
	c.add(d)
}

func (c *comparison) compareSystem() {
	c.compareNodes()
	c.compareLabels()
	c.compareArgs()
}

func (c *comparison) compareTrees() {
	want, got := c.want.tree, c.got.tree
	if want.exact == got.exact {
		return
	}
	placed := matchPlaces(want, got)
	moved := matchModels(unpaired(want, placed), unpaired(got, placed), want.partial || got.partial)
	all := slices.Concat(placed, moved)
	for _, f := range absent(unpaired(want, all), got.coverage, want.coverage) {
		c.add(Difference{Aspect: Devices, Expected: f.model(), ReferenceAddress: &f.address,
			Text: fmt.Sprintf("it lacks %s: the reference's %s", f.model(), f.whereabouts())})
	}
	for _, f := range absent(unpaired(got, all), want.coverage, got.coverage) {
		c.add(Difference{Aspect: Devices, Observed: f.model(), Address: &f.address,
			Text: fmt.Sprintf("it has %s that the reference lacks: %s", f.model(), f.whereabouts())})
	}
	if want.rootless || got.rootless {
		placed, moved = all, nil
	}
	for _, p := range moved {
		c.differ(Difference{Aspect: Slots, ReferenceAddress: &p.want.address, Address: &p.got.address,
			Expected: p.want.place(), Observed: p.got.place()}, "the reference's "+p.want.whereabouts()+" has moved: it is")
	}
	for _, p := range all {
		c.compareTraits(p)
	}
	for _, p := range placed {
		if p.want.address != p.got.address && !p.want.isBridge() {
			c.renumbered = append(c.renumbered, Renumbering{p.want.name, p.want.address, p.got.address})
		}
	}
}

func unpaired(t *tree, pairs []pair) []*function {
	if len(pairs) == len(t.functions) {
		return nil
	}
	paired := make(map[*function]bool, 2*len(pairs))
	for _, p := range pairs {
		paired[p.want], paired[p.got] = true, true
	}
	return slices.DeleteFunc(slices.Clone(t.functions), func(f *function) bool { return paired[f] })
}

// absent picks, of one host's unpaired functions, those that the other is known to lack, GPUs and NICs first.
// A bridge counts only if nothing is below it: otherwise it went with the devices that are named.
func absent(single []*function, other, own coverage) []*function {
	isSingle := map[*function]bool{}
	for _, f := range single {
		isSingle[f] = true
	}
	single = slices.DeleteFunc(single, func(f *function) bool {
		// A partial source that has root buses is a listing whose end may be cut off.
		unlisted := other.partial && (other.rootless || f.address.Compare(other.last) > 0) ||
			other.abridged && (f.isMinor() || own.classless && f.kind == hostscan.KindOther)
		return unlisted || f.isBridge() && (!f.empty || isSingle[f.parent] || other.rootless || own.rootless)
	})
	slices.SortStableFunc(single, func(a, b *function) int { return int(flag(a.name == "") - flag(b.name == "")) })
	return single
}

func (c *comparison) compareTraits(p pair) {
	if p.want.values == p.got.values {
		return
	}
	for i := range traits {
		t, want, got := &traits[i], p.want.values.Value()[i], p.got.values.Value()[i]
		if want == got || !bothKnown(want, got) || t.same != nil && t.same(want, got) || t.aspect == Nodes && c.otherNodes {
			continue
		}
		c.differ(Difference{Aspect: t.aspect, SetBy: t.setBy, ReferenceAddress: &p.want.address, Address: &p.got.address,
			Expected: t.show(want), Observed: t.show(got)}, p.got.label()+" "+t.verb)
	}
}

var nouns = map[hostscan.Kind]string{
	hostscan.KindGPU: "a GPU", hostscan.KindNIC: "a NIC", hostscan.KindEthernet: "a network card",
	hostscan.KindFabric: "an NVLink fabric device", hostscan.KindNVMe: "an NVMe drive", hostscan.KindBridge: "an empty port",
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
func (f *function) place() string {
	if f.parent == nil {
		return fmt.Sprintf("at %s on a root bus", f.address)
	}
	return fmt.Sprintf("at %s below port %s", f.address, f.parent.address)
}
