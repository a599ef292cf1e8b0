// Package livecheck reads from the host's /proc where a running guest's threads
// and memory really are, which may not be where its domain says.
package livecheck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
)

// Process is a guest's QEMU.
type Process struct {
	Pins     layoutcheck.Pins
	Resident map[hostscan.NodeID]hostscan.Size // nil if it could not be read
}

// script finds QEMU by the domain's UUID on its command line, and by its vCPU threads.
const script = `
for file in $(grep -lsaF -e "$uuid" /proc/[0-9]*/cmdline); do
	dir=${file%/cmdline}
	grep -qs '^CPU ' "$dir"/task/*/comm || continue
	grep -hE '^(Name|Cpus_allowed_list):' "$dir"/task/*/status
	cat "$dir/numa_maps"
	break
done
exit 0`

var (
	vcpuThread = regexp.MustCompile(`(?m)^Name:\s*CPU (\d+)/\w+\nCpus_allowed_list:\s*(\S+)`)
	nodePages  = regexp.MustCompile(` N(\d+)=(\d+)`)
	pageSize   = regexp.MustCompile(`kernelpagesize_kB=(\d+)`)
)

// Read looks at the QEMU of the domain with the given UUID, on the machine that runs it.
func Read(ctx context.Context, host shell.Runner, uuid string) (Process, error) {
	result, err := host.Run(ctx, shell.Script{Text: "uuid=" + shell.Quote(uuid) + script})
	if err != nil {
		return Process{}, err
	}
	p := parse(string(result.Stdout))
	if len(p.Pins) == 0 {
		return p, errors.New("the domain's QEMU does not show in the host's /proc")
	}
	return p, nil
}

func parse(text string) Process {
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	p := Process{Pins: layoutcheck.Pins{}}
	for _, m := range vcpuThread.FindAllStringSubmatch(text, -1) {
		p.Pins[cells.VCPU(number(m[1]))], _ = idset.ParseList[hostscan.CPU](m[2])
	}
	for line := range strings.Lines(text) {
		size := pageSize.FindStringSubmatch(line)
		if size == nil {
			continue
		}
		if p.Resident == nil {
			p.Resident = map[hostscan.NodeID]hostscan.Size{}
		}
		for _, m := range nodePages.FindAllStringSubmatch(line, -1) {
			p.Resident[hostscan.NodeID(number(m[1]))] += hostscan.Size(number(m[2])*number(size[1])) * hostscan.KiB
		}
	}
	return p
}

// The ids of this package's findings.
const (
	PinsID   finding.ID = finding.LivePins
	MemoryID finding.ID = finding.LiveMemory
)

// Findings holds the process against c, whose guest is the domain's prediction.
func (p Process) Findings(c layoutcheck.Comparison) finding.List {
	return append(c.Pinning(PinsID, p.Pins), p.memory(c)...)
}

// memory relies on VFIO having pinned, and so allocated, every page.
func (p Process) memory(c layoutcheck.Comparison) finding.List {
	const subject = "the guest's memory"
	check := finding.Check{ID: MemoryID, Noun: "node", Expected: "each cell's memory on its host node"}
	want := map[hostscan.NodeID]hostscan.Size{}
	var total, resident hostscan.Size
	for _, cell := range c.Guest.Nodes {
		if nodes := c.Binding[cell.ID]; len(nodes) == 1 && cell.Memory != nil {
			want[nodes[0]] += *cell.Memory
			total += *cell.Memory
		}
	}
	for _, size := range p.Resident {
		resident += size
	}
	switch {
	case p.Resident == nil:
		check.Skip(subject, "cannot read QEMU's numa_maps, which takes root")
	case len(want) == 0:
		check.Skip(subject, "no cell is bound to one host node")
	case resident < total/10*9:
		check.Skip(subject, fmt.Sprintf("only %s of %s is allocated so far", resident, total))
	default:
		for _, node := range slices.Sorted(maps.Keys(want)) {
			if subject, has := fmt.Sprintf("host node %d", node), p.Resident[node]; has < want[node]/100*95 {
				check.Fail(subject, want[node].String()+" of the guest's memory", has.String(), "the node was short of memory at the start; bind with mode='strict', free the node, and restart the guest")
			} else {
				check.Pass(subject, "in place")
			}
		}
	}
	return check.Findings()
}
