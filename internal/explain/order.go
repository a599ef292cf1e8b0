package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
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

const digits = "0123456789"

// byName puts mlx5_2 before mlx5_10.
func byName(a, b string) int {
	stemA, stemB := strings.TrimRight(a, digits), strings.TrimRight(b, digits)
	return cmp.Or(cmp.Compare(stemA, stemB), len(a)-len(b), cmp.Compare(a, b))
}

func sortedNames(names []string) []string {
	return slices.SortedFunc(slices.Values(list.Distinct(names)), byName)
}

func checkNICOrder(orders, baseline []nicOrder) finding.List {
	remedy := finding.Advise("check whatever chooses a NIC by its number, such as NVSHMEM's PE mapping; " +
		"the order alone does not show a loss of bandwidth")
	check := finding.Check{ID: finding.ExplainNICOrder, Noun: "listing", Expected: "NIC names in the baseline's order"}
	if len(baseline) == 0 {
		check.Expected = "NIC names that ascend"
	}
	var reversed []string
	for _, o := range orders {
		ranks, backwards := o.ranks(), o.ranks()
		slices.Reverse(backwards)
		observed := fmt.Sprintf("%s, the NICs are %s", o.sequence, some(o.nics))
		base, compared := list.Find(baseline, func(b nicOrder) bool {
			return b.sequence == o.sequence && len(b.nics) == len(o.nics)
		})
		if compared {
			observed += "; " + base.name + " has " + some(base.nics)
		}
		switch {
		case slices.Equal(ranks, base.ranks()), len(baseline) == 0 && slices.IsSorted(ranks):
			check.Pass(o.name, observed)
		case slices.Equal(backwards, base.ranks()), !compared && slices.IsSorted(backwards):
			check.Warn(o.name, "", "the NIC order is reversed: "+observed, remedy)
			reversed = append(reversed, o.name)
		case compared:
			check.Warn(o.name, "", "the NIC order differs: "+observed, remedy)
		default:
			check.Skip(o.name, observed+"; no baseline lists as many in that way")
		}
	}
	return slices.Concat(
		orSkip(check.Findings(), check.ID, "none names several NICs by their place", wantMatrix),
		suggest(finding.SuggestExpanderOrder, reversed,
			"a QEMU guest names its NICs in reverse when its expander buses are declared in ascending order, "+
				"since Linux scans the last first",
			"'vmtopo audit' on the domain tells; 'vmtopo generate' keeps the host's order"),
	)
}
