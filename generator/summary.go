package generator

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) summarize(ncclFile []byte) string {
	var b strings.Builder
	pages := "ordinary pages"
	if size := p.spec.Hugepages.size(); size > 0 {
		pages = "pages of " + size.String()
	}
	fmt.Fprintf(&b, "%s: %s; switches %s; 64-bit window %s\n", p.dom.Name, p.deviceCounts(), p.mode, p.window.Size)
	fmt.Fprintf(&b, "%s and %s in %s, in %s\n", termtext.Count(p.cells.VCPUs(), "vCPU"), p.cells.Memory(), termtext.Count(len(p.cells.Cells), "cell"), pages)
	gpus := topo.GPUs(p.devices)
	if len(gpus) == 0 {
		return b.String()
	}
	b.WriteByte('\n')
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "GPU\tON HOST\tIN GUEST\tNODE\tCELL\tNIC\tHOST PATH\tGUEST PATH")
	for _, gpu := range gpus {
		guest := p.guestOf(gpu.Address)
		rail := "none\t-\t-"
		if nic, paired := p.pairs[gpu.Address]; paired {
			rail = fmt.Sprintf("%s\t%s\t%s", p.name.Full(nic), p.host.Path(gpu.Address, nic), p.view.Guest.Path(guest, p.guestOf(nic)))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", p.name.Short(gpu.Address), gpu.Address, guest,
			topo.NodeLabel(p.host, gpu.Address), topo.NodeLabel(p.view.Guest, guest), rail)
	}
	_ = table.Flush() // into memory
	return b.String() + p.summarizeModel(gpus, ncclFile)
}

// summarizeModel gives a line for each set of GPUs whose paths NCCL would rate alike.
func (p *planner) summarizeModel(gpus []hostscan.Device, ncclFile []byte) string {
	views := nccl.ViewsOf(p.host, p.view.Guest, ncclFile)
	var ratings []string
	alike := map[string][]string{}
	for _, gpu := range gpus {
		if nic, paired := p.pairs[gpu.Address]; paired {
			rating := views.Rate([2]hostscan.Address{gpu.Address, nic}, [2]hostscan.Address{p.guestOf(gpu.Address), p.guestOf(nic)}).String()
			if alike[rating] == nil {
				ratings = append(ratings, rating)
			}
			alike[rating] = append(alike[rating], p.name.Short(gpu.Address))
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
	return text
}

func (p *planner) deviceCounts() string {
	var counts []string
	others := len(p.devices)
	for _, group := range []struct {
		noun  string
		kinds []hostscan.Kind
	}{
		{"GPU", []hostscan.Kind{hostscan.KindGPU}},
		{"NIC", []hostscan.Kind{hostscan.KindNIC, hostscan.KindEthernet}},
		{"NVSwitch function", []hostscan.Kind{hostscan.KindFabric}},
		{"NVMe drive", []hostscan.Kind{hostscan.KindNVMe}},
	} {
		n := len(slices.DeleteFunc(slices.Clone(p.devices), func(d hostscan.Device) bool { return !slices.Contains(group.kinds, d.Kind()) }))
		if others -= n; n > 0 {
			counts = append(counts, termtext.Count(n, group.noun))
		}
	}
	if others > 0 {
		counts = append(counts, termtext.Count(others, "other function"))
	}
	return strings.Join(counts, ", ")
}
