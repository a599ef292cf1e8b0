package plan

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Summary describes a guest that was planned on h.
func Summary(h *hostscan.Host, g *guest.Layout) string {
	seen, err := Predict(h, g)
	if err != nil {
		return err.Error()
	}
	passed, name := g.HostDevices(h), topo.NamesOf(h)
	var b strings.Builder
	pages := "ordinary pages"
	if size := g.Cells[0].PageSize; size > 0 {
		pages = "pages of " + size.String()
	}
	fmt.Fprintf(&b, "%s: %s; switches %s; 64-bit window %s\n", g.Name, deviceCounts(passed), g.Record.Switches, g.Window)
	fmt.Fprintf(&b, "%s and %s in %s, in %s\n", termtext.Count(g.CPU.Count, "vCPU"), g.Memory(), termtext.Count(len(g.Cells), "cell"), pages)
	if smmus := g.SMMUs(); len(smmus) > 0 {
		noun := "emulated SMMU"
		if smmus[0].Accelerated {
			noun = "accelerated SMMU"
		}
		fmt.Fprintf(&b, "%s, and %d empty cells for the GPUs' own memory\n", termtext.Count(len(smmus), noun), len(g.InitiatorCells))
	}
	b.WriteString(UnusedNodes(h, g))
	gpus := topo.GPUs(passed)
	if len(gpus) == 0 {
		return b.String()
	}
	b.WriteByte('\n')
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GPU\tON HOST\tIN GUEST\tNODE\tCELL\tNIC\tHOST PATH\tGUEST PATH")
	for _, gpu := range gpus {
		guest := g.Device(gpu.Address).Guest
		rail := "none\t-\t-"
		if nic := g.Record.Of(gpu.Address).NIC; nic != nil {
			rail = fmt.Sprintf("%s\t%s\t%s", name.Full(*nic), h.Path(gpu.Address, *nic), seen.Path(guest, g.Device(*nic).Guest))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", name.Short(gpu.Address), gpu.Address, guest,
			topo.NodeLabel(h, gpu.Address), topo.NodeLabel(seen, guest), rail)
	}
	_ = table.Flush() // into memory
	return b.String() + summarizeModel(g, h, seen, topo.Filter(gpus, nccl.Covers))
}

// summarizeModel gives a line for each set of GPUs whose paths NCCL would rate alike.
func summarizeModel(g *guest.Layout, h, seen *hostscan.Host, gpus []hostscan.Device) string {
	views := nccl.ViewsOf(h, seen, g.NCCLFile)
	name := topo.NamesOf(h)
	var ratings []string
	var footnote string
	alike := map[string][]string{}
	for _, gpu := range gpus {
		if nic := g.Record.Of(gpu.Address).NIC; nic != nil {
			rated := views.Rate([2]hostscan.Address{gpu.Address, *nic}, [2]hostscan.Address{g.Device(gpu.Address).Guest, g.Device(*nic).Guest})
			if rated.Reclassifies() {
				footnote = "  NCCL counts the switches within a Broadcom chip as one, and has no NODE, so its types can differ from the table's.\n"
			}
			rating := rated.String()
			if alike[rating] == nil {
				ratings = append(ratings, rating)
			}
			alike[rating] = append(alike[rating], name.Short(gpu.Address))
		}
	}
	if len(ratings) == 0 {
		return ""
	}
	text := "\nGPU to NIC, as a model of NCCL rates it (not measured):\n"
	for _, rating := range ratings {
		who := strings.Join(alike[rating], ", ")
		if len(alike[rating]) == len(gpus) {
			who = "each GPU"
		}
		text += fmt.Sprintf("  %s: %s\n", who, rating)
	}
	return text + footnote
}

func deviceCounts(passed []hostscan.Device) string {
	var counts []string
	others := len(passed)
	ofKind := func(kind hostscan.Kind) []hostscan.Device {
		return topo.Filter(passed, func(d hostscan.Device) bool { return d.Kind() == kind })
	}
	for _, group := range []struct {
		noun    string
		members []hostscan.Device
	}{
		{"GPU", ofKind(hostscan.KindGPU)},
		{"NIC", topo.NICs(passed)}, // as every table and check counts them
		{"NVSwitch function", ofKind(hostscan.KindFabric)},
		{"NVMe drive", ofKind(hostscan.KindNVMe)},
	} {
		n := len(group.members)
		others -= n
		if n > 0 {
			counts = append(counts, termtext.Count(n, group.noun))
		}
	}
	if others > 0 {
		counts = append(counts, termtext.Count(others, "other function"))
	}
	return strings.Join(counts, ", ")
}

// UnusedNodes names the nodes without GPUs, on the guests' sockets, that none of them has. It is empty if there is none.
func UnusedNodes(h *hostscan.Host, guests ...*guest.Layout) string {
	spoken := map[hostscan.NodeID]bool{}
	var withOwnGPU []hostscan.Node
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		id, known := h.NodeOf(gpu.Address)
		node := h.Node(topo.HomeNode(h, id))
		if !known || node == nil {
			continue
		}
		spoken[node.ID] = true
		if slices.ContainsFunc(guests, func(g *guest.Layout) bool { return g.Passes(gpu.Address) }) {
			withOwnGPU = append(withOwnGPU, *node)
		}
	}
	var unused []hostscan.NodeID
	var cores int
	for _, node := range topo.UsableNodes(h) {
		used := slices.ContainsFunc(guests, func(g *guest.Layout) bool { return g.HostNodes() == nil || slices.Contains(g.HostNodes(), node.ID) })
		near := slices.ContainsFunc(withOwnGPU, func(other hostscan.Node) bool { return topo.SameSocket(node, other) })
		if near && !used && !spoken[node.ID] {
			unused, cores = append(unused, node.ID), cores+len(node.Cores)
		}
	}
	if unused == nil {
		return ""
	}
	return fmt.Sprintf("unused: the %s and the memory of host %s, which --nodes socket would add\n", termtext.Count(cores, "core"), topo.NodeList(unused))
}
