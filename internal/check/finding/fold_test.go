package finding_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestFoldedPassesReadAsASentence(t *testing.T) {
	up, idle, fine := finding.Pass.AsIt("is up"), finding.Pass.AsThe("link", "is idle"), finding.Pass.As("it seems fine")
	var different []finding.Outcome
	for lanes := range 5 {
		different = append(different, finding.Pass.AsIt("has %d lanes", lanes))
	}
	for want, passes := range map[string][]finding.Outcome{
		"L: it is up":                                      {up, {}},
		"L: the link is idle":                              {idle},
		"2 links: each is up":                              {up, up},
		"2 links: one is up; one is idle":                  {up, idle},
		"3 links: each of 2 is up; one is idle":            {up, up, idle},
		"2 links: it seems fine":                           {fine, fine},
		"5 links: each meets the expectation (full speed)": different,
	} {
		check := finding.Check{Noun: "link", Expected: "full speed"}
		for _, o := range passes {
			check.Record(finding.About("L"), o)
		}
		list := check.Findings()
		if len(list) != 1 || list[0].Subject+": "+list[0].Observed != want {
			t.Errorf("%+v, want %q", list, want)
		}
	}
}

func TestAProblemCarriesItsDevicesAndWhatTheTableExpects(t *testing.T) {
	h := hosttest.HGXServer(t)
	gpu, drive := hosttest.Nth(h, hostscan.KindGPU, 1), hosttest.Nth(h, hostscan.KindNVMe, 0)
	got := finding.NamesOf(h).Each(finding.DeviceReset, []hostscan.Device{*gpu, *drive}, func(hostscan.Device) finding.Outcome {
		return finding.Warn.AsIt("is stuck").Advise("reboot")
	})
	want := finding.List{
		{Subject: "GPU1 (" + gpu.Address.String() + ")", Devices: []finding.Device{{Name: "GPU1", Kind: hostscan.KindGPU, Number: 1}}},
		{Subject: drive.Address.String(), Devices: []finding.Device{{Name: drive.Address.String()}}},
	}
	for i := range want {
		f := &want[i]
		f.ID, f.Status, f.Observed, f.Remedy = finding.DeviceReset, finding.Warn, "it is stuck", finding.Advise("reboot")
		f.Expected = "the kernel can reset each device"
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
