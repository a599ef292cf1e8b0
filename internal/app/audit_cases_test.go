package app

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func caseFile(name string) string { return filepath.Join("../../testdata/cases", name) }

func TestFaultsThatLookSound(t *testing.T) {
	for _, c := range []struct {
		domain, host string
		id           finding.ID
		status       finding.Status
		observed     string
		alsoCheck    bool
	}{
		{"pins-doubled.xml", caseFile("host-smt.json"), finding.CellPins, finding.Fail, "both pinned to CPU 1", false},
		{"memory-preferred.xml", hosttest.ExamplePath("h200-8gpu-4nic.json"), finding.CellMemory, finding.Fail, "preferred", false},
		{"amd-small-window.xml", caseFile("host-amd.json"), finding.MMIOWindow, finding.Warn, "crosses", true},
		{"tenant-2gpu.xml", caseFile("host-renumbered.json"), finding.DevicePresent, finding.Fail, "bridge", true},
		{"tenant-2gpu.xml", caseFile("host-renumbered.json"), finding.DevicePresent, finding.Fail, "is there now", true},
	} {
		shows := func(f finding.Finding) bool {
			return f.ID == c.id && f.Status == c.status && strings.Contains(f.Observed, c.observed)
		}
		r, err := Audit(t.Context(), &machine.Target{From: c.host}, caseFile(c.domain))
		if err != nil || !slices.ContainsFunc(r.Findings, shows) {
			t.Errorf("audit %s: %+v, %v", c.domain, r.Findings.Of(c.id), err)
		}
		if !c.alsoCheck {
			continue
		}
		r, err = Check(t.Context(), caseFile(c.domain), NewPlanRequest(&machine.Target{}, "", settings.Flags{"from": {c.host}}))
		if err != nil || !slices.ContainsFunc(r.Findings, shows) {
			t.Errorf("check %s: %+v, %v", c.domain, r.Findings.Of(c.id), err)
		}
	}
}
