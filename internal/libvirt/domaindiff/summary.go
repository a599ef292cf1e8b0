package domaindiff

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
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

var areas = map[string]area{
	"cpu": cpus, "vcpu": cpus, "vcpus": cpus, "cputune": cpus, "iothreads": cpus, "iothreadids": cpus,
	"memory": memory, "currentMemory": memory, "maxMemory": memory, "memoryBacking": memory, "memtune": memory,
	"numatune": memory, "numa": memory,
}

// clause says what happens to one element.
type clause struct {
	area area
	verb Verb
	name string
}

// Summary says in a few lines what Diff shows, and what stays as it is. It is empty where Diff is.
func Summary(stored, wanted string) (string, error) {
	d, err := compareTexts(stored, wanted)
	if err != nil || !d.changed {
		return "", err
	}
	var text string
	var kept []string
	clauses := d.clauses()
	for _, a := range []area{devices, pciTree, cpus, memory, others} {
		here := list.Filter(clauses, func(c clause) bool { return c.area == a })
		if len(here) == 0 {
			kept = append(kept, "the "+string(a))
			continue
		}
		phrases := list.Map(list.GroupBy(here, func(c clause) Verb { return c.verb }), phrase)
		text += fmt.Sprintf("  %s: %s\n", a, strings.Join(phrases, "; "))
	}
	if len(kept) > 0 {
		text += fmt.Sprintf("  kept: %s\n", strings.Join(kept, ", "))
	}
	return termtext.Text(text), nil
}

// phrase joins clauses of one area and one verb.
func phrase(alike []clause) string {
	names := strings.Join(list.Map(alike, func(c clause) string { return c.name }), ", ")
	if alike[0].area == pciTree {
		names = termtext.Count(len(alike), alike[0].name)
	}
	return string(alike[0].verb) + " " + names
}

// clauses sums up <domain> or a section of it.
func (d delta) clauses() (clauses []clause) {
	name := d.node().Name
	changed := d.tagChanged || d.stored == nil || d.wanted == nil
	for _, child := range d.children {
		switch {
		case !child.changed:
		case name == "devices":
			clauses = append(clauses, child.deviceClause())
		case name == "domain", child.node().Name == "numa": // libvirt keeps the cells in <cpu>
			clauses = append(clauses, child.clauses()...)
		default:
			changed = true
		}
	}
	if !changed {
		return clauses
	}
	own := clause{cmp.Or(areas[name], others), d.verb(), "<" + shortName(name) + ">"}
	if own.area != others && d.tagChanged && amount(d.stored) != amount(d.wanted) {
		own.name += " from " + amount(d.stored) + " to " + amount(d.wanted)
	}
	return append(clauses, own)
}

func (d delta) deviceClause() clause {
	isMoveOrSame := func(part delta) bool {
		return !part.changed || part.node().Name == "address" && part.node().Attr("type") == "pci"
	}
	switch n := d.node(); {
	case n.Name == "controller" && n.Attr("type") == "pci":
		return clause{pciTree, d.verb(), "controller"}
	case d.stored != nil && d.wanted != nil && !d.tagChanged && list.All(d.children, isMoveOrSame):
		return clause{pciTree, moves, "device"}
	}
	return clause{devices, d.verb(), label(d.node())}
}

// amount gives an element's number with its unit, if it has one.
func amount(n *xmltree.Node) string { return strings.TrimSpace(n.Text + " " + n.Attr("unit")) }

// Change is an element that differs between two domains.
type Change struct {
	Path string // as in /domain/devices/controller[pci]/target
	Verb Verb
	Text string // as in "<cpu><cache level='3'/> is dropped", with secrets hidden; for Adds, the element alone
}

// Changes lists what [Diff] would show for two <domain> elements, which it leaves as they are.
func Changes(before, after *xmltree.Node) []Change {
	before, after = before.Clone(), after.Clone()
	normalise(before)
	normalise(after)
	return compare("", before, after).changes("")
}

// changes takes the tags that lead to d from below <domain>.
func (d delta) changes(tags string) (changes []Change) {
	say := func(text string) { changes = append(changes, Change{d.path, d.verb(), tags + text}) }
	n, isSection := d.node(), tags == ""
	switch {
	case d.tagChanged:
		say(d.tag(d.stored) + " becomes " + d.tag(d.wanted))
	case isSection && len(n.Attrs) == 0 && len(n.Children) > 0: // its parts say all
	case d.stored == nil:
		say(d.tag(n))
	case d.wanted == nil:
		say(d.tag(n) + " is dropped")
	}
	if !isSection && (d.stored == nil || d.wanted == nil) {
		return changes
	}
	if n.Name != "domain" {
		tags += "<" + label(n) + ">"
	}
	for _, child := range d.children {
		changes = append(changes, child.changes(tags)...)
	}
	return changes
}

// label names an element for people, as in "disk vda".
func label(n *xmltree.Node) string {
	if n.Name == "hostdev" && n.Attr("type") != "pci" {
		return n.Attr("type") + " hostdev"
	}
	return strings.TrimSpace(shortName(identity(n)))
}
