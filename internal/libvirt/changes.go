package libvirt

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// The promise of --base is that nothing changes without a note. domaindiff finds the changes. Those
// to the layout are put in its terms, and all others as XML.

// topic is a part of the layout, with one note for all changes to it.
type topic struct {
	paths string // matches those of its changes
	note  string // empty if there is nothing to say
}

func topics(h *hostscan.Host, before, after *guest.Layout) []topic {
	const controller = `devices/controller\[pci\].*`
	fromTo := func(subject string, describe func(*guest.Layout) string, advice string) string {
		if was, is := describe(before), describe(after); was != is {
			return fmt.Sprintf("%s from %s to %s%s", subject, was, is, advice)
		}
		return ""
	}
	return []topic{
		{`vcpu(/@placement)?|cpu/topology.*`, fromTo("the vCPUs change", describeVCPUs, "; see --vcpus")},
		{`memory(/@unit)?|memoryBacking/hugepages.*`,
			fromTo("the memory changes", describeMemory, "; see --memory and --hugepages")},
		{`cpu/numa(/cell(/@(id|cpus|memory|unit))?)?|numatune/(memory|memnode)(/@nodeset)?`,
			fromTo("the cells change", describeCells, "; see --nodes")},
		{`cpu/numa(/cell(/distances.*)?)?`, describeDistances(after)},
		{`cputune/vcpupin.*`, describePins(after)},
		{`cputune/(emulator|iothread)pin.*`, fromTo("the host CPUs of QEMU's own threads change", describeThreads, "")},
		{`qemu:commandline.*|` + controller, fromTo("the 64-bit window changes", describeWindow, "")},
		{controller, "the PCI controllers are laid out anew"},
		{`devices/\w+/address.*|` + controller, describeMoved(h, before, after)},
		{`sysinfo.*`, "the NCCL file and guest.env, which the domain carries into the guest, are written anew"},
		// These were asked for, or have notes of their own.
		{`name|metadata.*|qemu:override.*|devices/hostdev`, ""},
	}
}

// reasons gives, by the start of a path, why the planner changes what is there.
var reasons = [][2]string{
	{"cpu/@mode", "NCCL judges the links between nodes by the CPU's model"},
	{"vcpus", "all vCPUs are pinned and online"},
	{"cputune/", "it names vCPUs, whose number changes"},
	{"memtune", "a hard limit would cap the memory that VFIO must lock"},
	{"maxMemory", "all memory is in the cells"},
	{"devices/memory", "its memory moves into the cells"},
	{"currentMemory", "without a balloon the guest has all its memory"},
	{"devices/memballoon", "VFIO pins all memory, so a balloon cannot give any back"},
	{"memoryBacking/source", "hugepages come from memfd, or with --hugetlbfs from a mount"},
	{"devices/channel", "validate reaches the guest through its agent"},
	{"devices/iommu", "VFIO and interrupts need that of a guest IOMMU"},
	{"features/gic", "an older interrupt controller takes only 8 vCPUs"},
}

func noteChanges(h *hostscan.Host, before, after *guest.Layout, changes []domaindiff.Change, log *remark.Log) {
	rest := changes
	for _, t := range topics(h, before, after) {
		paths := regexp.MustCompile(`^(` + t.paths + `)$`)
		covers := func(c domaindiff.Change) bool { return paths.MatchString(c.Path) }
		if t.note != "" && slices.ContainsFunc(changes, covers) {
			log.Notef("--base: %s", t.note)
		}
		rest = list.Filter(rest, func(c domaindiff.Change) bool { return !covers(c) })
	}
	var added []string
	kindOf := func(c domaindiff.Change) string { return fmt.Sprint(c.Path, c.Was == "", c.Is == "") }
	for _, alike := range list.GroupBy(rest, kindOf) {
		c, more, reason := alike[0], "", ""
		if len(alike) > 1 {
			more = fmt.Sprintf(" (and %d more like it)", len(alike)-1)
		}
		if r, found := list.Find(reasons, func(r [2]string) bool { return strings.HasPrefix(c.Path, r[0]) }); found {
			reason = ": " + r[1]
		}
		switch {
		case c.Was == "" && reason == "":
			added = append(added, c.Is+more)
		case c.Was == "":
			log.Notef("--base: %s is added%s%s", c.Is, more, reason)
		case c.Is == "":
			log.Notef("--base: %s is dropped%s%s", c.Was, more, reason)
		default:
			log.Notef("--base: %s becomes %s%s%s", c.Was, c.Is, more, reason)
		}
	}
	if added != nil {
		log.Notef("--base: added: %s", strings.Join(added, ", "))
	}
}

func describeVCPUs(g *guest.Layout) string {
	if g.Threads == 0 {
		return fmt.Sprintf("%d (with no topology)", g.CPU.Count)
	}
	return fmt.Sprintf("%d (%s of %s with %s)", g.CPU.Count,
		termtext.Count(g.Sockets, "socket"), termtext.Count(g.Cores, "core"), termtext.Count(g.Threads, "thread"))
}

func sizeOr(size hostscan.Size, zero string) string {
	if size == 0 {
		return zero
	}
	return size.String()
}

func describeWindow(g *guest.Layout) string { return sizeOr(g.Window, "the firmware's default") }

func describeMemory(g *guest.Layout) string {
	pages := list.Distinct(list.Map(g.Cells, func(c guest.Cell) string { return sizeOr(c.PageSize, "ordinary") }))
	return fmt.Sprintf("%s in %s pages", sizeOr(g.Memory()+g.DIMMs, "none"), strings.Join(pages, " and "))
}

func describeCells(g *guest.Layout) string {
	var all []string
	for _, cell := range g.Cells {
		vcpus, where := cmp.Or(idset.Format(cell.VCPUs), "none"), "any host node"
		if cell.Nodes != nil {
			where = "host " + topo.NodeList(cell.Nodes)
		}
		all = append(all, fmt.Sprintf("[vCPUs %s and %s on %s]", vcpus, cell.Memory, where))
	}
	if n := len(g.InitiatorCells); n > 0 {
		all = append(all, fmt.Sprintf("and %d empty ones for the GPUs' own memory", n))
	}
	return strings.Join(all, " ")
}

func describeDistances(g *guest.Layout) string {
	if g.Cells[0].Distances == nil {
		return ""
	}
	return "the distances between the cells become the host's"
}

func describePins(g *guest.Layout) string {
	if g.Pins == nil {
		return "the vCPUs' pins are dropped"
	}
	cpus := slices.Concat(slices.Collect(maps.Values(g.Pins))...)
	return "the vCPUs are pinned anew, core for core, to host CPUs " + idset.Format(cpus)
}

func describeThreads(g *guest.Layout) string {
	cpus := cmp.Or(idset.Format(g.Housekeeping), "any")
	if len(g.IOThreadCPUs) > 0 {
		cpus += " (with I/O threads on " + idset.Format(g.IOThreadCPUs) + ")"
	}
	return cpus
}

func describeMoved(h *hostscan.Host, before, after *guest.Layout) string {
	moved := list.Filter(after.Addresses(), func(a hostscan.Address) bool {
		return before.Passes(a) && before.Device(a).Guest != after.Device(a).Guest
	})
	if len(moved) == 0 {
		return ""
	}
	return "these get new addresses in the guest, so a NIC's interface may change its name: " +
		topo.NamesOf(h).ShortList(moved)
}
