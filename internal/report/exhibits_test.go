package report_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/report"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestRedCellsAreThePairsThatFail(t *testing.T) {
	h := hosttest.Example(t)
	planned, err := generator.New(h, generator.Spec{Switches: "none"})
	if err != nil {
		t.Fatal(err)
	}
	g, err := libvirt.Read(planned.DomainXML())
	if err != nil {
		t.Fatal(err)
	}
	// The same flat tree is right under one promise, and wrong under the other.
	for mode, want := range map[guest.SwitchMode]int{guest.SwitchesNone: 0, guest.SwitchesAuto: 12} {
		g.Record.Switches = mode
		classes := layoutcheck.Predicted(h, g).Of(finding.PathClass)
		text := page(t, report.Report{Findings: classes, Exhibits: report.Predict(h, g)})
		const cellsOfAPair = 4 // on both sides of the diagonal, in two matrices
		red := strings.Count(text, `<td class="farther"`) / cellsOfAPair
		if failed := len(classes.With(finding.Fail)); red != want || failed != want {
			t.Errorf("%s: %d pairs are red and %d fail, want %d", mode, red, failed, want)
		}
		if passed := classes.With(finding.Pass)[0].Observed; mode == guest.SwitchesNone && !strings.Contains(passed, "each of 8 is PXB on the host and PHB") {
			t.Errorf("the pass does not name the pairs that differ: %s", passed)
		}
	}
}
