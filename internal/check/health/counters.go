// Package health says which error counters rose during a benchmark, and whether RoCE rails are set up for one.
// Run [Script] before and after the benchmark, [Parse] what it prints, and give both readings to [Counters] and [RoCE].
package health

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/sections"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/templates"
)

// Machine is one machine of a run, with its readings.
type Machine struct {
	// Name stands before each subject. It is "" when there is only one machine.
	Name string
	// Devices are the GPUs and NICs in use. Without any, every GPU that the driver lists is judged.
	Devices []hostscan.Address
	// Rails are the names of the RDMA devices in use, in rail order.
	Rails         []string
	Before, After Reading
}

// Counters reports what rose between a machine's two readings, by device.
func Counters(m Machine) finding.List {
	const subject = "error counters"
	switch {
	case !m.Before.taken || !m.After.taken:
		reason := cmp.Or(m.Before.failure, m.After.failure, "no reading was taken")
		return m.named(finding.Skipped(finding.BenchCounters, subject, reason))
	case m.Before.boot != m.After.boot:
		check := finding.Check{ID: finding.BenchCounters, Expected: "one boot from the start of the run to its end"}
		check.Fail(subject, "", "the machine restarted, which reset them",
			finding.Advise("look for the cause with 'journalctl -k -b -1'"))
		return m.named(check.Findings())
	}
	return m.named(slices.Concat(m.xids(), m.ecc(), m.throttling(), m.pcieErrors(), m.portErrors()))
}

func (m Machine) subject(part string) string {
	if m.Name == "" {
		return part
	}
	return m.Name + ": " + part
}

func (m Machine) named(list finding.List) finding.List {
	for i := range list {
		list[i].Subject = m.subject(list[i].Subject)
	}
	return list
}

// counter describes a count that should not rise during a run.
type counter struct {
	name   string
	status finding.Status // of a rise
	remedy string
	bits   int // of a counter that stops at its largest value; 0 for one that does not
}

type tally struct {
	rises   []string
	worst   counter // the first of the gravest that rose
	unknown []string
}

// add compares two values of c, as the machine printed them.
func (t *tally) add(c counter, before, after string) {
	from, errBefore := strconv.ParseUint(before, 10, 64)
	to, errAfter := strconv.ParseUint(after, 10, 64)
	switch {
	case errBefore != nil || errAfter != nil:
		t.unknown = append(t.unknown, c.name+" cannot be read")
	case to < from:
		t.unknown = append(t.unknown, fmt.Sprintf("%s fell from %d to %d, so it was reset or wrapped",
			c.name, from, to))
	case to > from:
		t.note(c, fmt.Sprintf("%s rose by %d", c.name, to-from))
	case c.bits > 0 && to == 1<<c.bits-1:
		t.unknown = append(t.unknown, fmt.Sprintf("%s is stuck at its limit of %d", c.name, to))
	}
}

func (t *tally) note(c counter, observed string) {
	if c.status.Severity() > t.worst.status.Severity() {
		t.worst = c
	}
	t.rises = append(t.rises, observed)
}

// report gives a pass only if every counter was read and none rose.
func (t *tally) report(check *finding.Check, subject finding.Subject, passed string) {
	if len(t.rises) > 0 {
		check.Record(subject, t.worst.status.As("%s", strings.Join(t.rises, ", ")).Fix(finding.Advise(t.worst.remedy)))
	}
	if len(t.unknown) > 0 {
		check.Skip(subject.Text, strings.Join(t.unknown, "; "))
	}
	if len(t.rises)+len(t.unknown) == 0 {
		check.Pass(subject.Text, passed)
	}
}

// Reading is one machine at one time. What would be judged from the zero value is skipped.
type Reading struct {
	taken   bool
	failure string // why it was not taken

	boot  string // the kernel's id for this boot
	guest bool
	pci   pciTree
	log   kernelLog
	gpus  gpus
	rdma  files // under /sys/class/infiniband
	net   files // under /sys/class/net
}

// Scope says how much is read.
type Scope string

// The scopes. PCIe suits a host whose devices belong to a guest.
const (
	Everything Scope = "all"
	PCIe       Scope = "pcie"
)

// Script prints a machine's counters, and changes nothing.
func Script(scope Scope) string { return scriptUnder("", scope) }

func scriptUnder(root string, scope Scope) string {
	counters := strings.Join(list.Map(portCounters, func(c counter) string { return c.name }), " ")
	settings := fmt.Sprintf("root=%s scope=%s counters=%s\n", shellword.Quote(root), scope, shellword.Quote(counters))
	return settings + templates.Health
}

// Parse reads what Script printed, and returns false if too much is missing. A script that timed out in its
// last step still gives a reading: when a GPU hangs nvidia-smi, the Xids that were printed before it matter most.
func Parse(output string, timedOut bool) (Reading, bool) {
	texts := sections.Split(output)
	_, ended := texts["end"]
	_, reachedGPUs := texts["gpus"]
	if timedOut && reachedGPUs {
		texts["gpus"] = "it did not answer in time"
	} else if !ended {
		return Reading{}, false
	}
	lines := func(section string) []string {
		cleaned := list.Map(strings.Split(texts[section], "\n"), termtext.Line)
		return list.Without(cleaned, []string{""})
	}
	return Reading{
		taken: true,
		boot:  strings.Join(lines("boot"), ""),
		guest: len(lines("guest")) > 0,
		pci:   parsePCI(lines("pci"), lines("aer")),
		log:   parseLog(lines("log-ends"), lines("xids"), lines("log-error")),
		gpus:  parseGPUs(lines("drivers"), lines("gpus")),
		rdma:  parseFiles(lines("rdma")),
		net:   parseFiles(lines("net")),
	}, true
}

// Failed stands for a reading that could not be taken.
func Failed(err error) Reading {
	return Reading{failure: "the reading failed: " + termtext.Clip(err.Error())}
}

// files holds the first line of sysfs files by path. It is "" for a file that could not be read.
type files map[string]string

func parseFiles(lines []string) files {
	f := files{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		f[path.Clean(name)] = value
	}
	return f
}
