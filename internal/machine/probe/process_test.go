package probe

import (
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestFindingsOnInventedProcOutput(t *testing.T) {
	g := &guest.Layout{}
	for id := range 2 {
		g.Cells = append(g.Cells, guest.Cell{ID: guest.CellID(id), Memory: 4 * hostscan.GiB, VCPUs: []guest.VCPU{guest.VCPU(id)}, Nodes: []hostscan.NodeID{hostscan.NodeID(id)}})
	}
	threads := func(second string) string {
		return "Name:\tqemu\nCpus_allowed_list:\t0\nName:\tCPU 0/KVM\nCpus_allowed_list:\t1\nName:\tCPU 1/KVM\nCpus_allowed_list:\t" + second + "\n"
	}
	pages := func(where string) string { return "7f00 bind:0 huge " + where + " kernelpagesize_kB=1048576\n" }
	for text, want := range map[string][2]finding.Status{
		threads("10") + pages("N0=4 N1=4"):   {finding.Pass, finding.Pass},
		threads("0-35") + pages("N0=7 N1=1"): {finding.Fail, finding.Fail},
		threads("9-17") + pages("N0=1"):      {finding.Warn, finding.Skip},
		threads("10"):                        {finding.Pass, finding.Skip},
	} {
		list := parseProcess(text).Findings(hosttest.Server(t), g)
		if got := [2]finding.Status{list.Of(finding.LivePins)[0].Status, list.Of(finding.LiveMemory)[0].Status}; got != want {
			t.Errorf("%q gives %+v", text, list)
		}
	}
}
