package shape

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"unique"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// tree is a host's PCI functions, without the virtual ones.
type tree struct {
	roots     [][]*function // the functions on each root bus, in the buses' order
	functions []*function   // depth first
	coverage

	layout     Digest // of the functions' places and ids
	unnumbered Digest // of those, and their traits
	exact      Digest // of all that, and their addresses
	// census is equal for trees with the same endpoints, wherever they are. It is 0 unless the source identifies every one.
	census uint64
}

// coverage says how much of the machine a source lists.
type coverage struct {
	partial   bool // devices may be left out
	rootless  bool // root buses and ports are left out
	abridged  bool // the chipset and empty ports are left out
	classless bool // kinds are guessed
	last      hostscan.Address
}

type function struct {
	address  hostscan.Address
	id       hostscan.ID
	class    hostscan.Class
	kind     hostscan.Kind
	name     string // "GPU3", or ""
	node     value
	empty    bool // it is a bridge with no endpoint below
	values   unique.Handle[[len(traits)]value]
	parent   *function
	children []*function // by devfn
}

// devfn is the function's place on its bus. Wiring decides it, whereas firmware hands out bus numbers.
func (f *function) devfn() int { return int(f.address.Slot)<<3 | int(f.address.Function) }

func (f *function) isBridge() bool { return f.kind == hostscan.KindBridge }

// isMinor holds for what lstopo leaves out unless it is given --whole-io.
func (f *function) isMinor() bool {
	const unclassified, storage, display, processor, accelerator, cxlMemory, fibreChannel = 0x00, 0x01, 0x03, 0x0b, 0x12, 0x0502, 0x0c04
	kept := slices.Contains([]hostscan.Class{unclassified, storage, display, processor, accelerator}, f.class>>8) ||
		f.class == cxlMemory || f.class == fibreChannel
	return f.empty || f.kind == hostscan.KindOther && !kept
}

func (r *reader) tree() *tree {
	t := &tree{}
	h := r.host
	names, virtual := topo.NamesOf(h), map[hostscan.Address]int{}
	for _, d := range h.Devices {
		if d.PF != nil {
			virtual[*d.PF]++
		}
	}
	byAddress := map[hostscan.Address]*function{}
	var all []*function
	for _, d := range topo.Fold(h, nil).Shown(h.Devices) {
		if d.Address.MadeUp() || d.PF != nil && d.Kind() != hostscan.KindBridge {
			continue
		}
		f := &function{address: d.Address, id: d.ID, class: d.Class, kind: d.Kind(), name: names[d.Address], node: unknown}
		if id, known := h.NodeOf(d.Address); known && !r.lacks(hostscan.FactNodes) {
			f.node = value(id)
		}
		byAddress[d.Address], t.last = f, d.Address
		all = append(all, f)
	}
	t.rootless = r.lacks(hostscan.FactRootBuses)
	for _, f := range all {
		for _, bridge := range h.Bridges(f.address) {
			f.parent = cmp.Or(byAddress[bridge.Address], f.parent)
		}
		t.attach(f)
	}
	for _, root := range t.roots {
		for _, f := range root {
			r.walk(t, f, virtual)
		}
	}
	r.cover(t)
	t.digest()
	return t
}

// attach puts f below its parent or on its root bus. It must be called in address order.
func (t *tree) attach(f *function) {
	if f.parent != nil {
		f.parent.children = append(f.parent.children, f)
		return
	}
	last := len(t.roots) - 1
	if last >= 0 && busOf(t.roots[last][0]) == busOf(f) {
		t.roots[last] = append(t.roots[last], f)
	} else {
		t.roots = append(t.roots, []*function{f})
	}
}

func busOf(f *function) int64 { return int64(f.address.Domain)<<8 | int64(f.address.Bus) }

// walk lists f and the functions below it, and reads their traits. It reports
// whether any of them is a card that keeps its link's speed when idle.
func (r *reader) walk(t *tree, f *function, virtual map[hostscan.Address]int) (steady bool) {
	t.functions = append(t.functions, f)
	slices.SortStableFunc(f.children, func(a, b *function) int { return a.devfn() - b.devfn() })
	f.empty = f.isBridge()
	for _, child := range f.children {
		steady = r.walk(t, child, virtual) || steady
		f.empty = f.empty && child.empty
	}
	if !f.isBridge() {
		const display = 0x03
		steady = f.address.Function == 0 && f.kind != hostscan.KindGPU && f.class>>8 != display
	}
	// An AMD GPU holds a switch of its own, whose link slows down with it.
	s := subject{Device: r.host.Device(f.address), reader: r, virtual: virtual[f.address], idles: !steady}
	var values [len(traits)]value
	for i, trait := range traits {
		values[i] = trait.read(s)
		if values[i] == unknown {
			r.miss(trait.aspect, trait.fact)
		}
	}
	f.values = unique.Make(values)
	return steady
}

func (r *reader) cover(t *tree) {
	t.partial, t.classless = r.lacks(hostscan.FactDevices), r.lacks(hostscan.FactClasses)
	// hwloc's XML does not say that it was filtered, but every real machine has a minor function.
	t.abridged = r.lacks(hostscan.FactBARs) && !t.classless && !slices.ContainsFunc(t.functions, (*function).isMinor)
	if t.partial {
		r.miss(Devices, hostscan.FactDevices)
	}
	if t.rootless {
		r.miss(Slots, hostscan.FactRootBuses)
	}
	if t.abridged && !t.partial {
		r.missBecause(Chipset, "the source lists no chipset function, as lstopo does without --whole-io")
	}
}

func (t *tree) digest() {
	var layout, values, addresses []byte
	identified := !t.partial && !t.abridged && !t.classless && !t.rootless
	for _, root := range t.roots {
		layout = binary.AppendVarint(layout, int64(len(root)))
	}
	for _, f := range t.functions {
		id := uint64(f.id.Vendor)<<16 | uint64(f.id.Device)
		for _, n := range []uint64{uint64(f.devfn()), id, uint64(f.class), uint64(len(f.children))} {
			layout = binary.AppendUvarint(layout, n)
		}
		layout = append(layout, f.kind...)
		for _, v := range f.values.Value() {
			values = binary.AppendVarint(values, int64(v))
		}
		addresses = append(binary.AppendVarint(binary.AppendVarint(addresses, busOf(f)), int64(f.node)), f.name...)
		if !f.isBridge() {
			t.census += id
			identified = identified && f.id.Vendor != 0 && f.id.Device != 0
		}
	}
	if !identified {
		t.census = 0
	}
	t.layout = sha256.Sum256(layout)
	t.unnumbered = sha256.Sum256(fmt.Append(append(values, t.layout[:]...), t.partial, t.rootless, t.abridged, t.classless))
	t.exact = sha256.Sum256(append(addresses, t.unnumbered[:]...))
}
