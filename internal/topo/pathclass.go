package topo

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// The classes of a path through the CPU of which a dump leaves something out.
const (
	NodeOrSys    hostscan.PathClass = "NODE or SYS"      // the NUMA nodes are not known
	PHBOrNode    hostscan.PathClass = "PHB or NODE"      // the root buses are not known
	PHBNodeOrSys hostscan.PathClass = "PHB, NODE or SYS" // neither is known
)

func bounds(class hostscan.PathClass) (nearest, farthest hostscan.PathClass) {
	switch class {
	case NodeOrSys:
		return hostscan.NODE, hostscan.SYS
	case PHBOrNode:
		return hostscan.PHB, hostscan.NODE
	case PHBNodeOrSys:
		return hostscan.PHB, hostscan.SYS
	}
	return class, class
}

// nearestFirst includes the classes that only nvidia-smi and NCCL give: NV for
// NVLink, P2C for Grace's link to its CPU, and PXN for a relay through another GPU.
var nearestFirst = []hostscan.PathClass{
	"NV", hostscan.PIX, hostscan.PXB, "P2C", "PXN",
	hostscan.PHB, PHBOrNode, hostscan.NODE, PHBNodeOrSys, NodeOrSys, hostscan.PathUnknown, hostscan.SYS,
}

// Rank orders path classes, nearest first. All NVLink paths rank alike, an unknown
// path ranks between NODE and SYS, and a word that is no class gives -1.
func Rank(class hostscan.PathClass) int {
	if IsNVLink(class) {
		class = "NV"
	}
	return slices.Index(nearestFirst, class)
}

// IsNVLink holds for nvidia-smi's NV1, NV2 and so on, and for NCCL's NVL and NVB.
func IsNVLink(class hostscan.PathClass) bool { return strings.HasPrefix(string(class), "NV") }

// Farther reports whether a is certainly farther than b.
func Farther(a, b hostscan.PathClass) bool {
	unknown := a == hostscan.PathUnknown || b == hostscan.PathUnknown || Rank(b) < 0
	atLeast, _ := bounds(a)
	_, atMost := bounds(b)
	return !unknown && Rank(atLeast) > Rank(atMost)
}
