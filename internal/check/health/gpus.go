package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// gpus is what the GPU drivers say.
type gpus struct {
	drivers   map[hostscan.Address]string // "nvidia" or "amdgpu"
	rows      map[hostscan.Address]gpuRow
	complaint string // the first line of nvidia-smi's that is no row
}

// gpuRow is a line of the query in health.sh. A value that a GPU lacks reads "[N/A]".
type gpuRow struct {
	persistent bool
	// uncorrected is the count over the GPU's life. The volatile count would be
	// lost when the run's last process exits, unless persistence mode is on.
	uncorrected string
	reasons     uint64   // NVML's mask of what holds the clocks down now
	slowed      []string // microseconds for each of slowdowns; empty with an older driver
}

const (
	coolingRemedy = "check the cooling; 'nvidia-smi -q -d TEMPERATURE' shows the limits"
	powerRemedy   = "check the power supplies and their cables"
)

// slowdowns leaves out the software power cap, at which a healthy GPU runs under load.
var slowdowns = []counter{
	{name: "software thermal slowdown", unit: " µs", status: finding.Warn, remedy: coolingRemedy},
	{name: "hardware thermal slowdown", unit: " µs", status: finding.Warn, remedy: coolingRemedy},
	{name: "power brake slowdown", unit: " µs", status: finding.Warn, remedy: powerRemedy},
}

// slowdownReasons are the bits of those three in NVML's mask. The mask's general
// bit for hardware slowdown is left out, since a change of clocks can set it too.
const slowdownReasons = 0x20 | 0x40 | 0x80

func parseGPUs(bound, query []string) gpus {
	g := gpus{drivers: map[hostscan.Address]string{}, rows: map[hostscan.Address]gpuRow{}}
	for _, line := range bound {
		driver, name, _ := strings.Cut(line, "/")
		address, err := hostscan.ParseAddress(name)
		if err == nil {
			g.drivers[address] = driver
		}
	}
	for _, line := range query {
		fields := strings.Split(line, ", ")
		address, err := hostscan.ParseAddress(fields[0])
		if err != nil || len(fields) < 4 {
			g.complaint = cmp.Or(g.complaint, termtext.Clip(line))
			continue
		}
		reasons, err := strconv.ParseUint(fields[3], 0, 64)
		if err != nil {
			reasons = 0 // the mask can only raise a warning, never give a pass
		}
		g.drivers[address] = "nvidia"
		g.rows[address] = gpuRow{
			persistent: fields[1] == "Enabled", uncorrected: fields[2], reasons: reasons, slowed: fields[4:],
		}
	}
	return g
}

// gpusOn returns the GPUs in use that the given driver had before the run.
func (m Machine) gpusOn(driver string) []hostscan.Address {
	drivers := m.Before.gpus.drivers
	all := slices.SortedFunc(maps.Keys(drivers), hostscan.Address.Compare)
	return list.Filter(all, func(gpu hostscan.Address) bool {
		return drivers[gpu] == driver && (len(m.Devices) == 0 || slices.Contains(m.Devices, gpu))
	})
}

// eachGPU calls judge for each GPU in use that has a row in both readings, and skips the others.
func (m Machine) eachGPU(check *finding.Check, what string, judge func(subject string, before, after gpuRow)) {
	for _, gpu := range m.gpusOn("amdgpu") {
		check.Skip(gpuSubject(gpu), what+" is read for NVIDIA GPUs only")
	}
	for _, gpu := range m.gpusOn("nvidia") {
		before, listedBefore := m.Before.gpus.rows[gpu]
		after, listedAfter := m.After.gpus.rows[gpu]
		if listedBefore && listedAfter {
			judge(gpuSubject(gpu), before, after)
			continue
		}
		complaint := cmp.Or(m.After.gpus.complaint, m.Before.gpus.complaint, "it does not list the GPU")
		check.Skip(gpuSubject(gpu), what+" is unknown: nvidia-smi: "+complaint)
	}
}

func gpuSubject(gpu hostscan.Address) string { return "GPU " + gpu.String() }

func (m Machine) ecc() finding.List {
	check := finding.Check{ID: finding.BenchCounters, Noun: "GPU", Expected: "no uncorrected ECC error during the run"}
	uncorrected := counter{
		name: "the count of uncorrected ECC errors", status: finding.Fail,
		remedy: "see 'nvidia-smi -q -d ECC,ROW_REMAPPER'; reset the GPU, and have it replaced if errors return",
	}
	m.eachGPU(&check, "ECC", func(subject string, before, after gpuRow) {
		var t tally
		t.add(uncorrected, before.uncorrected, after.uncorrected)
		t.report(&check, finding.Subject{Text: subject}, "no new uncorrected ECC error")
	})
	return check.Findings()
}

func (m Machine) throttling() finding.List {
	check := finding.Check{
		ID: finding.BenchCounters, Noun: "GPU", Expected: "no thermal or power brake slowdown during the run",
	}
	m.eachGPU(&check, "throttling", func(subject string, before, after gpuRow) {
		var t tally
		if len(before.slowed) == len(slowdowns) && len(after.slowed) == len(slowdowns) {
			for i, c := range slowdowns {
				t.add(c, before.slowed[i], after.slowed[i])
			}
		} else {
			t.unknown = []string{"this driver does not count the time throttled"}
		}
		if len(t.unknown) == 0 && !after.persistent {
			t.unknown = []string{"the time throttled may be lost when the run ends; 'nvidia-smi -pm 1' keeps it"}
		}
		active := (before.reasons | after.reasons) & slowdownReasons
		if active != 0 && len(t.rises) == 0 {
			const remedy = "'nvidia-smi -q -d PERFORMANCE' names it; check cooling and power"
			t.note(counter{status: finding.Warn, remedy: remedy},
				fmt.Sprintf("a slowdown was active at the start or the end of the run (reasons %#x)", active))
		}
		t.report(&check, finding.Subject{Text: subject}, "no thermal or power brake slowdown")
	})
	return check.Findings()
}
