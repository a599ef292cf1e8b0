package hostprep

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/stored"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

var recordHeader = stored.Header{Format: "vmtopo-prepare", Version: 1}

// record is what was changed for one domain, and what that domain counts on.
type record struct {
	stored.Header
	Domain string `json:"domain"`
	requirements
	Changes []recorded `json:"changes"`
}

// requirements are what a domain needs, whoever set it up. They keep another
// domain's run from counting, or undoing, the same thing.
type requirements struct {
	Devices []hostscan.Address `json:"devices"`
	// Ports need Direct Translated. Every port above a device needs isolation.
	Ports    []hostscan.Address `json:"ports"`
	Isolated bool               `json:"isolated,omitempty"` // no port above a device may have Direct Translated
	Claims   []claim            `json:"hugepages"`
	Mounts   []hostscan.Size    `json:"hugetlbfs,omitempty"` // the page sizes for which it needs a mount
}

// recorded is the change of one setting, with what that was before. Exactly one of its kinds is set.
type recorded struct {
	Pages    *pagesChange    `json:"hugepages,omitempty"`
	ACS      *acsChange      `json:"acs,omitempty"`
	Driver   *driverChange   `json:"driver,omitempty"`
	Override *overrideChange `json:"override,omitempty"`
	Mount    *mountChange    `json:"mount,omitempty"`
	AppArmor *apparmorChange `json:"apparmor,omitempty"`
	// Settled is false from before the write until it has been read back.
	Settled bool `json:"settled"`
}

type setting interface {
	fmt.Stringer
	apply(sysfs) error
	// undo puts back the earlier state, from wherever between the two the setting is.
	undo(sysfs) error
}

type kind struct {
	setting
	name  string
	isSet bool
}

// settings lists the kinds that are set, of which a sound change has one.
func (c recorded) settings() []kind {
	return list.Filter([]kind{
		{c.Pages, "hugepages", c.Pages != nil},
		{c.ACS, "acs", c.ACS != nil},
		{c.Driver, "driver", c.Driver != nil},
		{c.Override, "driver", c.Override != nil},
		{c.Mount, "mount", c.Mount != nil},
		{c.AppArmor, "apparmor", c.AppArmor != nil},
	}, func(k kind) bool { return k.isSet })
}

func (c recorded) setting() kind  { return c.settings()[0] }
func (c recorded) String() string { return c.setting().String() }

func (c recorded) rebinding() *rebinding {
	switch {
	case c.Driver != nil:
		return &c.Driver.rebinding
	case c.Override != nil:
		return &c.Override.rebinding
	}
	return nil
}

func (r *record) last() *recorded { return &r.Changes[len(r.Changes)-1] }

func (r *record) replaceLast(with []recorded) {
	r.Changes = append(r.Changes[:len(r.Changes)-1], with...)
}

// unsettled returns the change in the middle of which a run for this domain ended, if one did. It is the last.
func (r *record) unsettled() []recorded {
	if r == nil {
		return nil
	}
	return list.Filter(r.Changes, func(c recorded) bool { return !c.Settled })
}

// setNeeds notes what the domain needs. The plan of one part knows only some of its devices, and so only adds.
func (r *record) setNeeds(needs requirements, only Part) {
	if only == "" {
		r.requirements = needs
		return
	}
	r.Isolated, r.Devices = needs.Isolated, list.Distinct(append(r.Devices, needs.Devices...))
}

// excludes reports whether the domain cannot run beside one with the given devices. Two such share their pages.
func (r *record) excludes(h *hostscan.Host, devices []hostscan.Address) bool {
	return len(tenancy.Of(h).Contested(r.Devices, devices)) > 0
}

type records map[string]*record

func (all records) besides(domain string) []*record {
	names := list.Without(slices.Sorted(maps.Keys(all)), []string{domain})
	return list.Map(names, func(name string) *record { return all[name] })
}

// unfinishedBesides refuses to run while another domain's change is half made, which would blur what "before" means.
// A domain with such a change of its own may always see to that.
func (all records) unfinishedBesides(domain string) (refusals finding.List) {
	for _, other := range all.besides(domain) {
		if len(other.unsettled()) > 0 && len(all[domain].unsettled()) == 0 {
			remedy := finding.Run("finish it with --apply, or undo it with", revertCommand(other.Domain))
			const observed = "an earlier run for this domain stopped half way"
			refusals = append(refusals, finding.PrepareUnfinished.Refusal(other.Domain, observed, remedy))
		}
	}
	return refusals
}
