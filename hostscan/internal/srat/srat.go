// Package srat reads ACPI's System Resource Affinity Table. Only there does firmware
// say which PCI function a generic initiator node belongs to; sysfs has no link for it.
package srat

import (
	"encoding/binary"
	"errors"
)

// Initiator is a PCI function's claim on a NUMA node.
type Initiator struct {
	Segment    uint16
	Bus, DevFn uint8
	Node       int // as Linux numbers it
}

const headerSize = 48

// The types of entry that Linux gives node numbers to before those of memory.
const (
	typeAPIC      = 0
	typeX2APIC    = 2
	typeGICC      = 3
	typeInitiator = 5
)

// layouts says where each type of entry keeps its proximity domain and its flags.
var layouts = map[byte]struct{ size, domain, flags int }{
	typeAPIC:      {16, 2, 4},
	typeX2APIC:    {24, 4, 12},
	typeGICC:      {18, 2, 10},
	typeInitiator: {32, 4, 24},
}

var errDamaged = errors.New("the ACPI SRAT is cut off or damaged")

// Initiators lists the table's generic initiators that are PCI functions. The table has proximity
// domains, not nodes. Linux numbers the domains of processors and initiators as it meets them (acpi_numa_init).
func Initiators(table []byte) ([]Initiator, error) {
	isSRAT := len(table) >= headerSize && string(table[:4]) == "SRAT"
	if !isSRAT || binary.LittleEndian.Uint32(table[4:]) != uint32(len(table)) {
		return nil, errDamaged
	}
	var found []Initiator
	nodes := map[uint32]int{}
	for rest := table[headerSize:]; len(rest) > 0; rest = rest[rest[1]:] {
		if len(rest) < 2 || int(rest[1]) < max(2, layouts[rest[0]].size) || int(rest[1]) > len(rest) {
			return nil, errDamaged
		}
		domain, counts := domainOf(rest)
		if !counts {
			continue
		}
		if _, met := nodes[domain]; !met {
			nodes[domain] = len(nodes)
		}
		const handleType, pciHandle, handle = 3, 1, 8
		if rest[0] == typeInitiator && rest[handleType] == pciHandle {
			segment := binary.LittleEndian.Uint16(rest[handle:])
			found = append(found,
				Initiator{Segment: segment, Bus: rest[handle+2], DevFn: rest[handle+3], Node: nodes[domain]})
		}
	}
	return found, nil
}

// domainOf returns the proximity domain of an enabled processor or initiator.
func domainOf(entry []byte) (domain uint32, counts bool) {
	const enabled = 1
	layout, known := layouts[entry[0]]
	if !known || entry[layout.flags]&enabled == 0 {
		return 0, false
	}
	if entry[0] == typeAPIC { // the domain's upper three bytes lie apart
		return binary.LittleEndian.Uint32([]byte{entry[layout.domain], entry[9], entry[10], entry[11]}), true
	}
	return binary.LittleEndian.Uint32(entry[layout.domain:]), true
}
