package split

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Notes returns the guests' notes. One that all of them have is given once.
func Notes(guests []Guest) []string {
	var notes []string
	for _, g := range guests {
		// The summary says which GPUs lack a NIC, and that no flag changes that.
		for _, note := range slices.Concat(g.DiskNotes, g.Notes.Texts(remark.NoNIC)) {
			if slices.ContainsFunc(guests, func(other Guest) bool { return !slices.Contains(other.Notes.Texts(), note) }) {
				note = g.Name + ": " + note
			}
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// Summary gives a line for each guest, the GPUs that lost their nearest NIC, and the partitions to activate.
func Summary(h *hostscan.Host, guests []Guest) string {
	var b, steps strings.Builder
	var planned []*guest.Layout
	var deprived []hostscan.Address
	var blockers []int
	name, table := topo.NamesOf(h), tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GUEST\tGPUS\tNICS\tVCPUS\tMEMORY\tNODES")
	for _, g := range guests {
		passed := g.HostDevices(h)
		planned = append(planned, g.Layout)
		nodes := g.HostNodes()
		where := "unbound"
		if len(nodes) > 0 {
			where = idset.Format(nodes)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%s\n", g.Name, cell(name, topo.GPUs(passed)), cell(name, topo.NICs(passed)), g.CPU.Count, g.Memory(), where)
		for _, gpu := range topo.GPUs(passed) {
			if nearest := topo.Addresses(topo.Nearest(h, gpu.Address, h.OfKind(hostscan.KindNIC))); len(nearest) > 0 && !slices.ContainsFunc(nearest, g.Passes) {
				deprived = append(deprived, gpu.Address)
			}
		}
		blockers = append(blockers, g.Blockers...)
		if g.Partition != nil {
			fmt.Fprintf(&steps, "  fmpm -a %d    # %s\n", *g.Partition, g.Name)
		}
	}
	_ = table.Flush() // into memory
	if unused := plan.UnusedNodes(h, planned...); unused != "" {
		b.WriteString("\n" + unused)
	}
	if len(deprived) > 0 {
		fmt.Fprintf(&b, "\nWithout their nearest NIC: %s.\nGuests can share a NIC once it has SR-IOV virtual functions.\n", name.List(deprived))
	}
	if steps.Len() == 0 && len(guests) > 1 && len(h.OfKind(hostscan.KindFabric)) > 0 {
		b.WriteString("\nWithout a partition, a guest's NVIDIA driver needs NVreg_NvLinkDisable=1, or CUDA fails with error 802.\n")
	}
	if len(blockers) > 0 {
		b.WriteString("\nActive partitions overlap those of the guests. Deactivate them first, once no guest uses them:\n")
		for _, id := range slices.Compact(slices.Sorted(slices.Values(blockers))) {
			fmt.Fprintf(&b, "  fmpm -d %d\n", id)
		}
	}
	if steps.Len() > 0 {
		fmt.Fprintf(&b, "\nWith Fabric Manager in FABRIC_MODE=1 on the host, activate each guest's partition before it starts,\nand again after each boot of the host:\n%s", &steps)
	}
	return b.String()
}

// cell lists devices without a space, so that a row splits into its columns.
func cell(name topo.Names, devices []hostscan.Device) string {
	return cmp.Or(strings.ReplaceAll(name.ShortList(topo.Addresses(devices)), " ", ""), "none")
}
