package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// evidence gives a line to each distinct observation of one check. For a check with a summary, examples do.
// Without one, each line may hold the fact that matters, such as which machine is slow.
func evidence(ofCheck finding.List, examples int) []string {
	entry := ofCheck[0].ID.Entry()
	mostLines, mostSubjects := 16, 8
	if entry.Summary != "" {
		mostLines, mostSubjects = examples, 1
	}
	groups := list.GroupBy(ofCheck, func(f finding.Finding) [2]string { return [2]string{f.Observed, f.Expected} })
	var lines []string
	left := len(ofCheck)
	for _, alike := range groups[:min(mostLines, len(groups))] {
		subjects := list.Map(alike[:min(mostSubjects, len(alike))], func(f finding.Finding) string { return f.Subject })
		left -= len(subjects)
		line := strings.Join(subjects, "; ") + ": " + alike[0].Observed
		if entry.ShowExpected && alike[0].Expected != "" {
			line += " (expected: " + alike[0].Expected + ")"
		}
		lines = append(lines, line)
	}
	if left > 0 {
		lines[len(lines)-1] += fmt.Sprintf(" [and %d more]", left)
	}
	return lines
}

func devicesOf(findings finding.List) []finding.Device {
	var devices []finding.Device
	for _, f := range findings {
		devices = append(devices, f.Devices...)
	}
	slices.SortFunc(devices, finding.Device.Compare)
	return slices.Compact(devices)
}

// ranges gives sorted devices as "GPU0 to GPU7, NIC2".
func ranges(devices []finding.Device) string {
	var parts []string
	for len(devices) > 0 {
		n := 1
		for n < len(devices) && devices[n].Follows(devices[n-1]) {
			n++
		}
		if n > 2 {
			parts, devices = append(parts, devices[0].Name+" to "+devices[n-1].Name), devices[n:]
		} else {
			parts, devices = append(parts, devices[0].Name), devices[1:]
		}
	}
	return strings.Join(parts, ", ")
}
