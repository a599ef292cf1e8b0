package hostscan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/idset"
)

const (
	sratFile     = "sys/firmware/acpi/tables/SRAT"
	maxSRAT      = 1 << 20
	nvidiaGPUDir = "proc/driver/nvidia/gpus"
)

// memoryNodes finds the nodes of each GPU's memory. The SRAT names them all, whatever driver
// is bound, but only to root. NVIDIA's driver names each GPU's first node to anyone.
func (r sysfsReader) memoryNodes() {
	listed, _ := r.Text(nodeDir + "/has_generic_initiator")
	initiators, _ := idset.ParseList[NodeID](listed)
	if len(initiators) == 0 && len(r.host.coherentGPUs()) == 0 {
		return
	}
	err := r.nodesFromSRAT(initiators)
	if err == nil {
		return
	}
	for _, name := range r.Names(nvidiaGPUDir) {
		status, _ := r.Text(nvidiaGPUDir + "/" + name + "/numa_status")
		var first NodeID
		gpu := addressIn(name)
		if _, err := fmt.Sscanf(status, "Node: %d", &first); err == nil && gpu != nil {
			r.host.claimNodes(*gpu, first)
		}
	}
	r.host.assumeMemoryNodes(err.Error(), initiators)
}

// nodesFromSRAT trusts its own numbering of the table's nodes only if that gives the kernel's list of initiators.
func (r sysfsReader) nodesFromSRAT(initiators []NodeID) error {
	if len(initiators) == 0 {
		return errors.New("sysfs lists no generic initiator")
	}
	table, ok := r.Head(sratFile, maxSRAT)
	if !ok {
		return errors.New("cannot read " + sratFile + ", which only root may")
	}
	claims, err := r.sratClaims([]byte(table))
	if err != nil {
		return err
	}
	var all []NodeID
	for at, ids := range claims {
		if r.host.Device(at) == nil {
			return errors.New("the ACPI SRAT names a PCI function that sysfs does not list")
		}
		all = append(all, ids...)
	}
	slices.Sort(all)
	if !slices.Equal(slices.Compact(all), initiators) {
		return errors.New("the ACPI SRAT and sysfs list different generic initiators")
	}
	for _, d := range r.host.all() {
		// Other devices have a lone initiator node, which says where they are and holds no memory of theirs.
		if len(claims[d.Address]) > 1 || d.isCoherentGPU() {
			r.host.claimNodes(d.Address, claims[d.Address]...)
		}
	}
	return nil
}

const sratAPIC, sratX2APIC, sratGICC, sratInitiator = 0, 2, 3, 5

// sratLayouts has the types of entry whose proximity domains Linux numbers as it meets them, before those of
// memory (acpi_numa_init).
var sratLayouts = map[byte]struct{ size, domain, flags int }{
	sratAPIC: {16, 2, 4}, sratX2APIC: {24, 4, 12}, sratGICC: {18, 2, 10}, sratInitiator: {32, 4, 24},
}

func (r sysfsReader) sratClaims(table []byte) (map[Address][]NodeID, error) {
	const headerSize, enabled, handleType, pciHandle = 48, 1, 3, 1
	damaged := errors.New("the ACPI SRAT is cut off or damaged")
	isSRAT := len(table) >= headerSize && string(table[:4]) == "SRAT"
	if !isSRAT || binary.LittleEndian.Uint32(table[4:]) != uint32(len(table)) {
		return nil, damaged
	}
	claims, nodes := map[Address][]NodeID{}, map[[4]byte]NodeID{}
	for entry := table[headerSize:]; len(entry) > 0; entry = entry[entry[1]:] {
		layout, known := sratLayouts[entry[0]]
		if len(entry) < 2 || int(entry[1]) < max(2, layout.size) || int(entry[1]) > len(entry) {
			return nil, damaged
		}
		if !known || entry[layout.flags]&enabled == 0 {
			continue
		}
		domain := [4]byte(entry[layout.domain:])
		if entry[0] == sratAPIC { // the upper three bytes lie apart
			copy(domain[1:], entry[9:])
		}
		if _, met := nodes[domain]; !met {
			nodes[domain] = NodeID(len(nodes))
		}
		exists := r.host.Node(nodes[domain]) != nil // a kernel drops the nodes beyond its limit
		if exists && entry[0] == sratInitiator && entry[handleType] == pciHandle {
			at := r.initiatorAddress(binary.LittleEndian.Uint16(entry[8:]), entry[10], entry[11])
			claims[at] = append(claims[at], nodes[domain])
		}
	}
	return claims, nil
}

// initiatorAddress allows for older hypervisors, which swap the bus and the function. NVIDIA's driver does so too.
func (r sysfsReader) initiatorAddress(segment uint16, bus, devFn uint8) Address {
	swapped := Address{Domain: uint32(segment), Bus: devFn}
	if d := r.host.Device(swapped); bus == 0 && d != nil && d.isCoherentGPU() {
		return swapped
	}
	return Address{uint32(segment), bus, devFn >> 3, devFn & 7}
}
