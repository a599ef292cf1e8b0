// Package fleet compares hosts by what they are built of, whatever numbers the firmware gave their buses.
//
// Start at [Pool.Describe] and [Compare]. A description holds every key of a saved scan but those
// that traits.go leaves out, so a field that is added to the scan is compared without new code.
package fleet

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Verdict says how hosts stand to the reference.
type Verdict string

// The verdicts, from best to worst.
const (
	Alike      Verdict = "alike"
	Renumbered Verdict = "renumbered" // alike but for PCI addresses
	Different  Verdict = "different"
	Incomplete Verdict = "incomplete" // a source could not be read, and the rest are alike
)

// Aspect names a kind of difference. The names are part of diff's JSON.
type Aspect string

// The aspects that are treated specially. The others come from the traits.
const (
	Devices Aspect = "devices"
	Slots   Aspect = "slots"
	Chipset Aspect = "chipset"
	Nodes   Aspect = "nodes"
	Memory  Aspect = "memory"
)

// Result says which hosts are alike.
type Result struct {
	Verdict   Verdict `json:"verdict"`
	Reference string  `json:"reference,omitempty"`
	// Majority is set if more than half of the hosts that were read are alike or renumbered.
	Majority    bool          `json:"majority"`
	Groups      []Group       `json:"groups"` // the reference's first, then the different, then the renumbered
	NotCompared []NotCompared `json:"not_compared"`
	Hosts       []Host        `json:"hosts"`
}

// Host is one source.
type Host struct {
	Name        string       `json:"name"`
	Source      string       `json:"source"`
	Error       string       `json:"error,omitempty"` // why it has no description
	Description *Description `json:"-"`
}

// Group is hosts that stand alike to the reference. Its details are those of its first host.
type Group struct {
	Verdict Verdict  `json:"verdict"`
	Hosts   []string `json:"hosts"`
	// Reference is the result's or, if that one's source does not show the difference, another of its group.
	Reference   string        `json:"reference"`
	Differences []Difference  `json:"differences,omitempty"`
	Renumbered  []Renumbering `json:"renumbered,omitempty"`
}

// Difference is one way in which a host is unlike the reference.
type Difference struct {
	Aspect   Aspect `json:"aspect"`
	Key      string `json:"-"`                // of a saved scan, where one holds the difference
	Text     string `json:"text"`             // a clause about the host: "it lacks a GPU: GPU3 ..."
	SetBy    string `json:"set_by,omitempty"` // what sets a thing that is not hardware or firmware
	Expected string `json:"expected,omitempty"`
	Observed string `json:"observed,omitempty"`

	ReferenceAddress *hostscan.Address `json:"reference_address,omitempty"`
	Address          *hostscan.Address `json:"address,omitempty"`
	Node             *hostscan.NodeID  `json:"node,omitempty"`
}

// Renumbering is an endpoint that is in the same place as on the reference, under another address.
type Renumbering struct {
	Name             string           `json:"name,omitempty"` // the reference's, of a GPU or NIC
	ReferenceAddress hostscan.Address `json:"reference_address"`
	Address          hostscan.Address `json:"address"`
}

// NotCompared is what some hosts' sources do not show.
type NotCompared struct {
	Aspects []Aspect `json:"aspects"`
	Reason  string   `json:"reason"`
	Hosts   []string `json:"hosts"`
}

// Count returns the number of hosts with a verdict.
func (r Result) Count(v Verdict) (hosts int) {
	for _, g := range r.Groups {
		if g.Verdict == v {
			hosts += len(g.Hosts)
		}
	}
	return hosts
}

// OnlySettings reports whether the group's hardware and firmware are like the reference's.
func (g Group) OnlySettings() bool {
	return list.All(g.Differences, func(d Difference) bool { return d.SetBy != "" })
}
