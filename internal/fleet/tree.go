package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// tree is a host's PCI functions, without the virtual ones.
type tree struct {
	roots     [][]*function // the functions on each root bus, in the buses' order
	functions []*function   // depth first
	last      hostscan.Address

	partial   bool // devices may be left out
	rootless  bool // root buses and ports are left out
	abridged  bool // the chipset and empty ports are left out
	classless bool // kinds are guessed

	layout     digest // of the functions' places and ids
	unnumbered digest // of those, and their values
	exact      digest // of all that, and their addresses
	// census is equal for trees with the same endpoints, wherever they are. It is 0 unless every one is identified.
	census uint64
}

type function struct {
	address  hostscan.Address
	id       hostscan.ID
	class    hostscan.Class
	kind     hostscan.Kind
	name     string          // "GPU3", or ""
	node     hostscan.NodeID // negative if unknown
	empty    bool            // it is a bridge with no endpoint below
	values   *[]value        // shared with equal functions
	parent   *function
	children []*function // by devfn
}

// devfn is the function's place on its bus. Wiring decides it, whereas firmware hands out bus numbers.
func (f *function) devfn() int { return int(f.address.Slot)<<3 | int(f.address.Function) }

func (f *function) bus() int64 { return int64(f.address.Domain)<<8 | int64(f.address.Bus) }

func (f *function) isBridge() bool { return f.kind == hostscan.KindBridge }

// PCI base classes, and two whole classes.
const (
	unclassified, storage, display, processor, accelerator = 0x00, 0x01, 0x03, 0x0b, 0x12
	cxlMemory, fibreChannel                                = 0x0502, 0x0c04
)

// isMinor holds for what lstopo leaves out unless it is given --whole-io.
func (f *function) isMinor() bool {
	kept := slices.Contains([]hostscan.Class{unclassified, storage, display, processor, accelerator}, f.class>>8) ||
		f.class == cxlMemory || f.class == fibreChannel
	return f.empty || f.kind == hostscan.KindOther && !kept
}

// idles holds for a GPU and for a bridge that leads only to GPUs. An AMD GPU holds a switch that slows down with it.
func (f *function) idles() bool {
	if f.isBridge() {
		return list.All(f.children, (*function).idles)
	}
	return f.address.Function != 0 || f.kind == hostscan.KindGPU || f.class>>8 == display
}

func (d *Description) readTree(h *hostscan.Host, pool *Pool) {
	t := newTree(h)
	virtual := map[hostscan.Address]int{}
	for _, device := range h.Devices {
		if device.PF != nil {
			virtual[*device.PF]++
		}
	}
	for _, f := range t.functions {
		s := subject{host: h, Device: h.Device(f.address), virtual: virtual[f.address], idles: f.idles()}
		if !f.isBridge() {
			s.group = h.GroupOf(*s.Device)
		}
		values := d.read(&s, deviceTraits)
		f.values = share(&pool.values, string(appendKey(nil, values)), &values)
	}
	if t.partial {
		d.miss(Devices, h, hostscan.FactDevices)
	}
	if t.rootless {
		d.miss(Slots, h, hostscan.FactRootBuses)
	}
	if t.abridged && !t.partial {
		d.gaps = append(d.gaps, gap{Chipset, "the source lists no chipset function, as lstopo does without --whole-io"})
	}
	t.summarize()
	d.tree = share(&pool.trees, t.exact, t)
}

func newTree(h *hostscan.Host) *tree {
	t := &tree{
		partial:   lacks(h, hostscan.FactDevices),
		rootless:  lacks(h, hostscan.FactRootBuses),
		classless: lacks(h, hostscan.FactClasses),
	}
	names, byAddress := topo.NamesOf(h), map[hostscan.Address]*function{}
	var all, top []*function
	for _, d := range topo.Fold(h, nil).Shown(h.Devices) {
		if d.Address.MadeUp() || d.PF != nil && d.Kind() != hostscan.KindBridge {
			continue
		}
		f := &function{address: d.Address, id: d.ID, class: d.Class, kind: d.Kind(), name: names[d.Address], node: -1}
		node, known := h.NodeOf(d.Address)
		if known && !lacks(h, hostscan.FactNodes) {
			f.node = node
		}
		byAddress[d.Address], t.last = f, d.Address
		all = append(all, f)
	}
	for _, f := range all {
		for _, bridge := range h.Bridges(f.address) {
			f.parent = cmp.Or(byAddress[bridge.Address], f.parent)
		}
		if f.parent == nil {
			top = append(top, f)
		} else {
			f.parent.children = append(f.parent.children, f)
		}
	}
	t.roots = list.GroupBy(top, (*function).bus)
	t.add(top)
	// hwloc's XML does not say that it was filtered, but every real machine has a minor function.
	t.abridged = lacks(h, hostscan.FactBARs) && !t.classless && !slices.ContainsFunc(t.functions, (*function).isMinor)
	return t
}

// add lists the functions, each followed by those below it.
func (t *tree) add(functions []*function) {
	for _, f := range functions {
		t.functions = append(t.functions, f)
		slices.SortStableFunc(f.children, func(a, b *function) int { return a.devfn() - b.devfn() })
		t.add(f.children)
		f.empty = f.isBridge() && list.All(f.children, func(child *function) bool { return child.empty })
	}
}

// summarize sets the digests and the census.
func (t *tree) summarize() {
	layout := fmt.Append(nil, list.Map(t.roots, func(root []*function) int { return len(root) }))
	values := fmt.Append(nil, t.partial, t.rootless, t.abridged, t.classless)
	var addresses []byte
	identified := !t.partial && !t.abridged && !t.classless && !t.rootless
	for _, f := range t.functions {
		id := uint64(f.id.Vendor)<<16 | uint64(f.id.Device)
		layout = fmt.Appendln(layout, f.devfn(), id, uint16(f.class), f.kind, len(f.children))
		values = appendKey(values, *f.values)
		addresses = fmt.Appendln(addresses, f.bus(), f.node, f.name)
		if !f.isBridge() {
			t.census += id
			identified = identified && f.id.Vendor != 0 && f.id.Device != 0
		}
	}
	if !identified {
		t.census = 0
	}
	t.layout = sha256.Sum256(layout)
	t.unnumbered = sha256.Sum256(append(values, t.layout[:]...))
	t.exact = sha256.Sum256(append(addresses, t.unnumbered[:]...))
}
