package app

import (
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestADomainThatPassesAParentAndItsVirtualFunction(t *testing.T) {
	const pass, warn, fail, skip = finding.Pass, finding.Warn, finding.Fail, finding.Skip
	for name, c := range map[string]struct {
		devices      string // NIC0 and NIC1 are a card's ports, and NIC2 is a virtual function of NIC0
		inferred     bool
		audit, check []finding.Status
	}{
		"the parent":               {"nic0,nic2", false, []finding.Status{fail}, []finding.Status{fail, pass}},
		"the other port":           {"nic1,nic2", false, nil, []finding.Status{pass}},
		"one port, inferred":       {"nic0,nic2", true, []finding.Status{warn}, []finding.Status{skip, warn}},
		"both ports, inferred":     {"nic0,nic1,nic2", true, []finding.Status{fail}, []finding.Status{fail, skip}},
		"the other port, inferred": {"nic1,nic2", true, []finding.Status{warn}, []finding.Status{skip}},
	} {
		t.Run(name, func(t *testing.T) {
			h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.NIC(2)).Host(t)
			parent := hosttest.Nth(h, hostscan.KindNIC, 0).Address
			hosttest.Nth(h, hostscan.KindNIC, 1).IOMMUGroup = new(500)
			vf := h.Device(hosttest.AddVirtualFunctions(t, h, parent, 1)[0])

			// The planner refuses such a domain, so it must not see the link.
			vf.PF = nil
			generated, err := generator.New(h, generator.Spec{Devices: []string{c.devices}, Exclude: unnamed(c.devices)})
			if err != nil {
				t.Fatal(err)
			}
			vf.PF = &parent
			if c.inferred {
				h.AddGap("invented", hostscan.FactSRIOV)
			}
			g, err := libvirt.Read(generated.DomainXML())
			if err != nil {
				t.Fatal(err)
			}
			if got := parentStatuses(AuditLayout(h, g).Findings); !slices.Equal(got, c.audit) {
				t.Errorf("audit gives %v, want %v", got, c.audit)
			}
			if got := parentStatuses(hostcheck.Run(h, g, hostcheck.Stack{})); !slices.Equal(got, c.check) {
				t.Errorf("check gives %v, want %v", got, c.check)
			}
		})
	}
}

// unnamed returns the ports that selectors leave out, which would otherwise come along with their card.
func unnamed(selectors string) []string {
	isNamed := func(port string) bool { return strings.Contains(selectors, port) }
	return slices.DeleteFunc([]string{"nic0", "nic1"}, isNamed)
}

func parentStatuses(findings finding.List) []finding.Status {
	var statuses []finding.Status
	for _, f := range findings {
		if f.ID == finding.SRIOVParent {
			statuses = append(statuses, f.Status)
		}
	}
	slices.Sort(statuses)
	return slices.Compact(statuses)
}
