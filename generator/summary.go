package generator

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/label"
	"github.com/vmtopo/vmtopo/internal/selection"
)

func (p *planner) summarize() string {
	var b strings.Builder
	pages := "ordinary pages"
	if size := p.spec.Hugepages.size(); size > 0 {
		pages = "pages of " + size.String()
	}
	fmt.Fprintf(&b, "%s: %s; switches %s; 64-bit window %s\n", p.dom.Name, p.deviceCounts(), p.mode, p.window.Size)
	fmt.Fprintf(&b, "%s and %s in %s, in %s\n", label.Count(p.cells.VCPUs(), "vCPU"), p.cells.Memory(), label.Count(len(p.cells.Cells), "cell"), pages)
	gpus := selection.GPUs(p.devices)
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
			label.Node(p.host, gpu.Address), label.Node(p.view.Guest, guest), rail)
	}
	_ = table.Flush() // into memory
	return b.String()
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
			counts = append(counts, label.Count(n, group.noun))
		}
	}
	if others > 0 {
		counts = append(counts, label.Count(others, "other function"))
	}
	return strings.Join(counts, ", ")
}
