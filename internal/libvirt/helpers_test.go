package libvirt_test

import (
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

func TestMain(m *testing.M) { plantest.Run(m) }

func refusal(t *testing.T, h *hostscan.Host, spec guest.Spec) string {
	t.Helper()
	_, err := libvirt.Generate(tenancy.Of(h), spec, plan.Options{})
	return plantest.Refusal(t, err)
}

// passes counts the guest's functions of one kind.
func (p planned) passes(kind hostscan.Kind) int { return len(p.seen.OfKind(kind)) }

// planned is a generated domain, read back.
type planned struct {
	*libvirt.Domain
	dom   *libvirtxml.Domain
	guest *guest.Layout
	seen  *hostscan.Host
}

func generate(t hosttest.Fataler, h *hostscan.Host, spec guest.Spec, neighbours ...*guest.Layout) planned {
	t.Helper()
	domain, err := libvirt.Generate(plantest.Ledger(h, neighbours...), spec, plan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	read, err := libvirt.Parse(domain.XML)
	if err != nil {
		t.Fatal(err)
	}
	seen, err := plan.Predict(h, read.Layout)
	if err != nil {
		t.Fatal(err)
	}
	return planned{domain, hosttest.DomainXML(t, domain.XML), read.Layout, seen}
}

func (p planned) notes() string { return strings.Join(p.Notes.Texts(), "\n") }

func (p planned) xml() string { return string(p.XML) }
