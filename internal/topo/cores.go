package topo

import (
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// IsolatedCPUs returns the CPUs that the kernel lists as isolated or that isolcpus names.
// The kernel's list leaves out those that isolcpus only shields from interrupts or the tick.
func IsolatedCPUs(h *hostscan.Host) map[hostscan.CPU]bool {
	if h.Kernel == nil {
		return nil
	}
	cpus := slices.Clone(h.Kernel.IsolatedCPUs)
	for _, arg := range h.Kernel.Args {
		value, found := strings.CutPrefix(arg, "isolcpus=")
		if !found {
			continue
		}
		isFlag := func(r rune) bool { return !unicode.IsDigit(r) } // flags come before the numbers
		numbers := strings.TrimLeftFunc(strings.Trim(value, `"`), isFlag)
		named, _ := idset.ParseList[hostscan.CPU](numbers) // the kernel's list serves for rarer forms, as 0-15:2/4
		cpus = append(cpus, named...)
	}
	isolated := map[hostscan.CPU]bool{}
	for _, cpu := range cpus {
		isolated[cpu] = true
	}
	return isolated
}

// NodeCores is a node's cores, divided between guests and the host.
type NodeCores struct {
	Guest    []hostscan.Core // for vCPUs, with only the threads that those may have
	Host     []hostscan.CPU  // for the host and for QEMU's own threads
	Isolated bool            // the kernel's isolation decided
}

// DivideCores gives guests a node's isolated CPUs. Where it has none, they get all cores
// but the first, or its only one.
func DivideCores(h *hostscan.Host, node hostscan.Node) NodeCores {
	isolated := IsolatedCPUs(h)
	divided := NodeCores{Isolated: true}
	for _, core := range node.Cores {
		threads := list.Filter(core.Threads, func(cpu hostscan.CPU) bool { return isolated[cpu] })
		if len(threads) == 0 {
			divided.Host = append(divided.Host, core.Threads...)
			continue
		}
		core.Threads = threads
		divided.Guest = append(divided.Guest, core)
	}
	if len(divided.Host) == 0 {
		divided.Host = slices.DeleteFunc(node.CPUs(), func(cpu hostscan.CPU) bool { return isolated[cpu] })
	}
	switch {
	case len(divided.Guest) > 0:
		return divided
	case len(node.Cores) > 1:
		return NodeCores{Guest: node.Cores[1:], Host: node.Cores[0].Threads}
	}
	return NodeCores{Guest: node.Cores}
}
