package topo

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
)

func TestFartherFollowsTheOrderOfClasses(t *testing.T) {
	ordered := []hostscan.PathClass{"NV18", "PIX", "PXB", "P2C", "PXN", "PHB", "NODE", "SYS"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := Farther(a, b); got != (i > j) {
				t.Errorf("Farther(%s, %s) = %v", a, b, got)
			}
		}
	}
	if !Farther(NodeOrSys, hostscan.PHB) {
		t.Errorf("%s is not farther than PHB", NodeOrSys)
	}
}

func TestFartherIsFalseWhereItCannotBeKnown(t *testing.T) {
	pairs := [][2]hostscan.PathClass{
		{"NV4", "NV18"}, {"?", "PIX"}, {"?", "SYS"}, {"", "PHB"}, {"X", "SYS"}, {NodeOrSys, "NODE"}, {NodeOrSys, "SYS"},
	}
	for _, p := range pairs {
		if Farther(p[0], p[1]) || Farther(p[1], p[0]) {
			t.Errorf("%q and %q are given an order", p[0], p[1])
		}
	}
}
