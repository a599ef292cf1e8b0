package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/tenancy/status"
)

// mostHoldersNamed keeps a line short where a device has dozens of holders. The JSON has them all.
const mostHoldersNamed = 4

// Status is the result of the status command. docs/status.md describes its JSON.
type Status struct {
	Header
	status.Status
}

// Text gives the answers, and then a table of the devices and one of the pools.
func (s Status) Text() string {
	parts := []string{
		strings.Join(list.Map(s.answers(), termtext.Line), "\n") + "\n",
		aligned("DEVICE\tADDRESS\tNODE\tHELD BY", list.Map(s.Devices, deviceRow)),
		aligned("POOL\tNODE\tTOTAL\tFREE\tHELD BY", list.Map(s.Pools, poolRow)),
	}
	return strings.Join(list.Without(parts, []string{""}), "\n")
}

func deviceRow(d status.Device) []string {
	node := "?"
	if d.Node != nil {
		node = fmt.Sprint(*d.Node)
	}
	holders := termtext.Some(list.Map(d.Holders, describeHolder), mostHoldersNamed)
	return []string{d.Label, d.Address.String(), node, cmp.Or(holders, unheldWords[d.State])}
}

// aligned lays rows out as a table. It is empty without any.
func aligned(heading string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, heading)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(list.Map(row, termtext.Line), "\t"))
	}
	_ = table.Flush() // into memory
	return text.String()
}

func (s Status) answers() []string {
	lines := []string{s.headline()}
	if g := s.LargestGroup; g != nil {
		which, where := "free GPUs", "on one root bus"
		if !g.Free {
			which = "GPUs in no domain"
		}
		if g.Node != nil {
			where = fmt.Sprint("on node ", *g.Node)
		}
		lines = append(lines, fmt.Sprintf("The largest group of %s has %d, %s: %s.",
			which, len(g.GPUs), where, s.Names.ShortList(g.GPUs)))
	}
	for _, c := range s.Conflicts {
		if len(c.Devices) > 0 {
			lines = append(lines, fmt.Sprintf("Conflict: %s and %s both need %s, so only one of them can run.",
				c.Domains[0], c.Domains[1], s.Names.ShortList(c.Devices)))
		} else {
			lines = append(lines, fmt.Sprintf("Conflict: %s and %s are both pinned to the cores of CPUs %s.",
				c.Domains[0], c.Domains[1], idset.Format(c.CPUs)))
		}
	}
	return lines
}

func (s Status) headline() string {
	if slices.ContainsFunc(s.Unknown, func(u status.Unknown) bool { return u.What == status.UnknownDomains }) {
		return "What is free is unknown without libvirt's list of domains."
	}
	var parts []string
	add := func(noun string, left, total int, unsure bool) {
		if total > 0 || noun == "GPU" {
			parts = append(parts, atMost(left, unsure)+" of "+termtext.Count(total, noun))
		}
	}
	for _, kind := range []hostscan.Kind{hostscan.KindGPU, hostscan.KindNIC} {
		in := map[status.State]int{}
		all := list.Filter(s.Devices, func(d status.Device) bool { return d.Kind == kind })
		for _, d := range all {
			in[d.State]++
		}
		add(strings.ToUpper(string(kind)), len(all)-in[status.Held], len(all), in[status.Unassigned] > 0)
	}
	left, total, unsure := 0, 0, false
	for _, p := range s.Pools {
		if p.Resource == status.Cores {
			left, total, unsure = left+*p.Unassigned, total+p.Total, p.Free == nil
		}
	}
	add("core", left, total, unsure)
	return "Free: " + strings.Join(parts, "; ") + "."
}

func atMost(n int, unsure bool) string {
	if unsure && n > 0 {
		return fmt.Sprint("at most ", n)
	}
	return strconv.Itoa(n)
}

func poolRow(p status.Pool) []string {
	name, free := "cores", "unknown"
	if p.Resource == status.Hugepages {
		name = p.PageSize.String() + " pages"
	}
	if p.Unassigned != nil {
		free = atMost(*p.Unassigned, p.Free == nil)
	}
	holders := list.Map(p.Holders, func(h status.Holder) string { return fmt.Sprint(describeHolder(h), " ", h.Count) })
	return []string{name, fmt.Sprint(p.Node), strconv.Itoa(p.Total), free, cmp.Or(strings.Join(holders, ", "), "-")}
}

var (
	stateWords = map[tenancy.State]string{
		tenancy.Running: "running", tenancy.Defined: "shut off", tenancy.Planned: "planned",
	}
	unheldWords = map[status.State]string{
		status.Free: "nobody: free", status.Unassigned: "no domain", status.NotKnown: "unknown",
	}
)

func describeHolder(h status.Holder) string {
	switch {
	case h.Kind == status.ByDomain && h.Detail != "":
		return fmt.Sprintf("%s (%s; %s)", h.Domain, stateWords[h.State], h.Detail)
	case h.Kind == status.ByDomain:
		return fmt.Sprintf("%s (%s)", h.Domain, stateWords[h.State])
	case h.Kind == status.ByProcess:
		return fmt.Sprintf("%s (process %d)", cmp.Or(h.Domain, h.Detail), h.PID)
	case h.Kind == status.ByVFIO:
		return h.Detail + ", for no domain"
	case h.Detail != "":
		return "the host: " + h.Detail
	}
	return "the host"
}

// Notes says what is unknown, and what the tables cannot show.
func (s Status) Notes() []string {
	var notes, floating []string
	for _, alike := range list.GroupBy(s.Unknown, func(u status.Unknown) string { return u.Reason }) {
		what := list.Map(alike, func(u status.Unknown) string { return u.What })
		notes = append(notes, "cannot see all of the host's "+strings.Join(what, ", ")+": "+alike[0].Reason)
	}
	for _, d := range s.Domains {
		if len(d.Missing) > 0 {
			notes = append(notes, fmt.Sprintf("the domain %s passes through %s, which the scan lacks",
				d.Name, s.Names.List(d.Missing)))
		}
		if d.Floats && d.State == tenancy.Running {
			floating = append(floating, d.Name)
		}
	}
	if len(floating) > 0 {
		notes = append(notes, "a guest without CPUs of its own holds no core, and may run on any: "+
			termtext.Some(floating, mostHoldersNamed))
	}
	return append(notes, s.Status.Notes...)
}
