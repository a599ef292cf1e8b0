package layoutcheck

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestAGuestIOMMUMustNotTranslate(t *testing.T) {
	h := hosttest.Server(t)
	g := must(libvirt.Read(must(generator.New(h, generator.Spec{})).DomainXML()))
	if got := Predicted(h, g).Of(finding.GuestIOMMU); len(got) > 0 {
		t.Errorf("without a guest IOMMU: %+v", got)
	}
	g.IOMMU = true
	booted := func(cmdline string) *hostscan.Host {
		seen := must(plan.Predict(h, g))
		seen.Kernel, seen.Devices[0].IOMMUGroup = &hostscan.Kernel{Args: strings.Fields(cmdline)}, new(1)
		return seen
	}
	unused, unread, unlisted := booted(""), booted(""), booted("")
	unused.Devices[0].IOMMUGroup, unread.Kernel = nil, nil
	unlisted.AddGap("none were copied", hostscan.FactIOMMUGroups)
	for name, c := range map[string]struct {
		seen *hostscan.Host
		want finding.Status
	}{
		"no argument":            {booted("intel_iommu=on"), finding.Fail},
		"iommu=pt":               {booted("intel_iommu=on iommu=pt"), finding.Pass},
		"in a list":              {booted("iommu=force,pt"), finding.Pass},
		"the generic argument":   {booted("iommu.passthrough=1"), finding.Pass},
		"taken back":             {booted("iommu=pt iommu=nopt"), finding.Fail},
		"taken back generically": {booted("iommu=pt iommu.passthrough=0"), finding.Fail},
		"another driver's":       {booted("amd_iommu=pt"), finding.Fail},
		"the driver is off":      {unused, finding.Pass},
		"no command line":        {unread, finding.Skip},
		"groups not known":       {unlisted, finding.Skip},
	} {
		if got := Running(h, g, c.seen).Of(finding.GuestIOMMU); len(got) != 1 || got[0].Status != c.want {
			t.Errorf("%s: %+v, want %s", name, got, c.want)
		}
	}

	if got := notPassed(Predicted(h, g)); got != "warn guest.iommu" {
		t.Errorf("before the boot: %q", got)
	}
	g.NoDMATranslation = true
	for _, findings := range []finding.List{Predicted(h, g), Running(h, g, booted("intel_iommu=on"))} {
		if got := findings.Of(finding.GuestIOMMU); len(got.With(finding.Pass)) != 1 {
			t.Errorf("without translation: %+v", got)
		}
	}
}
