package probe

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// processScript finds QEMU by the domain's UUID on its command line, and by its vCPU threads.
const processScript = `
for file in $(grep -lsaF -e "$uuid" /proc/[0-9]*/cmdline); do
	dir=${file%/cmdline}
	grep -qs '^CPU ' "$dir"/task/*/comm || continue
	grep -hE '^(Name|Cpus_allowed_list):' "$dir"/task/*/status
	cat "$dir/numa_maps"
	break
done
exit 0`

var (
	vcpuThread = lazy.Regexp(`(?m)^Name:\s*CPU (\d+)/\w+\nCpus_allowed_list:\s*(\S+)`)
	nodePages  = lazy.Regexp(` N(\d+)=(\d+)`)
	pageSize   = lazy.Regexp(`kernelpagesize_kB=(\d+)`)
)

// QEMU looks at the process of the domain with the given UUID, on the machine that runs it.
func QEMU(ctx context.Context, host shell.Runner, uuid string) (layoutcheck.Process, error) {
	result, err := host.Run(ctx, shell.Script{Text: "uuid=" + shellword.Quote(uuid) + processScript})
	if err != nil {
		return layoutcheck.Process{}, err
	}
	p := parseProcess(string(result.Stdout))
	if len(p.Pins) == 0 {
		return p, errors.New("the domain's QEMU does not show in the host's /proc")
	}
	return p, nil
}

func parseProcess(text string) layoutcheck.Process {
	number := func(digits string) int { n, _ := strconv.Atoi(digits); return n }
	p := layoutcheck.Process{Pins: guest.Pins{}}
	for _, m := range vcpuThread().FindAllStringSubmatch(text, -1) {
		p.Pins[guest.VCPU(number(m[1]))], _ = idset.ParseList[hostscan.CPU](m[2])
	}
	for line := range strings.Lines(text) {
		size := pageSize().FindStringSubmatch(line)
		if size == nil {
			continue
		}
		if p.Resident == nil {
			p.Resident = map[hostscan.NodeID]hostscan.Size{}
		}
		for _, m := range nodePages().FindAllStringSubmatch(line, -1) {
			p.Resident[hostscan.NodeID(number(m[1]))] += hostscan.Size(number(m[2])*number(size[1])) * hostscan.KiB
		}
	}
	return p
}
