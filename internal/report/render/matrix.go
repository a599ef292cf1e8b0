// Package render draws hosts for people.
package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const matrixLegend = `
Legend:

  X    = Self
  SYS  = On different NUMA nodes
  NODE = On one NUMA node, below different root buses
  PHB  = Below one root bus, through the CPU
  PXB  = Below one PCIe switch, with more switches between
  PIX  = On the same PCIe switch, or functions of one card
  ?    = Unknown: the source gives no NUMA node, or no root bus

  These are PCIe paths. NVLink is not shown.
`

// Matrix shows the path class between each two of h's GPUs and RDMA NICs, laid
// out as nvidia-smi topo -m does.
func Matrix(h *hostscan.Host) string {
	folding := topo.Fold(h, nil)
	gpus, nics := folding.Shown(h.OfKind(hostscan.KindGPU)), folding.Shown(h.OfKind(hostscan.KindNIC))
	devices, name := slices.Concat(gpus, nics), topo.NamesOf(h)
	if len(devices) == 0 {
		return "The host has no GPU and no RDMA NIC.\n"
	}
	header, width := []string{""}, 7
	for _, d := range devices {
		label := folding.Label(name.Short(d.Address), d.Address)
		header, width = append(header, label), max(width, len(label))
	}
	var b strings.Builder
	row := func(cells []string, affinity, node string) {
		var line strings.Builder
		for _, cell := range cells {
			fmt.Fprintf(&line, "%-*s ", width, cell)
		}
		b.WriteString(strings.TrimRight(fmt.Sprintf("%s%-15s %s", &line, affinity, node), " ") + "\n")
	}
	// nvidia-smi's last column, which is empty on most machines.
	hasNodes := func(d hostscan.Device) bool { return topo.IsCoherentGPU(d) || len(d.MemoryNodes) > 0 }
	withMemory := func(node, memory string) string {
		if !slices.ContainsFunc(gpus, hasNodes) {
			return node
		}
		return fmt.Sprintf("%-15s %s", node, memory)
	}
	row(header, "CPU Affinity", withMemory("NUMA Affinity", "GPU NUMA ID"))
	for i, from := range devices {
		cells := []string{header[1+i]}
		for _, to := range devices {
			cells = append(cells, string(h.Path(from.Address, to.Address)))
		}
		cells[1+i] = " X"
		if i < len(gpus) {
			nodes := withMemory(topo.NodeLabel(h, from.Address), firstMemoryNode(h, from))
			row(cells, affinity(h, from.Address), nodes)
		} else {
			row(cells, "", "")
		}
	}
	b.WriteString(matrixLegend)
	writeLegend(&b, "GPU", gpus, name, folding)
	writeLegend(&b, "NIC", nics, name, folding)
	return b.String()
}

func affinity(h *hostscan.Host, a hostscan.Address) string {
	if id, known := h.NodeOf(a); known && len(h.Node(id).Cores) > 0 {
		return idset.Format(h.Node(id).CPUs())
	}
	return "?"
}

func firstMemoryNode(h *hostscan.Host, gpu hostscan.Device) string {
	_, lacks := h.Lacks(hostscan.FactMemoryNodes)
	switch {
	case len(gpu.MemoryNodes) > 1 && lacks:
		return fmt.Sprintf("%d (assumed)", gpu.MemoryNodes[0])
	case len(gpu.MemoryNodes) > 0:
		return fmt.Sprint(gpu.MemoryNodes[0])
	case lacks:
		return "?"
	}
	return "N/A"
}

func writeLegend(b *strings.Builder, kind string, devices []hostscan.Device, name topo.Names, folding topo.Folding) {
	if len(devices) > 0 {
		fmt.Fprintf(b, "\n%s Legend:\n\n", kind)
	}
	for _, d := range devices {
		what := d.Address.String()
		if d.RDMA != nil {
			what = fmt.Sprintf("%s (%s)", d.RDMA.Name, d.Address)
		}
		fmt.Fprintf(b, "  %s: %s\n", name.Short(d.Address), what+folding.Note(d.Address))
	}
}
