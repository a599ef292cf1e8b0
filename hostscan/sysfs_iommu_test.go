package hostscan_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestTheNarrowestIOMMUCounts(t *testing.T) {
	tree := hosttest.Sysfs(hosttest.Server(t))
	tree.Put("sys/devices/virtual/iommu/dmar0/intel-iommu/cap", "8d2078c106f0466") // 48 bits
	tree.Put("sys/devices/virtual/iommu/dmar1/intel-iommu/cap", "d2008c40660462")  // 39 bits
	h, err := hostscan.ReadFS(tree)
	if err != nil || h.IOMMUAddressBits != 39 {
		t.Fatalf("%+v, %v", h, err)
	}
}
