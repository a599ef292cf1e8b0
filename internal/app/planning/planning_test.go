package planning

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestASkimPlansAsAWholeScanDoes(t *testing.T) {
	h := hosttest.New(hosttest.TwoSockets).
		RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1))).
		RootBus(1, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1))).Uncore(1, 24).Host(t)
	// Each of these two has a node and a BAR that only a whole scan shows.
	named, groupMate := hosttest.Nth(h, hostscan.KindOther, 0), hosttest.Nth(h, hostscan.KindOther, 8)
	named.BARs = []hostscan.BAR{{Size: hostscan.TiB, Start: 1 << 44, Is64Bit: true}}
	groupMate.BARs, groupMate.IOMMUGroup = named.BARs, hosttest.Nth(h, hostscan.KindGPU, 1).IOMMUGroup
	folder := hosttest.Sysfs(h).Write(t)

	for devices, skimSuffices := range map[string]bool{
		"gpu0,nearest-nics":              true,
		"gpu0," + named.Address.String(): false,
		"gpu1":                           false,
		"gpu7":                           false,
	} {
		t.Run(devices, func(t *testing.T) {
			plan := func(skim bool) (output []string, skimmed bool) {
				in, err := Gather(t.Context(), Request{Flags: specfile.Flags{"from": {folder}, "device": {devices}}, Skim: skim})
				if err != nil {
					t.Fatal(err)
				}
				p, err := in.Plan(t.Context())
				if _, skimmed = in.Host.Lacks(hostscan.FactChipset); err != nil {
					return []string{err.Error()}, skimmed
				}
				return append(p.Notes(), p.Summary(), string(p.DomainXML())), skimmed
			}
			want, _ := plan(false)
			got, skimmed := plan(true)
			if diff := cmp.Diff(want, got); diff != "" || skimmed != skimSuffices {
				t.Errorf("planned on a skim: %t, want %t; (-whole +skim):\n%s", skimmed, skimSuffices, diff)
			}
		})
	}
}
