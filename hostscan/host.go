// Package hostscan describes a machine's PCIe tree and NUMA layout.
//
// Start with [Scan] for this machine, [ReadFS] for a copy of its sys/ and
// proc/, [ReadHwloc] for an lstopo export or [ReadJSON] for a saved scan. All
// give a [Host], and [Host.Path] tells how close two of its devices are. A
// guest is described by the same model as a host. Package
// [github.com/vmtopo/vmtopo/hostscan/dump] reads every other saved form.
//
// No source tells everything. What a source left out is nil or empty in the
// model and is listed, with the reason, in [Host.Unknown].
package hostscan

import "slices"

// Host is one machine. Its methods rely on the order that the readers give;
// call [Host.Normalize] after building or changing one yourself.
type Host struct {
	Comment   string    `json:"comment,omitempty"` // free text, such as where a saved scan comes from
	Maker     string    `json:"maker,omitempty"`   // from DMI
	Product   string    `json:"product,omitempty"` // from DMI
	BIOS      BIOS      `json:"bios,omitzero"`
	Arch      string    `json:"arch,omitempty"` // as uname -m prints it
	Processor Processor `json:"processor,omitzero"`
	Kernel    *Kernel   `json:"kernel,omitempty"`
	Unknown   []Gap     `json:"unknown,omitempty"`
	Nodes     []Node    `json:"nodes"`   // ascending by ID
	Devices   []Device  `json:"devices"` // ascending by address, bridges included

	DefaultHugepageSize Size `json:"default_hugepage_size,omitempty"` // 0 if unknown
	// IOMMUAddressBits is the width of the addresses that the narrowest IOMMU can map. It is 0 if unknown.
	IOMMUAddressBits int `json:"iommu_address_bits,omitempty"`
	// IOMMUGroups holds, by number, what is known of the groups that have more than bridges in them.
	IOMMUGroups map[int]IOMMUGroup `json:"iommu_groups,omitempty"`
}

// IOMMUGroup is what the IOMMU offers a group's functions, and what the firmware demands for them.
type IOMMUGroup struct {
	// DirectRegions must stay mapped one to one, so VFIO refuses a group that has any. They are the
	// entries of the type "direct" in its reserved_regions: nil if unknown, empty if there are none.
	DirectRegions []Region `json:"direct_regions,omitzero"`
	// DeviceIOTLB says whether the group's Intel IOMMU supports ATS. It is nil if unknown, and for other IOMMUs.
	DeviceIOTLB *bool `json:"device_iotlb,omitempty"`
}

// Region is a range of physical addresses, which includes End.
type Region struct {
	Start uint64 `json:"start"`
	End   uint64 `json:"end"`
}

// GroupOf returns what is known of a function's IOMMU group, which may be nothing.
func (h *Host) GroupOf(d Device) IOMMUGroup {
	if d.IOMMUGroup == nil {
		return IOMMUGroup{}
	}
	return h.IOMMUGroups[*d.IOMMUGroup]
}

// BIOS describes the firmware, from DMI.
type BIOS struct {
	Vendor  string `json:"vendor,omitempty"`
	Version string `json:"version,omitempty"`
	Date    string `json:"date,omitempty"` // as the firmware writes it, usually MM/DD/YYYY
}

// Processor describes the CPUs, from /proc/cpuinfo.
type Processor struct {
	Vendor      string `json:"vendor,omitempty"` // "GenuineIntel", "AuthenticAMD", "ARM"
	Model       string `json:"model,omitempty"`
	Family      int    `json:"family,omitempty"` // CPUID's, with ModelNumber; 0 if unknown
	ModelNumber int    `json:"model_number,omitempty"`
	AddressBits int    `json:"address_bits,omitempty"` // physical; 0 if unknown
}

// Kernel holds the running kernel's settings that bear on passthrough.
type Kernel struct {
	Release string `json:"release,omitempty"`
	// Args are the kernel arguments that concern PCI, the IOMMU, VFIO and
	// hugepages. The rest can name disks and hold secrets, and are not kept.
	Args               []string `json:"args,omitzero"`
	InterruptRemapping *bool    `json:"interrupt_remapping,omitempty"`
	HugepageMounts     []Size   `json:"hugepage_mounts,omitzero"` // page sizes that have a hugetlbfs mount
	IsolatedCPUs       []CPU    `json:"isolated_cpus,omitempty"`  // /sys/devices/system/cpu/isolated
	// NVIDIAModeset is set where nvidia-drm is seen to have modeset=1. Only root can see that.
	NVIDIAModeset bool   `json:"nvidia_modeset,omitempty"`
	NVIDIADriver  string `json:"nvidia_driver,omitempty"` // /sys/module/nvidia/version
	// Lockdown is "integrity" or "confidentiality" where the kernel is seen to be locked down.
	Lockdown string    `json:"lockdown,omitempty"`
	AppArmor *AppArmor `json:"apparmor,omitempty"` // nil if unknown
}

// NodeID is the kernel's number for a NUMA node. The numbers may have gaps.
type NodeID int

// CPU is the kernel's number for a hardware thread.
type CPU int

// Node is a NUMA node, from /sys/devices/system/node.
type Node struct {
	ID        NodeID         `json:"id"`
	Memory    *Size          `json:"memory,omitempty"` // hugepages included
	Hugepages []HugepagePool `json:"hugepages,omitempty"`
	Distances map[NodeID]int `json:"distances,omitempty"`
	Cores     []Core         `json:"cores,omitempty"` // online ones, ascending by first thread
}

// HugepagePool is a node's reserve of pages of one size.
type HugepagePool struct {
	PageSize Size `json:"page_size"`
	Total    int  `json:"total"`
	Free     *int `json:"free,omitempty"`
}

// Core is a physical core with its sibling threads.
type Core struct {
	Socket  int   `json:"socket"`
	Threads []CPU `json:"threads"`
	// L3 is equal for the cores of a node that share an L3 cache: it is the lowest of their threads. It is nil
	// if unknown.
	L3 *CPU `json:"l3,omitempty"`
}

// CPUs lists the node's threads, core by core.
func (n Node) CPUs() []CPU {
	var cpus []CPU
	for _, core := range n.Cores {
		cpus = append(cpus, core.Threads...)
	}
	return cpus
}

// Node returns the node with the given number, or nil.
func (h *Host) Node(id NodeID) *Node {
	if i := slices.IndexFunc(h.Nodes, func(n Node) bool { return n.ID == id }); i >= 0 {
		return &h.Nodes[i]
	}
	return nil
}

// Fact names a part of the model that a source may lack.
type Fact string

// The facts that a [Gap] can name.
const (
	FactArch        Fact = "arch"
	FactNodes       Fact = "nodes" // without it, a lone node 0 stands for the whole machine
	FactCores       Fact = "cores"
	FactMemory      Fact = "memory"
	FactHugepages   Fact = "hugepages"
	FactDistances   Fact = "distances"
	FactDevices     Fact = "devices"    // the machine may have more than are listed
	FactRootBuses   Fact = "root-buses" // without it, root buses and ports are missing or made up
	FactIDs         Fact = "ids"
	FactClasses     Fact = "classes"
	FactBARs        Fact = "bars"
	FactLinks       Fact = "links"
	FactConfig      Fact = "config" // ACS, ATS and the rest of configuration space
	FactVPD         Fact = "vpd"
	FactDrivers     Fact = "drivers"
	FactIOMMUGroups Fact = "iommu-groups"
	FactSRIOV       Fact = "sriov"
	FactUses        Fact = "uses" // what the host itself depends on
	FactKernel      Fact = "kernel"

	// These are recorded only for a machine that has such things.
	FactSMMUs       Fact = "smmus"
	FactMemoryNodes Fact = "memory-nodes" // without it, [Device.MemoryNodes] is empty, incomplete or assumed
	FactDataDirect  Fact = "data-direct"  // which NIC a Data Direct function belongs to
)

// Gap is a fact that could not be read, wholly or in part.
type Gap struct {
	Fact   Fact   `json:"fact"`
	Reason string `json:"reason"`
}

// Lacks reports whether the source left out f, and why.
func (h *Host) Lacks(f Fact) (reason string, lacks bool) {
	for _, gap := range h.Unknown {
		if gap.Fact == f {
			return gap.Reason, true
		}
	}
	return "", false
}

func (h *Host) lacks(f Fact) bool {
	_, lacks := h.Lacks(f)
	return lacks
}

// AddGap records why the source left out facts. A fact keeps its first reason.
func (h *Host) AddGap(reason string, facts ...Fact) {
	for _, f := range facts {
		if !h.lacks(f) {
			h.Unknown = append(h.Unknown, Gap{f, reason})
		}
	}
}

func (h *Host) addGaps(gaps []Gap) {
	for _, gap := range gaps {
		h.AddGap(gap.Reason, gap.Fact)
	}
}
