package hostscan_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestASkimOnlyIdentifiesTheChipset(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.GPU()).Uncore(0, 2).Host(t)
	skimmed, err := hostscan.Skim(hosttest.Sysfs(h))
	if err != nil {
		t.Fatal(err)
	}
	gpu, chipset := hosttest.Nth(skimmed, hostscan.KindGPU, 0), hosttest.Nth(skimmed, hostscan.KindOther, 0)
	if _, lacks := skimmed.Lacks(hostscan.FactChipset); !lacks || gpu.BARs == nil || chipset.BARs != nil || chipset.ID.Vendor == 0 {
		t.Errorf("the gaps are %v, the GPU is %+v, and the chipset's function %+v", skimmed.Unknown, gpu, chipset)
	}
}
