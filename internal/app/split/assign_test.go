package split

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// twoGuests splits a host whose first GPU is equally near to both NICs, and whose second is nearer to the first NIC.
func twoGuests(t *testing.T) (*splitter, [][]hostscan.Device) {
	t.Helper()
	gpu, nic, on := hosttest.GPU(), hosttest.NIC(1), hosttest.Switch
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, on(on(on(gpu)), on(nic, on(gpu)), on(nic))).Host(t)
	s := &splitter{host: h, gpus: h.OfKind(hostscan.KindGPU), others: h.OfKind(hostscan.KindNIC)}
	return s, s.assignDevices([]group{{gpus: topo.Addresses(s.gpus[:1])}, {gpus: topo.Addresses(s.gpus[1:])}})
}

func TestEachGuestGetsOneOfTwoEquallyGoodNICs(t *testing.T) {
	_, shares := twoGuests(t)
	for i, share := range shares {
		if nics := topo.NICs(share); len(nics) != 1 {
			t.Errorf("guest %d has %d NICs", i, len(nics))
		}
	}
}

func TestGuestsShareTheIsolatedCPUs(t *testing.T) {
	s, shares := twoGuests(t)
	s.host.Kernel.Args = []string{"isolcpus=5-8,23-26"}
	others := s.assignCores(shares)
	if first, second := idset.Format(others[1]), idset.Format(others[0]); first != "5-6,23-24" || second != "7-8,25-26" {
		t.Errorf("the guests get CPUs %s and %s", first, second)
	}
}
