package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// sequence is the way in which a machine's NICs were lined up.
type sequence string

const (
	byGPU sequence = "in the order of their GPUs"
	byBus sequence = "in bus order"
)

// nicOrder is the names of one machine's NICs. Linux gives them out as it probes.
type nicOrder struct {
	name     string
	sequence sequence
	nics     []string
}

// ranks replaces each name by its place among them: a guest's mlx5_0 may well be the host's mlx5_2.
func (o nicOrder) ranks() []int {
	sorted := slices.SortedFunc(slices.Values(o.nics), byName)
	ranks := make([]int, len(o.nics))
	for i, nic := range o.nics {
		ranks[i], _ = slices.BinarySearchFunc(sorted, nic, byName)
	}
	return ranks
}

// byName puts mlx5_2 before mlx5_10.
func byName(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), cmp.Compare(a, b))
}

func order(orders, baseline []nicOrder) finding.List {
	const remedy = "check whatever chooses a NIC by its number, such as NVSHMEM's PE mapping; the order alone does not show a loss of bandwidth"
	check := finding.Check{ID: finding.ExplainNICOrder, Noun: "listing", Expected: "NIC names in the baseline's order"}
	if len(baseline) == 0 {
		check.Expected = "NIC names that ascend"
	}
	var reversed []string
	for _, o := range orders {
		ranks, observed := o.ranks(), fmt.Sprintf("%s, the NICs are %s", o.sequence, some(o.nics))
		backwards := slices.Clone(ranks)
		slices.Reverse(backwards)
		var want []int
		if i := slices.IndexFunc(baseline, func(b nicOrder) bool { return b.sequence == o.sequence && len(b.nics) == len(o.nics) }); i >= 0 {
			want = baseline[i].ranks()
			observed += fmt.Sprintf("; %s has %s", baseline[i].name, some(baseline[i].nics))
		}
		switch {
		case slices.Equal(ranks, want), len(baseline) == 0 && slices.IsSorted(ranks):
			check.Pass(o.name, observed)
		case slices.Equal(backwards, want), want == nil && slices.IsSorted(backwards):
			check.Warn(o.name, "", "the NIC order is reversed: "+observed, finding.Advise(remedy))
			reversed = append(reversed, o.name)
		case want != nil:
			check.Warn(o.name, "", "the NIC order differs: "+observed, finding.Advise(remedy))
		default:
			check.Skip(o.name, observed+"; no baseline lists as many in that way")
		}
	}
	list := orSkip(check.Findings(), finding.ExplainNICOrder, "none names several NICs by their place", wantMatrix)
	if len(reversed) > 0 {
		list = append(list, suggest(finding.SuggestExpanderOrder, some(reversed), "a QEMU guest names its NICs in reverse when its expander buses are declared in ascending order, since Linux scans the last first",
			"'vmtopo audit' on the domain tells; 'vmtopo generate' keeps the host's order"))
	}
	return list
}
