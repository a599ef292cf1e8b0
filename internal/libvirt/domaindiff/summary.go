package domaindiff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// area is a part of a domain that has a line of its own in a summary.
type area string

const (
	devices area = "devices"
	pciTree area = "PCI tree"
	cpus    area = "CPUs"
	memory  area = "memory"
	others  area = "other settings"
)

// topic is what a summary calls an element, and where it lists it.
type topic struct {
	area area
	name string
}

// topics covers the children of <domain> that do not go by their tag among the other settings.
var topics = map[string]topic{
	"vcpu":          {cpus, "the settings of <vcpu>"},
	"vcpus":         {cpus, "the list of hot-pluggable vCPUs"},
	"cputune":       {cpus, "the pinning and tuning"},
	"iothreads":     {cpus, "the I/O threads"},
	"iothreadids":   {cpus, "the I/O threads' ids"},
	"memory":        {memory, "the settings of <memory>"},
	"currentMemory": {memory, "the size at boot"},
	"maxMemory":     {memory, "the limit for hot-plugging"},
	"memoryBacking": {memory, "the backing (hugepages, locking)"},
	"memtune":       {memory, "the limits"},
	"numatune":      {memory, "the binding to host nodes"},
}

// Summary says in a few lines what Diff shows, and what stays as it is. It is empty where Diff is.
func Summary(stored, wanted string) (string, error) {
	d, err := compareTexts(stored, wanted)
	if err != nil || !d.changed {
		return "", err
	}
	s := summary{clauses: map[area][]string{}}
	if d.tagChanged {
		s.add(others, "changes the attributes of <domain>")
	}
	for _, child := range d.children {
		s.element(child)
	}
	return termtext.Text(s.String()), nil
}

type summary struct {
	clauses     map[area][]string
	keptDevices int
}

func (s *summary) add(a area, clause string) {
	if !slices.Contains(s.clauses[a], clause) {
		s.clauses[a] = append(s.clauses[a], clause)
	}
}

func (s *summary) String() string {
	var b strings.Builder
	var kept []string
	for _, a := range []area{devices, pciTree, cpus, memory, others} {
		if len(s.clauses[a]) == 0 {
			kept = append(kept, "the "+string(a))
			continue
		}
		fmt.Fprintf(&b, "  %s: %s\n", a, strings.Join(s.clauses[a], "; "))
		if a == devices && s.keptDevices > 0 {
			kept = append(kept, termtext.Count(s.keptDevices, "other device"))
		}
	}
	if len(kept) > 0 {
		fmt.Fprintf(&b, "  kept: %s\n", strings.Join(kept, ", "))
	}
	return b.String()
}

// element sums up a child of <domain>.
func (s *summary) element(d delta) {
	name := d.node().Name
	resized := d.stored != nil && d.wanted != nil && amount(d.stored) != amount(d.wanted)
	switch {
	case name == "devices":
		s.devices(d.parts())
	case !d.changed:
	case name == "vcpu" && resized:
		s.add(cpus, fmt.Sprintf("changes the number of vCPUs from %s to %s", amount(d.stored), amount(d.wanted)))
	case name == "memory" && resized:
		s.add(memory, fmt.Sprintf("changes the size from %s to %s", amount(d.stored), amount(d.wanted)))
	case name == "cpu":
		s.cpu(d)
	default:
		t := cmp.Or(topics[name], topic{others, "<" + shortName(name) + ">"})
		s.add(t.area, d.verb()+" "+t.name)
	}
}

// cpu tells the NUMA cells, which libvirt keeps in <cpu>, from the rest of it.
func (s *summary) cpu(d delta) {
	changed := d.tagChanged || d.stored == nil || d.wanted == nil
	for _, part := range d.parts() {
		if part.changed && part.node().Name == "numa" {
			s.add(memory, part.verb()+" the NUMA cells")
		} else if part.changed {
			changed = true
		}
	}
	if changed {
		s.add(cpus, d.verb()+" the model or topology")
	}
}

func (s *summary) devices(all []delta) {
	const mostNamed = 4
	named, controllers, moved := map[string][]string{}, map[string]int{}, 0
	for _, d := range all {
		n := d.node()
		switch {
		case n.Name == "controller" && n.Attr("type") == "pci":
			if d.changed {
				controllers[d.verb()]++
			}
		case !d.changed:
			s.keptDevices++
		case d.onlyMoves():
			s.keptDevices++
			moved++
		default:
			named[d.verb()] = append(named[d.verb()], deviceName(n))
		}
	}
	for _, verb := range []string{"removes", "adds", "changes"} {
		names := named[verb]
		// What the guest loses is always named in full.
		if verb != "removes" && len(names) > mostNamed+1 {
			names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
		}
		if len(names) > 0 {
			s.add(devices, verb+" "+strings.Join(names, ", "))
		}
		if n := controllers[verb]; n > 0 {
			s.add(pciTree, verb+" "+termtext.Count(n, "controller"))
		}
	}
	if moved > 0 {
		s.add(pciTree, "plugs "+termtext.Count(moved, "device")+" in elsewhere")
	}
}

func deviceName(n *xmltree.Node) string {
	if n.Name == "hostdev" && n.Attr("type") == "pci" && hostAddress(n) != "" {
		return "host device " + hostAddress(n)
	}
	if n.Name == "hostdev" {
		return n.Attr("type") + " host device"
	}
	return strings.TrimSpace(shortName(identity(n)))
}

// amount gives an element's number with its unit, if it has one.
func amount(n *xmltree.Node) string { return strings.TrimSpace(n.Text + " " + n.Attr("unit")) }

func (d delta) node() *xmltree.Node { return cmp.Or(d.wanted, d.stored) }

func (d delta) verb() string {
	switch {
	case d.stored == nil:
		return "adds"
	case d.wanted == nil:
		return "removes"
	}
	return "changes"
}

// parts returns the children, also of an element that is added or removed whole.
func (d delta) parts() []delta {
	if d.stored != nil && d.wanted != nil {
		return d.children
	}
	var parts []delta
	for _, child := range d.node().Children {
		if d.stored == nil {
			parts = append(parts, delta{wanted: child, changed: true})
		} else {
			parts = append(parts, delta{stored: child, changed: true})
		}
	}
	return parts
}

// onlyMoves reports whether a device changes in nothing but its PCI address in the guest.
func (d delta) onlyMoves() bool {
	isOther := func(part delta) bool {
		return part.changed && (part.node().Name != "address" || part.node().Attr("type") != "pci")
	}
	return d.stored != nil && d.wanted != nil && !d.tagChanged && !slices.ContainsFunc(d.children, isOther)
}
