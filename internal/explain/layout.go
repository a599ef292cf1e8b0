package explain

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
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

// origin is the kind of output that a layout was read from.
type origin int

const (
	fromMatrix     origin = iota // nvidia-smi topo -m
	fromDump                     // PCIe alone, so without NVLink
	fromLog                      // NCCL's classes, which differ from nvidia-smi's
	fromLinkTypes                // AMD's XGMI or PCIE, between GPUs only
	fromPeerAccess               // whether peer-to-peer works, between GPUs only
	fromRanks                    // nccl-tests' list of ranks, which counts GPUs and has no paths
)

// showsJob says that such output has only the devices that a job used.
func (o origin) showsJob() bool { return o == fromLog || o == fromRanks }

// hasNICs says that such output would show the machine's NICs.
func (o origin) hasNICs() bool { return o != fromLinkTypes && o != fromPeerAccess }

// comparesWith says that the cells of both are in the same terms.
func (o origin) comparesWith(other origin) bool {
	inPathClasses := func(o origin) bool { return o == fromMatrix || o == fromDump }
	return o == other || inPathClasses(o) && inPathClasses(other)
}

// layout is how far each GPU of one machine is from the other GPUs and from each NIC.
type layout struct {
	name   string
	gpus   []gpu    // in bus order
	nics   []string // RDMA names, or labels numbered in their order; "" where unknown
	origin origin
	// place counts the layouts of this origin before it in its file.
	place int
	// dump is set for a layout that was read from one.
	dump *hostscan.Host
	// diverted says that GPUDirect RDMA was off, so that NCCL led the paths through the CPU.
	diverted bool
	// coherent says that the GPUs reach their CPU over NVLink, which the classes of PCIe paths do not show.
	coherent bool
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

// nearNICs lists the indexes of the NICs that share a switch with a GPU, in the order of the GPUs.
func (l layout) nearNICs() []int {
	var near []int
	listed := make([]bool, len(l.nics))
	for _, g := range l.gpus {
		nearest := g.nearest()
		for i, c := range g.toNICs {
			if c == nearest && (c == hostscan.PIX || c == hostscan.PXB) && !listed[i] {
				listed[i] = true
				near = append(near, i)
			}
		}
	}
	return near
}

// nicsByGPU names those NICs.
func (l layout) nicsByGPU() []string {
	var nics []string
	listed := map[string]bool{}
	for _, i := range l.nearNICs() {
		if !listed[l.nics[i]] {
			listed[l.nics[i]] = true
			nics = append(nics, l.nics[i])
		}
	}
	return nics
}

// pairs yields the indexes of every two GPUs whose path the layout gives.
func (l layout) pairs() iter.Seq2[int, int] {
	return func(yield func(i, j int) bool) {
		for i, g := range l.gpus {
			for j := i + 1; j < len(g.toGPUs); j++ {
				if !yield(i, j) {
					return
				}
			}
		}
	}
}

// lacksPair says that the path between some two GPUs is not known.
func (l layout) lacksPair() bool {
	for i, j := range l.pairs() {
		if c := l.gpus[i].toGPUs[j]; !isDirect(c) && !isIndirect(c) {
			return true
		}
	}
	return false
}

func dumpLayout(name string, h *hostscan.Host) layout {
	l := layout{name: name, origin: fromDump, dump: h, coherent: slices.ContainsFunc(h.Devices, topo.IsCoherentGPU)}
	names, gpus, nics := topo.NamesOf(h), h.OfKind(hostscan.KindGPU), h.OfKind(hostscan.KindNIC)
	for _, d := range gpus {
		g := gpu{name: names.Short(d.Address)}
		for _, nic := range nics {
			g.toNICs = append(g.toNICs, dumpPath(h, d.Address, nic.Address))
		}
		for _, peer := range gpus {
			g.toGPUs = append(g.toGPUs, dumpPath(h, d.Address, peer.Address))
		}
		l.gpus = append(l.gpus, g)
	}
	for _, nic := range nics {
		l.nics = append(l.nics, cmp.Or(nic.RDMA, &hostscan.RDMA{}).Name)
	}
	return l
}

// dumpPath names every class that a path may have, where the dump lacks what would decide.
func dumpPath(h *hostscan.Host, a, b hostscan.Address) hostscan.PathClass {
	path := h.Path(a, b)
	_, noNodes := h.Lacks(hostscan.FactNodes)
	if path != hostscan.PathUnknown && (path != hostscan.NODE || !noNodes) {
		return path
	}
	_, noRootBuses := h.Lacks(hostscan.FactRootBuses)
	_, knownA := h.NodeOf(a)
	_, knownB := h.NodeOf(b)
	switch {
	case !noRootBuses:
		return topo.NodeOrSys
	case knownA && knownB && !noNodes:
		return topo.PHBOrNode
	default:
		return topo.PHBNodeOrSys
	}
}
