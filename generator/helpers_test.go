package generator_test

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// planned is a plan with its domain read back.
type planned struct {
	*generator.Plan
	dom   *libvirtxml.Domain
	guest *guest.Layout
	seen  *hostscan.Host
}

func generate(t hosttest.Fataler, h *hostscan.Host, spec generator.Spec) planned {
	t.Helper()
	p, err := generator.New(h, spec)
	if err != nil {
		t.Fatal(err)
	}
	guest, err := libvirt.Read(p.DomainXML())
	if err != nil {
		t.Fatal(err)
	}
	seen, err := plan.Predict(h, guest)
	if err != nil {
		t.Fatal(err)
	}
	return planned{p, hosttest.DomainXML(t, p.DomainXML()), guest, seen}
}

func (p planned) notes() string { return strings.Join(p.Notes(), "\n") }

func (p planned) xml() string { return string(p.DomainXML()) }

// passes counts the guest's functions of one kind.
func (p planned) passes(kind hostscan.Kind) int { return len(p.seen.OfKind(kind)) }

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if absent, negated := strings.CutPrefix(want, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%.3000s", want, text)
		}
	}
}

func refusal(t *testing.T, h *hostscan.Host, spec generator.Spec) string {
	t.Helper()
	_, err := generator.New(h, spec)
	if err == nil {
		t.Fatal("the plan was not refused")
	}
	return err.Error()
}
