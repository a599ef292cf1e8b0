package explain

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl/smi"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// isPCIe is false for NVLink, for an unknown path, and for a word that is no class.
func isPCIe(c hostscan.PathClass) bool {
	return c != hostscan.PathUnknown && topo.Rank(c) >= topo.Rank(hostscan.PIX)
}

// nvLinks is 18 for "NV18", and 0 for a path over PCIe.
func nvLinks(c hostscan.PathClass) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(string(c), "NV"))
	return n
}

// crossesCPU leaves out P2C, Grace's link, over which NCCL does use GPUDirect RDMA.
func crossesCPU(c hostscan.PathClass) bool { return topo.Rank(c) >= topo.Rank(hostscan.PHB) }

// layout is how far each GPU of one machine is from each NIC.
type layout struct {
	name string
	gpus []gpu    // in bus order
	nics []string // RDMA names, or labels numbered in their order; "" where unknown
	// fromNCCL says that the classes are NCCL's, which cannot be compared with nvidia-smi's.
	fromNCCL bool
	// diverted says that GPUDirect RDMA was off, so that NCCL led the paths through the CPU.
	diverted bool
}

type gpu struct {
	name   string
	toNICs []hostscan.PathClass // as layout.nics
	toGPUs []hostscan.PathClass // as layout.gpus; nil if unknown
}

// nearest is "" unless the class of every NIC is known.
func (g gpu) nearest() hostscan.PathClass {
	if len(g.toNICs) == 0 || slices.ContainsFunc(g.toNICs, func(c hostscan.PathClass) bool { return !isPCIe(c) }) {
		return ""
	}
	return slices.MinFunc(g.toNICs, byDistance)
}

func byDistance(a, b hostscan.PathClass) int { return topo.Rank(a) - topo.Rank(b) }

// nicsByGPU lists the NICs that share a switch with a GPU, in the order of the GPUs.
func (l layout) nicsByGPU() []string {
	var nics []string
	for _, g := range l.gpus {
		nearest := g.nearest()
		for i, c := range g.toNICs {
			if c == nearest && (c == hostscan.PIX || c == hostscan.PXB) && !slices.Contains(nics, l.nics[i]) {
				nics = append(nics, l.nics[i])
			}
		}
	}
	return nics
}

func matrixLayout(name string, m *smi.Matrix) layout {
	l, gpus, nics := layout{name: name}, m.GPUs(), m.NICs()
	toNICs, toGPUs := m.Classes(gpus, nics), m.Classes(gpus, gpus)
	for i, g := range gpus {
		l.gpus = append(l.gpus, gpu{g, toNICs[i], toGPUs[i]})
	}
	for _, nic := range nics {
		l.nics = append(l.nics, m.Name(nic))
	}
	// A legend that was cut off would leave two kinds of name, which have no order.
	if slices.ContainsFunc(nics, func(nic string) bool { return m.Name(nic) == nic }) {
		l.nics = nics
	}
	return l
}

func dumpLayout(name string, h *hostscan.Host) layout {
	l, names, nics := layout{name: name}, topo.NamesOf(h), h.OfKind(hostscan.KindNIC)
	_, noNodes := h.Lacks(hostscan.FactNodes)
	for _, d := range h.OfKind(hostscan.KindGPU) {
		g := gpu{name: names.Short(d.Address)}
		for _, nic := range nics {
			path := h.Path(d.Address, nic.Address)
			if path == hostscan.PathUnknown || path == hostscan.NODE && noNodes {
				path = topo.NodeOrSys
			}
			g.toNICs = append(g.toNICs, path)
		}
		l.gpus = append(l.gpus, g)
	}
	for _, nic := range nics {
		l.nics = append(l.nics, cmp.Or(nic.RDMA, &hostscan.RDMA{}).Name)
	}
	return l
}
