package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

type kernelLog struct {
	complaint   string // dmesg's, if it failed
	first, last string // "" in an empty log
	xids        []string
}

func parseLog(ends, xids, complaint []string) kernelLog {
	log := kernelLog{complaint: termtext.Clip(strings.Join(complaint, " ")), xids: xids}
	if len(ends) > 0 {
		log.first, log.last = ends[0], ends[len(ends)-1]
	}
	return log
}

// reachesBackTo reports whether l still holds every line that was logged after earlier was read.
func (l kernelLog) reachesBackTo(earlier kernelLog) bool {
	var start, end float64
	_, noStart := fmt.Sscanf(l.first, "[%f]", &start)
	_, noEnd := fmt.Sscanf(earlier.last, "[%f]", &end)
	return l.first == earlier.first || noStart == nil && noEnd == nil && start <= end
}

// xidsSince counts the Xids of one GPU that earlier does not hold, by code.
func (l kernelLog) xidsSince(earlier kernelLog, gpu hostscan.Address) map[int]int {
	old := map[string]int{}
	for _, line := range earlier.xids {
		old[line]++
	}
	counts := map[int]int{}
	for _, line := range l.xids {
		old[line]--
		match := xidLine().FindStringSubmatch(line)
		if old[line] >= 0 || match == nil {
			continue
		}
		slot, err := hostscan.ParseAddress(match[1] + ".0")
		if err == nil && slot.SameSlot(gpu) {
			code, _ := strconv.Atoi(match[2]) // at most four digits
			counts[code]++
		}
	}
	return counts
}

func (m Machine) xids() finding.List {
	check := finding.Check{ID: finding.BenchCounters, Noun: "GPU", Expected: "no Xid during the run"}
	before, after := m.Before.log, m.After.log
	for _, gpu := range m.gpusOn("nvidia") {
		if complaint := cmp.Or(before.complaint, after.complaint); complaint != "" {
			check.Skip(gpuSubject(gpu), "Xids are unknown, since the kernel log cannot be read: "+complaint)
			continue
		}
		var t tally
		counts := after.xidsSince(before, gpu)
		for _, code := range slices.Sorted(maps.Keys(counts)) {
			xid := counter{status: finding.Fail, remedy: xidRemedy}
			if slices.Contains(mildXids, code) {
				xid.status = finding.Warn
			}
			t.note(xid, fmt.Sprintf("Xid %d was logged %s", code, termtext.Count(counts[code], "time")))
		}
		if !after.reachesBackTo(before) {
			t.unknown = []string{"Xids may be missing: the kernel log wrapped or was cleared"}
		}
		t.report(&check, finding.Subject{Text: gpuSubject(gpu)}, "no new Xid")
	}
	return check.Findings()
}
