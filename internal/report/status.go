package report

import (
	"cmp"
	"fmt"
	"io"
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
	var text strings.Builder
	for _, line := range s.answers() {
		fmt.Fprintln(&text, termtext.Line(line))
	}
	var devices, pools [][]string
	for _, d := range s.Devices {
		node := "?"
		if d.Node != nil {
			node = fmt.Sprint(*d.Node)
		}
		devices = append(devices, []string{d.Label, d.Address.String(), node, describeDevice(d)})
	}
	for _, p := range s.Pools {
		pools = append(pools, poolRow(p))
	}
	writeStatusTable(&text, "DEVICE\tADDRESS\tNODE\tHELD BY", devices)
	writeStatusTable(&text, "POOL\tNODE\tTOTAL\tFREE\tHELD BY", pools)
	return text.String()
}

func writeStatusTable(w io.Writer, heading string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", heading)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = termtext.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // into memory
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

// freeCount counts things of one kind for the headline.
type freeCount struct {
	noun        string
	left, total int
	unsure      bool
}

func (s Status) headline() string {
	if slices.ContainsFunc(s.Unknown, func(u status.Unknown) bool { return u.What == status.UnknownDomains }) {
		return "What is free is unknown without libvirt's list of domains."
	}
	gpus, nics, cores := s.count(hostscan.KindGPU, "GPU"), s.count(hostscan.KindNIC, "NIC"), freeCount{noun: "core"}
	for _, p := range s.Pools {
		if p.Resource == status.Cores {
			cores.left += *p.Unassigned
			cores.total += p.Total
			cores.unsure = cores.unsure || p.Free == nil && *p.Unassigned > 0
		}
	}
	var parts []string
	for _, t := range []freeCount{gpus, nics, cores} {
		if t.total > 0 {
			parts = append(parts, atMost(t.left, t.unsure)+" of "+termtext.Count(t.total, t.noun))
		}
	}
	if gpus.total == 0 {
		parts = slices.Insert(parts, 0, "no GPU, since the scan has none")
	}
	return "Free: " + strings.Join(parts, "; ") + "."
}

func (s Status) count(kind hostscan.Kind, noun string) freeCount {
	t := freeCount{noun: noun}
	for _, d := range s.Devices {
		if d.Kind != kind {
			continue
		}
		t.total++
		if d.State != status.Held {
			t.left++
			t.unsure = t.unsure || d.State != status.Free
		}
	}
	return t
}

func atMost(n int, unsure bool) string {
	if unsure && n > 0 {
		return fmt.Sprint("at most ", n)
	}
	return strconv.Itoa(n)
}

func describeDevice(d status.Device) string {
	if len(d.Holders) == 0 {
		return unheldWords[d.State]
	}
	var holders []string
	for _, h := range d.Holders {
		holders = append(holders, describeHolder(h, h.Detail))
	}
	return termtext.Some(holders, mostHoldersNamed)
}

func poolRow(p status.Pool) []string {
	name, free := "cores", "unknown"
	if p.Resource == status.Hugepages {
		name = p.PageSize.String() + " pages"
	}
	if p.Unassigned != nil {
		free = atMost(*p.Unassigned, p.Free == nil)
	}
	var holders []string
	for _, h := range p.Holders {
		holders = append(holders, fmt.Sprintf("%s %d", describeHolder(h, ""), h.Count))
	}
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

func describeHolder(h status.Holder, detail string) string {
	switch {
	case h.Kind == status.ByDomain && detail != "":
		return fmt.Sprintf("%s (%s; %s)", h.Domain, stateWords[h.State], detail)
	case h.Kind == status.ByDomain:
		return fmt.Sprintf("%s (%s)", h.Domain, stateWords[h.State])
	case h.Kind == status.ByProcess && h.Domain != "":
		return fmt.Sprintf("the guest %s (process %d)", h.Domain, h.PID)
	case h.Kind == status.ByProcess:
		return fmt.Sprintf("%s (process %d)", detail, h.PID)
	case h.Kind == status.ByVFIO:
		return detail + ", for no domain"
	case detail != "":
		return "the host: " + detail
	}
	return "the host"
}

// Notes says what is unknown, and what the tables cannot show.
func (s Status) Notes() []string {
	var notes, floating []string
	for _, alike := range list.GroupBy(s.Unknown, func(u status.Unknown) string { return u.Reason }) {
		phrases := list.Map(alike, func(u status.Unknown) string { return u.Phrase })
		notes = append(notes, fmt.Sprintf("cannot see %s: %s", strings.Join(phrases, ", nor "), alike[0].Reason))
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
