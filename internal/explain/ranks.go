package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

// hostRanks is how many GPUs of one host nccl-tests used.
type hostRanks struct {
	name, host string
	count      int
}

// ranksByHost takes each host's largest run, since a series may begin with a few of its GPUs.
func ranksByHost(file string, runs []nccltests.Run) []hostRanks {
	most := map[string]int{}
	for _, run := range runs {
		if len(run.Rows) == 0 { // a cut may have fallen within the list
			continue
		}
		for host, count := range run.RanksOn {
			most[host] = max(most[host], count)
		}
	}
	var all []hostRanks
	for _, host := range slices.SortedFunc(maps.Keys(most), byName) {
		name := host + " in " + strings.TrimPrefix(file, host+" in ")
		all = append(all, hostRanks{name, host, most[host]})
	}
	return all
}

// rankInventories leaves out a run on a share of the GPUs that the same host has in another file.
func rankInventories(ranks []hostRanks) []inventory {
	most := map[string]int{}
	for _, r := range ranks {
		most[r.host] = max(most[r.host], r.count)
	}
	var all []inventory
	for _, r := range ranks {
		if r.count == most[r.host] || !isShare(r.count, most[r.host]) {
			all = append(all, inventory{name: r.name, origin: fromRanks, gpus: r.count})
		}
	}
	return all
}
