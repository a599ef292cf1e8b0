package plan_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

func TestMain(m *testing.M) { plantest.Run(m) }

func refusal(t *testing.T, h *hostscan.Host, spec guest.Spec, neighbours ...*guest.Layout) string {
	t.Helper()
	_, _, err := plan.Make(plantest.Ledger(h, neighbours...), spec, plan.Base{}, plan.Options{})
	return plantest.Refusal(t, err)
}

// passes counts the guest's functions of one kind.
func (p planned) passes(kind hostscan.Kind) int { return len(p.seen.OfKind(kind)) }

// planned is a plan with what its guest will see.
type planned struct {
	guest *guest.Layout
	seen  *hostscan.Host
	notes string
}

func planOn(t hosttest.Fataler, h *hostscan.Host, spec guest.Spec, neighbours ...*guest.Layout) planned {
	t.Helper()
	g, notes, err := plan.Make(plantest.Ledger(h, neighbours...), spec, plan.Base{}, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	seen, err := plan.Predict(h, g)
	if err != nil {
		t.Fatal(err)
	}
	return planned{g, seen, strings.Join(notes.Texts(), "\n")}
}
