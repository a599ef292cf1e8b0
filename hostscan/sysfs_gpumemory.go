package hostscan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan/internal/srat"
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
	r.host.sort()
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
	entries, err := srat.Initiators([]byte(table))
	if err != nil {
		return err
	}
	var all []NodeID
	claims := map[Address][]NodeID{}
	for _, e := range entries {
		if id := NodeID(e.Node); r.host.Node(id) != nil { // a kernel drops the nodes beyond its limit
			at := r.initiatorAddress(e)
			all, claims[at] = append(all, id), append(claims[at], id)
		}
	}
	slices.Sort(all)
	if !slices.Equal(slices.Compact(all), initiators) {
		return errors.New("the ACPI SRAT and sysfs list different generic initiators")
	}
	return r.claimInitiators(claims)
}

// initiatorAddress allows for older hypervisors, which swap the bus and the function. NVIDIA's driver does so too.
func (r sysfsReader) initiatorAddress(e srat.Initiator) Address {
	at := Address{Domain: uint32(e.Segment), Bus: e.Bus, Slot: e.DevFn >> 3, Function: e.DevFn & 7}
	swapped := Address{Domain: at.Domain, Bus: e.DevFn}
	if d := r.host.Device(swapped); e.Bus == 0 && d != nil && d.isCoherentGPU() {
		return swapped
	}
	return at
}

func (r sysfsReader) claimInitiators(claims map[Address][]NodeID) error {
	for at := range claims {
		if r.host.Device(at) == nil {
			return errors.New("the ACPI SRAT names a PCI function that sysfs does not list")
		}
	}
	for _, d := range r.host.all() {
		// Other devices have a lone initiator node, which says where they are and holds no memory of theirs.
		if len(claims[d.Address]) > 1 || d.isCoherentGPU() {
			r.host.claimNodes(d.Address, claims[d.Address]...)
		}
	}
	return nil
}
