package topo

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

// NodeOrSys is the class of a path that leaves its root bus, where the NUMA nodes are not known.
const NodeOrSys hostscan.PathClass = "NODE or SYS"

// nearestFirst includes the classes that only nvidia-smi and NCCL give: NV for
// NVLink, P2C for Grace's link to its CPU, and PXN for a relay through another GPU.
var nearestFirst = []hostscan.PathClass{
	"NV", hostscan.PIX, hostscan.PXB, "P2C", "PXN",
	hostscan.PHB, hostscan.NODE, NodeOrSys, hostscan.PathUnknown, hostscan.SYS,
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
	mayBeEqual := b == NodeOrSys || a == NodeOrSys && b == hostscan.NODE
	return !unknown && !mayBeEqual && Rank(a) > Rank(b)
}
