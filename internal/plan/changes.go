package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Changes says how a guest's layout differs from its base's, a sentence for each part that does.
func Changes(h *hostscan.Host, before, after *guest.Layout) []string {
	var changes []string
	for _, part := range []struct {
		subject  string
		describe func(*guest.Layout) string
		flag     string
	}{
		{"the vCPUs change", describeVCPUs, "--vcpus"},
		{"the memory changes", describeMemory, "--memory and --hugepages"},
		{"the cells change", describeCells, "--nodes"},
		{"the empty cells for the GPUs' own memory change", func(g *guest.Layout) string { return strconv.Itoa(len(g.InitiatorCells)) }, ""},
		{"the host CPUs of QEMU's own threads change", func(g *guest.Layout) string { return cmp.Or(idset.Format(g.Housekeeping), "any") }, ""},
		{"the 64-bit window changes", func(g *guest.Layout) string { return describeSize(g.Window, "the firmware's default") }, ""},
	} {
		if was, is := part.describe(before), part.describe(after); was != is {
			change := fmt.Sprintf("%s from %s to %s", part.subject, was, is)
			if part.flag != "" {
				change += "; see " + part.flag
			}
			changes = append(changes, change)
		}
	}
	add := func(changed bool, change string) {
		if changed {
			changes = append(changes, change)
		}
	}
	add(!maps.EqualFunc(before.Pins, after.Pins, slices.Equal), describePins(after))
	add(!slices.EqualFunc(before.Cells, after.Cells, func(a, b guest.Cell) bool { return slices.Equal(a.Distances, b.Distances) }) &&
		after.Cells[0].Distances != nil, "the distances between the cells become the host's")
	add(!reflect.DeepEqual(before.Controllers, after.Controllers), "the PCI controllers are laid out anew")

	add(!slices.Equal(before.SMMUs(), after.SMMUs()), "the guest's SMMUs are made anew, one for each of the host's that has a passed device")
	add(after.UsesIOMMUFD() && !before.UsesIOMMUFD(), "the devices are mapped through iommufd, as an SMMU needs")

	var moved []hostscan.Address
	for _, d := range after.Devices {
		if old := before.Device(d.Host); old != nil && old.Guest != d.Guest {
			moved = append(moved, d.Host)
		}
	}
	add(moved != nil, "these get new addresses in the guest, so a NIC's interface may change its name: "+topo.NamesOf(h).ShortList(moved))
	add(!bytes.Equal(before.NCCLFile, after.NCCLFile) || !bytes.Equal(before.EnvFile, after.EnvFile),
		"the NCCL file and guest.env, which the domain carries into the guest, are written anew")
	return changes
}

func describeSize(size hostscan.Size, zero string) string {
	if size == 0 {
		return zero
	}
	return size.String()
}

func describeVCPUs(g *guest.Layout) string {
	if g.Threads == 0 {
		return fmt.Sprintf("%d (with no topology)", g.CPU.Count)
	}
	return fmt.Sprintf("%d (%s of %s with %s)", g.CPU.Count,
		termtext.Count(g.Sockets, "socket"), termtext.Count(g.Cores, "core"), termtext.Count(g.Threads, "thread"))
}

func describeMemory(g *guest.Layout) string {
	var pages []string
	for _, cell := range g.Cells {
		if size := describeSize(cell.PageSize, "ordinary"); !slices.Contains(pages, size) {
			pages = append(pages, size)
		}
	}
	return fmt.Sprintf("%s in %s pages", describeSize(g.Memory()+g.DIMMs, "none"), strings.Join(pages, " and "))
}

func describeCells(g *guest.Layout) string {
	var all []string
	for _, cell := range g.Cells {
		where := "any host node"
		if cell.Nodes != nil {
			where = "host " + topo.NodeList(cell.Nodes)
		}
		all = append(all, fmt.Sprintf("[vCPUs %s and %s on %s]", cmp.Or(idset.Format(cell.VCPUs), "none"), cell.Memory, where))
	}
	return strings.Join(all, " ")
}

func describePins(g *guest.Layout) string {
	if g.Pins == nil {
		return "the vCPUs' pins are dropped"
	}
	return "the vCPUs are pinned anew, core for core, to host CPUs " + idset.Format(slices.Concat(slices.Collect(maps.Values(g.Pins))...))
}
