package generator

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
)

// Spec says what guest to plan. The zero Spec asks for every GPU with its
// nearest NICs, and the cores and memory to go with them.
type Spec struct {
	Name string // default "gpu-guest", or the base's

	// Devices, Exclude and ForceDevices hold selectors: an address, "gpu3",
	// "nic0", "mlx5_2", "vendor:device", "gpus", "nics", "nvme", "fabric",
	// "nearest-nics" or "base". Commas separate several.
	Devices      []string
	Exclude      []string
	ForceDevices []string // taken even though the host depends on them

	// GPUs asks for so many GPUs that no neighbour has, as near to each other as can be, with
	// their NICs. Devices may then add only other devices. A guest that has so many keeps them.
	GPUs int
	// Partitions is Fabric Manager's list. With it, the guest's GPUs are one partition, or all the host's.
	Partitions []Partition

	Switches  SwitchMode
	VCPUs     int           // 0 for the guest's share of the host
	Memory    hostscan.Size // 0 for 90% of the guest's share of the host
	Hugepages Hugepages
	BARSize   hostscan.Size // each GPU's largest BAR, where the host's scan lacks it or it will be enlarged
	// Nodes are the host nodes that become cells: a list such as "0,2", "gpus" for
	// those of the chosen devices, or "socket" for the GPU-less nodes of the GPUs' sockets
	// as well. The default is "gpus", or all nodes for a guest that has every GPU.
	Nodes string
	// Hugetlbfs always takes hugepages from a hugetlbfs mount. Without it they come from there too, unless
	// the host is known to have no AppArmor, or Base has them from memfd and AppArmor does not deny that.
	Hugetlbfs bool

	Disks   []Disk
	CDROM   string // an absolute path, such as a cloud-init seed's
	Network string // a libvirt network; default "default", and "none" for no interface
	Bridge  string // a host bridge, instead of Network
	MAC     string // the address of the interface on that network or bridge; default: libvirt draws one

	// Base is the XML of a domain whose topology the plan replaces. All else stays.
	// Fields that are left zero take the values that the base was planned with.
	Base []byte
	// PCIOnly leaves the base's CPUs, pins, cells and memory alone.
	PCIOnly bool

	// Isolate is for a guest that is not trusted: all its DMA goes through the IOMMU, even from a NIC to its GPU.
	Isolate bool
	// NVSHMEMMapping fixes each process's NIC in guest.env, where NVSHMEM would choose by distance.
	NVSHMEMMapping bool

	// GPUDirectClique lets NVIDIA GPUs without NVLink use peer-to-peer DMA, which their
	// driver otherwise refuses in a guest. It vouches that the host's PCIe carries it.
	GPUDirectClique bool

	SecureBoot bool
	// NoKVM plans for software emulation, which is of use only for testing.
	NoKVM bool

	// The rest describes the libvirt that will run the guest.

	LibvirtVersion string      // from "8.0"; default "9.0", or on Arm the oldest that can run the guest
	Machine        string      // default "q35", or "virt" on Arm, which libvirt reads as its newest
	MaxVCPUs       int         // the machine type's limit; 0 to judge by Machine
	Neighbours     []Neighbour // its other domains; one of this guest's name is the one that it replaces
}

// Neighbour is another domain on the host. Its devices are left out of the
// default choice, and the guest gets none of its CPUs or memory. Choosing one of its
// devices all the same makes it an alternative to the guest, whose CPUs and memory are free.
type Neighbour struct {
	Name    string
	Devices []hostscan.Address
	CPUs    []hostscan.CPU
	Memory  map[hostscan.NodeID]hostscan.Size // what it is promised of each node, in pages of any size; nil for a share in step with CPUs
}

// Partition is a set of GPUs that Fabric Manager can join by NVLink while the NVSwitches stay on the host.
type Partition struct {
	ID   int
	GPUs []hostscan.Address
	// Active is set once it has been activated. No partition that overlaps it can then be.
	Active bool
}

// SwitchMode says what becomes of the host's PCIe switches.
type SwitchMode string

// The switch modes. The empty one is SwitchesAuto.
const (
	// SwitchesAuto follows the host, but puts a GPU and its NIC on one switch. PXB
	// may become PIX; every other class stays. For AMD GPUs it is SwitchesNone.
	SwitchesAuto SwitchMode = "auto"
	// SwitchesMirror nests switches as the host does and keeps every class. NCCL
	// then needs the topology file, or it rates the emulated links at 3 GB/s.
	SwitchesMirror SwitchMode = "mirror"
	// SwitchesNone gives each card a root port. PIX and PXB become PHB.
	SwitchesNone SwitchMode = "none"
)

// Hugepages is the size of the pages behind the guest's memory.
type Hugepages string

// The page sizes. The empty one is Hugepages1G, or Hugepages512M on an Arm host that has those instead.
const (
	Hugepages1G   Hugepages = "1G"
	Hugepages512M Hugepages = "512M"
	Hugepages2M   Hugepages = "2M"
	HugepagesNone Hugepages = "none"
)

// Disk is a virtio disk. The first one boots.
type Disk struct {
	Path   string     // absolute; one under /dev is a block device
	Format DiskFormat // default by the name: qcow2 for *.qcow2, else raw
}

// DiskFormat is a disk image's format.
type DiskFormat string

// The disk formats.
const (
	DiskRaw   DiskFormat = "raw"
	DiskQCOW2 DiskFormat = "qcow2"
)

// forPlanner returns s in the planner's own types.
func (s Spec) forPlanner() guest.Spec {
	toggle := map[bool]guest.Toggle{true: guest.On}
	spec := guest.Spec{
		Devices: s.Devices, Exclude: s.Exclude, ForceDevices: s.ForceDevices, Switches: guest.SwitchMode(s.Switches),
		GPUs: s.GPUs, VCPUs: s.VCPUs, Memory: s.Memory, Hugepages: guest.Hugepages(s.Hugepages), BARSize: s.BARSize, Nodes: guest.Nodes(s.Nodes),
		Hugetlbfs: toggle[s.Hugetlbfs], Isolate: toggle[s.Isolate], NVSHMEMMapping: toggle[s.NVSHMEMMapping],
		Name: s.Name, PCIOnly: s.PCIOnly, CDROM: s.CDROM, Network: s.Network, Bridge: s.Bridge, MAC: s.MAC, Base: s.Base,
		GPUDirectClique: s.GPUDirectClique, SecureBoot: s.SecureBoot, NoKVM: s.NoKVM,
		LibvirtVersion: s.LibvirtVersion, Machine: s.Machine, MaxVCPUs: s.MaxVCPUs,
	}
	for _, disk := range s.Disks {
		spec.Disks = append(spec.Disks, guest.Disk{Path: disk.Path, Format: guest.DiskFormat(disk.Format)})
	}
	for _, p := range s.Partitions {
		spec.Partitions = append(spec.Partitions, guest.Partition{ID: p.ID, GPUs: slices.SortedFunc(slices.Values(p.GPUs), hostscan.Address.Compare), Active: p.Active})
	}
	return spec
}
