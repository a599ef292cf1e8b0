package probe

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

func TestTheProbeReadsThisMachinesKernelVersion(t *testing.T) {
	gpu := hostscan.Device{Class: 0x0302, ID: hostscan.ID{Vendor: hostscan.VendorNVIDIA, Device: 0x2330}}
	h := &hostscan.Host{Devices: []hostscan.Device{gpu}}
	m, err := Software(t.Context(), shell.Local{}, h, h.Devices)
	if err != nil {
		t.Fatal(err)
	}
	if got := m.Findings().Of(finding.MSCCLPPKernel); len(got.With(finding.Pass)) != 1 {
		t.Errorf("want a pass for Linux 5.6 or later, got %v", got)
	}
}
