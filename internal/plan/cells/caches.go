package cells

import (
	"math/bits"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
)

// FitsHostCaches reports whether a guest that is shown the host's caches groups its vCPUs rightly.
// On AMD processors it learns only how many threads share an L3 cache, and takes each aligned run of
// that many APIC ids for one. So each run must be pinned to one of the host's caches, and to its own.
func FitsHostCaches(h *hostscan.Host, l guest.Compute) bool {
	if !slices.Contains([]string{"AuthenticAMD", "HygonGenuine"}, h.Processor.Vendor) {
		return true
	}
	// With one thread a core, the processor may still count the siblings that are offline.
	if len(l.Pins) == 0 || l.Threads < 2 {
		return false
	}
	cacheOf, sharers := l3Groups(h)
	cacheOfRun, runOfCache := map[int]hostscan.CPU{}, map[hostscan.CPU]int{}
	for vcpu, cpus := range l.Pins {
		cache, known := cacheOf[cpus[0]]
		if !known {
			return false
		}
		run := platform.APICID(l.Topology, vcpu) >> bits.Len(uint(sharers-1))
		if other, seen := cacheOfRun[run]; seen && other != cache {
			return false
		}
		if other, seen := runOfCache[cache]; seen && other != run {
			return false
		}
		cacheOfRun[run], runOfCache[cache] = cache, run
	}
	return true
}

// l3Groups returns each thread's L3 cache where that is known, and the most threads that share one.
func l3Groups(h *hostscan.Host) (cacheOf map[hostscan.CPU]hostscan.CPU, sharers int) {
	cacheOf = map[hostscan.CPU]hostscan.CPU{}
	size := map[hostscan.CPU]int{}
	for _, node := range h.Nodes {
		for _, core := range node.Cores {
			if core.L3 == nil {
				continue
			}
			for _, cpu := range core.Threads {
				cacheOf[cpu] = *core.L3
			}
			size[*core.L3] += len(core.Threads)
			sharers = max(sharers, size[*core.L3])
		}
	}
	return cacheOf, sharers
}
