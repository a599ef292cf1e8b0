package health

import (
	"path"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// aerCounters are named as their files. Linux has them from 4.19, for each function with the AER capability.
var aerCounters = []counter{
	{"aer_dev_fatal", finding.Fail, aerRemedy, 0},
	{"aer_dev_nonfatal", finding.Fail, aerRemedy, 0},
	{"aer_dev_correctable", finding.Warn, aerRemedy, 0},
}

const aerRemedy = "'dmesg | grep -i -A3 aer' names the errors; check the seating of the card, its riser and its cables"

type pciTree struct {
	// routes holds, for each function, the bridges from its root port down, and then itself.
	routes map[hostscan.Address][]hostscan.Address
	// totals holds the TOTAL_ line's count by ADDRESS/FILE.
	totals map[string]string
}

// parsePCI reads paths under /sys/devices, and lines such as
// "./0000:17:00.0/aer_dev_fatal:TOTAL_ERR_FATAL 0".
func parsePCI(paths, totals []string) pciTree {
	tree := pciTree{routes: map[hostscan.Address][]hostscan.Address{}, totals: map[string]string{}}
	for _, line := range paths {
		var route []hostscan.Address
		for folder := range strings.SplitSeq(line, "/") {
			address, err := hostscan.ParseAddress(folder)
			if err == nil {
				route = append(route, address)
			}
		}
		if len(route) > 0 {
			tree.routes[route[len(route)-1]] = route
		}
	}
	for _, line := range totals {
		file, total, _ := strings.Cut(line, ":TOTAL_")
		_, count, _ := strings.Cut(total, " ")
		tree.totals[path.Clean(file)] = count
	}
	return tree
}

func (m Machine) pcieErrors() finding.List {
	check := finding.Check{ID: finding.BenchCounters, Noun: "PCI function", Expected: "no PCIe error during the run"}
	judged := map[hostscan.Address]bool{}
	for _, device := range m.Devices {
		route := m.Before.pci.routes[device]
		if route == nil {
			check.Skip(device.String(), "PCIe errors are unknown: sysfs does not show the device")
		}
		for _, function := range route {
			if judged[function] {
				continue
			}
			judged[function] = true
			subject := finding.Names{}.About(function)
			if !slices.Contains(m.Devices, function) {
				subject = finding.About("bridge %s above %s", function, device)
			}
			m.judgeFunction(&check, subject, function)
		}
	}
	return check.Findings()
}

func (m Machine) judgeFunction(check *finding.Check, subject finding.Subject, function hostscan.Address) {
	if m.After.pci.routes[function] == nil {
		check.Record(subject, finding.Fail.AsIt("left the PCI bus").Advise("look for the cause in dmesg"))
		return
	}
	var t tally
	for _, c := range aerCounters {
		file := function.String() + "/" + c.name
		t.add(c, m.Before.pci.totals[file], m.After.pci.totals[file])
	}
	_, counted := m.Before.pci.totals[function.String()+"/"+aerCounters[0].name]
	switch {
	case m.Before.guest && len(t.rises) == 0:
		// A passed device has the files in a guest too, but its errors go to the host's root port.
		check.Skip(subject.Text, "a guest does not see PCIe errors; its host counts them")
	case !counted:
		check.Skip(subject.Text, "PCIe errors are unknown: the kernel keeps no AER counters there")
	default:
		t.report(check, subject, "no new PCIe error")
	}
}
