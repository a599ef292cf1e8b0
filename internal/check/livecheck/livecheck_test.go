package livecheck

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestFindingsOnInventedProcOutput(t *testing.T) {
	cell := func(id hostscan.NodeID) hostscan.Node {
		return hostscan.Node{ID: id, Memory: new(4 * hostscan.GiB), Cores: []hostscan.Core{{Threads: []hostscan.CPU{hostscan.CPU(id)}}}}
	}
	c := layoutcheck.Comparison{
		Host: hosttest.Server(t), Guest: &hostscan.Host{Nodes: []hostscan.Node{cell(0), cell(1)}},
		Binding: map[hostscan.NodeID][]hostscan.NodeID{0: {0}, 1: {1}},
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
		list := parse(text).Findings(c)
		if got := [2]finding.Status{list.Of(PinsID)[0].Status, list.Of(MemoryID)[0].Status}; got != want {
			t.Errorf("%q gives %+v", text, list)
		}
	}
}
