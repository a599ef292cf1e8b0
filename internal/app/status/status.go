package status

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/report"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Status is the command's result. docs/status.md describes its JSON.
type Status struct {
	report.Header
	Devices      []Device   `json:"devices"`
	LargestGroup *Group     `json:"largest_group"` // nil where no GPU is known to be left
	Pools        []Pool     `json:"pools"`
	Domains      []Domain   `json:"domains"`
	Conflicts    []Conflict `json:"conflicts"`
	Unknown      []Unknown  `json:"unknown"`

	names     topo.Names
	abandoned []string
}

// Domain is one of the host's tenants.
type Domain struct {
	Name  string        `json:"name"`
	State tenancy.State `json:"state"`
	// Floats is set where it holds no core, since no vCPU has a CPU of its own.
	Floats bool `json:"floats"`
	// Missing lists what it passes through that the scan lacks.
	Missing []hostscan.Address `json:"missing_devices,omitempty"`
}

// Unknown is a kind of holder that could not be listed.
type Unknown struct {
	What   string `json:"what"`
	Reason string `json:"reason"`

	phrase string
}

// HolderKind says what holds a thing.
type HolderKind string

// The kinds of holder. All but the first are the host's.
const (
	ByDomain  HolderKind = "domain"
	ByHost    HolderKind = "host"
	ByProcess HolderKind = "process"
	ByVFIO    HolderKind = "vfio"
)

// Holder has a device, or a part of a pool.
type Holder struct {
	Kind   HolderKind    `json:"kind"`
	Domain string        `json:"domain,omitempty"`
	State  tenancy.State `json:"state,omitempty"`
	PID    int           `json:"pid,omitempty"`
	Detail string        `json:"detail,omitempty"`

	Count int            `json:"count,omitempty"` // of cores, pages or virtual functions
	CPUs  []hostscan.CPU `json:"cpus,omitempty"`
}

// tenant has what the planner keeps free for a domain.
type tenant struct {
	tenancy.Tenant
	holds tenancy.Holding
}

func (t tenant) holder() Holder { return Holder{Kind: ByDomain, Domain: t.Name, State: t.State()} }

// survey is the facts, ready to be asked.
type survey struct {
	Facts
	tenants []tenant
	names   topo.Names
}

// Of works out the status.
func Of(f Facts) Status {
	s := survey{Facts: f, names: topo.NamesOf(f.Host)}
	domains := []Domain{}
	for _, t := range f.Tenants {
		holds := t.Holding
		s.tenants = append(s.tenants, tenant{t, holds})
		d := Domain{Name: t.Name, State: t.State(), Floats: len(holds.CPUs) == 0}
		for _, a := range holds.Devices {
			if f.Host.Device(a) == nil {
				d.Missing = append(d.Missing, a)
			}
		}
		domains = append(domains, d)
	}
	devices := s.devices()
	return Status{
		Header: report.HeaderFor("status"), Devices: devices, LargestGroup: largestGroup(f.Host, devices), Pools: s.pools(),
		Domains: domains, Conflicts: s.conflicts(), Unknown: s.unknown(), names: s.names, abandoned: f.Abandoned,
	}
}

func (s survey) unknown() []Unknown {
	gap := func(fact hostscan.Fact) string {
		reason, _ := s.Host.Lacks(fact)
		return reason
	}
	unknown := []Unknown{}
	for _, u := range []Unknown{
		{"domains", s.NoDomains, "libvirt's domains"},
		{"plans", s.NoPlans, "guests that up has planned and not yet defined"},
		{"processes", s.NoProcesses, "processes that have a device open"},
		{"devices", gap(hostscan.FactDevices), "any further devices"},
		{"uses", gap(hostscan.FactUses), "the host's own uses of its devices"},
		{"drivers", gap(hostscan.FactDrivers), "the devices' drivers"},
		{"cores", gap(hostscan.FactCores), "the host's cores"},
		{"hugepages", gap(hostscan.FactHugepages), "the host's hugepages"},
	} {
		if u.Reason != "" {
			unknown = append(unknown, u)
		}
	}
	return unknown
}
