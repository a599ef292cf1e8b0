// Package health says which error counters rose during a benchmark, and whether
// RoCE rails are set up for one. Call Read before and after the run, and give
// both readings to Counters and RoCE.
package health

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/templates"
)

// Reading is one machine at one time. The zero value and the result of a failed
// Read are valid: what would be judged from them is skipped.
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

// scope says how much health.sh reads.
type scope string

const (
	everything scope = "all"
	pcieOnly   scope = "pcie"
)

// Read takes a reading of the machine behind runner, and changes nothing on it.
func Read(ctx context.Context, runner shell.Runner) (Reading, error) {
	return read(ctx, runner, "", everything)
}

// ReadPCIe reads the PCIe error counters alone, as suits a host whose devices belong to a guest.
func ReadPCIe(ctx context.Context, runner shell.Runner) (Reading, error) {
	return read(ctx, runner, "", pcieOnly)
}

func read(ctx context.Context, runner shell.Runner, root string, scope scope) (Reading, error) {
	settings := fmt.Sprintf("root=%s scope=%s counters=%s\n", shellword.Quote(root), scope, shellword.Quote(portCounterFiles()))
	result, err := runner.Run(ctx, shell.Script{Text: settings + templates.Health})
	sections := splitSections(string(result.Stdout))
	_, ended := sections["end"]
	_, reachedGPUs := sections["gpus"]
	switch {
	case errors.Is(err, shell.ErrTimeout) && reachedGPUs:
		// When a GPU hangs nvidia-smi, the Xids that were printed before it matter most.
		sections["gpus"], err = []string{"it did not answer in time"}, nil
	case err == nil && !ended:
		err = fmt.Errorf("the script ended early, with status %d: %s", result.Status, excerpt(string(result.Stderr)))
	}
	if err != nil {
		return Reading{failure: excerpt(err.Error())}, fmt.Errorf("cannot read the counters of %s: %w", runner.Name(), err)
	}
	return Reading{
		taken: true,
		boot:  strings.Join(sections["boot"], ""),
		guest: len(sections["guest"]) > 0,
		pci:   parsePCI(sections["pci"], sections["aer"]),
		log:   parseLog(sections["log-ends"], sections["xids"], sections["log-error"]),
		gpus:  parseGPUs(sections["drivers"], sections["gpus"]),
		rdma:  parseFiles(sections["rdma"]),
		net:   parseFiles(sections["net"]),
	}, nil
}

// whyNotTaken is the reason for skipping what needs r.
func (r Reading) whyNotTaken() string {
	if r.failure == "" {
		return "no reading was taken"
	}
	return "the reading failed: " + r.failure
}

// splitSections returns the lines of each section, made safe to print and without the empty ones.
func splitSections(output string) map[string][]string {
	sections := map[string][]string{}
	current := ""
	for raw := range strings.Lines(output) {
		line := termtext.Line(raw)
		name, isHeading := strings.CutPrefix(line, "@@ ")
		if isHeading {
			current = name
			sections[current] = nil
		} else if line != "" {
			sections[current] = append(sections[current], line)
		}
	}
	return sections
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

// excerpt cuts another machine's text to a length that fits a finding.
func excerpt(text string) string {
	return fmt.Sprintf("%.200s", termtext.Line(text))
}
