package finding

import "math"

// The checks that can give many findings for one fault, and so have a summary.
// Reports keep this order, so a fault comes before those that may follow from it.
var (
	HostChanged = declare("host.changed", Entry{
		Summary:  "The host's hardware is not what the domain was planned for.",
		Expected: "the hardware is what the plan was made for",
	},
		row("topology", "", ""),
	)
	DomainMachine = declare("domain.machine", Entry{
		Summary:  "The domain's kind of machine does not suit this host.",
		Expected: "the domain is of the host's architecture, and its machine can run there",
	},
		row("audit",
			"on Arm it needs UEFI and a GICv3, and on AMD a type that [allows its "+
				"memory](layout.md#amd-hosts-with-over-1-tb); `check` makes it too",
			"a new domain; `--machine q35`"),
	)
	DevicePresent = declare("device.present", Entry{
		Summary:  "The devices are not all where the domain expects them.",
		Expected: "each device is where the domain expects it",
	},
		row("topology", "host and guest have it, with the plan's ids, and it is no bridge", ""),
		row("host", "it is the one planned, and answers", "generate again, or power-cycle"),
	)
	TreeSound = declare("tree.sound", Entry{
		Summary:  "The domain's PCI tree is not sound.",
		Expected: "parents precede their children, and chassis numbers are unique",
	},
		row("audit", "", ""),
	)
	TreeBuses = declare("tree.buses", Entry{
		Summary:  "Bus numbers overlap in the domain's PCI tree.",
		Expected: "no expander's tree runs into the next one's bus numbers",
	},
		row("audit", "", ""),
	)
	KernelVFIO = declare("kernel.vfio", Entry{
		Summary:  "The host's kernel may lack the driver that passes these Grace GPUs through.",
		Noun:     "GPU",
		Expected: "the kernel's nvgrace_gpu_vfio_pci lists each Grace GPU",
	},
		row("host", "", "a newer kernel"),
	)
	KernelIOMMUFD = declare("kernel.iommufd", Entry{
		Summary:  "The host's kernel may lack the iommufd that the domain needs.",
		Expected: "the kernel has iommufd, if the domain uses it",
	},
		row("host", "", "another kernel"),
	)
	HostAppArmor = declare("host.apparmor", Entry{
		Summary:  "AppArmor would keep QEMU from allocating the guest's hugepages.",
		Expected: "libvirt's profile lets QEMU allocate the guest's hugepages",
	},
		row("host",
			"it may [read a node's CPUs](prepare.md#apparmor), and use [memfd](layout.md#memory) if the domain "+
				"does; the second only warns where libvirt is not asked. Made only for a confined guest with "+
				"hugepages that is not running",
			"`prepare --apply`; for memfd, generate again"),
	)
	DeviceInUse = declare("device.in-use", Entry{
		Summary:  "The host itself uses devices that the guest would take.",
		Expected: "the host does not depend on a passed device",
	},
		row("host", "", "`--exclude`, or `--force-device`"),
	)
	DeviceHolder = declare("device.holder", Entry{
		Summary:  "Another domain has the same devices.",
		Expected: "no other domain has a passed device or its IOMMU group",
	},
		row("host", "only warns of one that does not run", "stop that domain"),
	)
	IOMMUGroup = declare("iommu.group", Entry{
		Summary:  "Some devices cannot be passed through apart from others.",
		Expected: "no other member of a device's group has a host driver, and the device is not behind VMD",
	},
		row("host", "", "pass it too, or move a card; turn VMD off, or pass its controller"),
	)
	IOMMUReserved = declare("iommu.reserved", Entry{
		Summary:  "The host's firmware reserves memory for some devices, so VFIO will refuse them.",
		Expected: "no device's group has a reserved region of the type direct",
	},
		row("host",
			"VFIO refuses such a device, while `direct-relaxable` does no harm",
			"the server's firmware; another slot; `--exclude`"),
	)
	SRIOVParent = declare("sriov.parent", Entry{
		Summary:  "A device that is passed through whole still has virtual functions.",
		Expected: "no virtual function vanishes because its parent is passed whole",
	},
		row("audit",
			"none is passed with its parent; warns where the source does not say which port that is",
			"take one of them out"),
		row("host", "such a device has none; warns where they may be another port's", "remove them"),
	)
	SRIOVGUID = declare("sriov.guid", Entry{
		Summary:  "An InfiniBand virtual function lacks a GUID of its own.",
		Noun:     "virtual function",
		Expected: "an InfiniBand virtual function has a GUID of its own",
	},
		row("host", "", "`ip link set ... node_guid`"),
	)
	DeviceBARs = declare("device.bars", Entry{
		Summary:  "Some device memory (a BAR) has no address.",
		Expected: "every memory BAR has an address",
	},
		row("topology", "", ""),
		row("host", "no GPU lacks its large one", "Above 4G Decoding, or `pci=realloc`"),
	)
	SMMUSettings = declare("smmu.settings", Entry{
		Summary:  "Grace GPUs lack the root port or the SMMU settings that sharing the guest's memory needs.",
		Noun:     "GPU",
		Expected: "each Grace GPU lies directly on a root port, below an accelerated SMMU with ATS and PASID",
	},
		row("topology", "warns of other settings than [the plan's](grace.md#the-domain)", ""),
	)
	SMMUDevices = declare("smmu.devices", Entry{
		Summary:  "An accelerated SMMU has devices below it that it cannot serve.",
		Expected: "the devices below an accelerated SMMU are passed ones, on iommufd, and on one SMMU of the host's",
	},
		row("topology", "", ""),
	)
	CellInitiators = declare("cell.initiators", Entry{
		Summary:  "Grace GPUs lack the empty NUMA cells in which their driver puts their memory.",
		Noun:     "GPU",
		Expected: "each Grace GPU has eight empty cells to itself",
	},
		row("topology", "see [Grace](grace.md)", ""),
	)
	GuestNodes = declare("guest.nodes", Entry{
		Summary:  "The guest's kernel does not have the NUMA nodes that its GPUs' memory needs.",
		Expected: "the guest has a NUMA node for each empty cell",
	},
		row("topology", "", "a kernel with a larger `CONFIG_NODES_SHIFT`"),
	)
	GuestSMMU = declare("guest.smmu", Entry{
		Summary:  "The guest's devices are not behind the SMMUs that its domain gives them.",
		Expected: "the guest has its devices behind the domain's SMMUs",
	},
		row("topology", "", "a kernel with `CONFIG_ARM_SMMU_V3`"),
	)
	PathClass = declare("path.class", Entry{
		Summary:  "The paths between GPUs and NICs in the guest are not those of the host.",
		Noun:     "pair",
		Expected: "each pair of GPUs and NICs has its promised class",
	},
		row("topology", "", ""),
	)
	PathSMI = declare("path.smi", Entry{
		Summary:  "The paths that nvidia-smi shows in the guest are not those of the host.",
		Noun:     "pair",
		Expected: "each pair has its promised class by the guest's nvidia-smi topo -m",
	},
		row("topology", "on Grace its SYS says nothing, and is a skip", ""),
	)
	MMIOWindow = declare("mmio.window", Entry{
		Summary:  "The guest's 64-bit window, in which device memory is mapped, is not set up for these devices.",
		Expected: "the 64-bit window holds the BARs, OVMF accepts it, and the guest's address width reaches it",
	},
		row("host",
			"warns where it crosses AMD's reserved range, or OVMF may move it beyond the IOMMU's width; a skip "+
				"without UEFI",
			"generate again"),
	)
	NCCLHop = declare("nccl.hop", Entry{
		Summary:  "Hops between emulated switches, which NCCL rates as slow, lie between GPUs and their NICs.",
		Noun:     "GPU",
		Expected: "no slow hop between emulated switches lies between a GPU and its NIC",
	},
		row("audit",
			"[generic ports](audit.md#generic-switch-ports) may make one as fast as the host's path; only warns if "+
				"the domain carries an NCCL file",
			""),
	)
	DeviceNode = declare("device.node", Entry{
		Summary:  "The guest does not see its devices on the NUMA nodes that they are on.",
		Expected: "each device's guest cell is backed by its host node",
	},
		row("topology", "", ""),
	)
	DeviceAddress = declare("device.address", Entry{
		Summary:  "The domain's devices no longer match the plan that it carries.",
		Expected: "each device is at the plan's guest address, which the NCCL file names",
	},
		row("topology", "", ""),
	)
	DeviceOrder = declare("device.order", Entry{
		Summary:  "The guest numbers its devices in another order than the host.",
		Expected: "GPUs and NICs keep the host's order, by address and as Linux probes them",
	},
		row("topology", "", ""),
	)
	CellLayout = declare("cell.layout", Entry{
		Summary:  "The guest's NUMA cells or cores are not those of its domain.",
		Noun:     "cell",
		Expected: "the guest has the domain's cells and siblings",
	},
		row("topology", "", ""),
	)
	CellMemory = declare("cell.memory", Entry{
		Summary:  "The guest's memory is not laid out to fit the host's NUMA nodes.",
		Noun:     "cell",
		Expected: "each cell is bound to one host node",
	},
		row("topology",
			"that node is no GPU's, and the mode allows no other; `audit` also checks that it is a whole number of "+
				"its hugepages",
			""),
	)
	CellPins = declare("cell.pins", Entry{
		Summary:  "The vCPUs are not all pinned to host cores of their own, on their cell's node.",
		Noun:     "cell",
		Expected: "the domain pins core for core, on each cell's node",
	},
		row("audit",
			"no thread is pinned to a CPU that the host lacks; warns of a vCPU on the CPUs of QEMU's emulator or "+
				"I/O threads, or on those that `isolcpus` leaves to the host",
			""),
	)
	CellCaches = declare("cell.caches", Entry{
		Summary:  "The guest may get a wrong picture of the CPUs' caches.",
		Expected: "on AMD, caches are passed through only where the pins follow the host's L3 groups",
	},
		row("audit", "only warns", ""),
	)
	GuestNCCLFile = declare("guest.nccl-file", Entry{
		Summary:  "NCCL in the guest lacks the topology file that gives the host's links.",
		Expected: "NCCL will find the domain's file",
	},
		row("topology",
			"its absence only warns in `auto`, unless a Grace GPU has a switch on the host",
			"[`validate --install`](validate.md#installing-the-unit)"),
	)
	NCCLModel = declare("nccl.model", Entry{
		Summary:  "By a model of NCCL, paths from GPUs to their NICs are rated otherwise than on the host.",
		Noun:     "GPU",
		Expected: "a model of NCCL rates the path from a GPU to its NIC as on the host",
	},
		row("audit", "only warns; see [the model](audit.md#nccls-model)", ""),
	)
	GPUNIC = declare("gpu.nic", Entry{
		Summary:  "Some GPUs are passed through without their nearest NIC.",
		Noun:     "GPU",
		Expected: "each GPU has one of its nearest NICs",
	},
		row("audit", "only warns", "`--device nearest-nics`"),
	)
	TreeIOSpace = declare("tree.io-space", Entry{
		Summary: "The domain has so many hot-pluggable ports that firmware may run out of I/O space.",
	},
		row("audit", "at most ten ports are hot-pluggable; only warns, but on `pc-q35-6.1`", ""),
	)
	HostATS = declare("host.ats", Entry{
		Summary: "NICs lack working ATS (address translation), without which their traffic to GPUs goes through the " +
			"CPU.",
		Noun:     "NIC",
		Expected: "each NIC has ATS",
	},
		row("host",
			"on Intel its IOMMU has a device IOTLB, and under a running guest ATS is enabled, for a virtual "+
				"function also on its parent. It only warns for a NIC whose GPUs are all on other root buses, and "+
				"passes for an isolated guest",
			"`mlxconfig -d NIC set ATS_ENABLED=true`, or ATS in the server's firmware; reboot the host"),
	)
	HostACS = declare("host.acs", Entry{
		Summary: "ACS (access control) on the host's PCIe ports is not set as this guest needs.",
		Noun:    "port",
		Expected: "every port above a passed device has the isolation bits, and those from each NIC to its GPUs " +
			"have Direct Translated",
	},
		row("host",
			"no other port exposes devices by it (warns if another guest's NIC may need it there); for an isolated "+
				"guest, none has it, and no switch port without ACS leads to devices of others",
			"`prepare --apply`"),
	)
	HostDataDirect = declare("host.data-direct", Entry{
		Summary:  "ACS (access control) keeps Data Direct functions from reaching their GPUs.",
		Noun:     "Data Direct function",
		Expected: "ACS has left each Data Direct function's path to its GPU open since boot",
	},
		row("host", "see [Data Direct](grace.md#data-direct)", "the kernel argument in the finding"),
	)
	NICDataDirect = declare("nic.data-direct", Entry{
		Summary:  "Data Direct functions are parted from their NICs or their GPUs.",
		Noun:     "Data Direct function",
		Expected: "a Data Direct function goes to the guest with its NIC and its GPU",
	},
		row("host", "only warns; `audit` gives it too", "generate again"),
	)
	HugepagesFree = declare("hugepages.free", Entry{
		Summary:  "The host has too few free hugepages for the guest's memory.",
		Noun:     "node",
		Expected: "each node has enough free pages",
	},
		row("host", "", "`prepare --apply`"),
	)
	DeviceDriver = declare("device.driver", Entry{
		Summary:  "Devices are not yet bound to the VFIO driver that passes them through.",
		Expected: "each device is on its VFIO driver",
	},
		row("host",
			"that is vfio-pci, or a Grace GPU's own, which the domain must not overrule; only warns where libvirt "+
				"may rebind it, unless [`nvidia-drm` never lets go](prepare.md#what-it-refuses), which only a scan "+
				"by root shows",
			"`prepare --apply`"),
	)
	GPUHostMemory = declare("gpu.host-memory", Entry{
		Summary:  "The host is using the memory of GPUs that the guest would take.",
		Noun:     "GPU",
		Expected: "none of a Grace GPU's memory is online in the host",
	},
		row("host", "only warns while NVIDIA's driver has the GPU", "stop what uses the GPU, or reboot"),
	)
	DeviceReset = declare("device.reset", Entry{
		Summary:  "The kernel cannot reset some devices between one guest and the next.",
		Expected: "the kernel can reset each device",
	},
		row("host", "only warns", "try a stop and a start"),
	)
	LinkTrained = declare("link.trained", Entry{
		Summary:  "Some PCIe links run slower or narrower than they can.",
		Noun:     "link",
		Expected: "links run as fast and wide as both ends allow",
	},
		row("host", "only warns", "reseat the card"),
	)
	NICReadRequest = declare("nic.read-request", Entry{
		Summary:  "NICs read memory in smaller requests than they could.",
		Noun:     "NIC",
		Expected: "MaxReadReq is 4 KiB",
	},
		row("host",
			"only warns",
			"`prepare --apply`; for a virtual function's parent, the `setpci` line in the finding"),
	)
	NICRelaxedOrdering = declare("nic.relaxed-ordering", Entry{
		Summary:  "NICs have PCIe relaxed ordering turned off.",
		Noun:     "NIC",
		Expected: "relaxed ordering is on, without which ACS sends completions through the CPU",
	},
		row("host",
			"only warns",
			"`prepare --apply`; for a virtual function's parent, the `setpci` line in the finding"),
	)
	ExplainGDRNICs = declare("explain.gdr-nics", Entry{
		Summary: "NCCL found NICs that cannot reach GPU memory, so their traffic goes through host memory.",
	},
		row("explain", "", "NCCL has GPUDirect RDMA off for an HCA"),
	)
	ExplainGDRUse = declare("explain.gdr-use", Entry{
		Summary: "NCCL's network traffic goes through host memory, wholly or in part, and not by GPUDirect RDMA.",
	},
		row("explain",
			"only sends go through host memory",
			"other network connections do, or use TCP; with the reason, if the log has one"),
	)
	FailureNICFilter = declare("failure.nic-filter", Entry{
		Summary: "NCCL_IB_HCA matches no active RDMA device.",
	},
		row("failures", "an `NCCL_IB_HCA` that matches no active device", "warn"),
	)
	FailureSockets = declare("failure.sockets", Entry{
		Summary: "NCCL could not use RDMA, and fell back to TCP sockets.",
	},
		row("failures",
			"why NCCL fell back to TCP sockets; `explain.gdr-use` fails for the fact, and gives this reason",
			"warn"),
	)
)

// The checks whose findings speak for themselves.
var (
	NICNames = declare("nic.names", Entry{Expected: "mlx5_N ascend in the host's order"},
		row("topology", "only warns", ""),
	)
	GuestIOMMU = declare("guest.iommu", Entry{Expected: "the guest's IOMMU translates no DMA"},
		row("topology",
			"the domain [turns that off](layout.md#the-guest-iommu), the guest boots with `iommu=pt`, or its kernel "+
				"puts no device into a group. `audit` and `check` see only the domain, and warn",
			"`iommu=pt` in the guest, or `dma_translation='off'`"),
	)
	LivePins = declare("live.pins", Entry{
		Noun:     "cell",
		Expected: "QEMU's vCPU threads run core for core on their cells' nodes",
	},
		row("topology", "", ""),
	)
	LiveMemory = declare("live.memory", Entry{Noun: "node", Expected: "QEMU's pages lie on their cells' nodes"},
		row("topology", "", "free the node, and restart the guest"),
	)
	GuestEnv = declare("guest.env", Entry{},
		row("topology", "`guest.env` has the guest's real RDMA names (warns)", "`--env-file`"),
	)
	HostListed = declare("host.listed", Entry{},
		row("host",
			"is a skip where the source may not list every device; `audit` gives it too",
			"scan the host itself"),
	)
	IOMMUEnabled = declare("iommu.enabled", Entry{Expected: "the IOMMU is on"},
		row("host", "", "firmware, and `intel_iommu=on iommu=pt`"),
	)
	IOMMURemapping = declare("iommu.remapping", Entry{Expected: "interrupts are remapped"},
		row("host", "x86-64 only", "firmware; no `intremap=off`"),
	)
	IOMMUBackend = declare("iommu.backend", Entry{
		Expected: "iommufd has Linux 6.19 and QEMU 11.1, without which peer-to-peer DMA fails", ShowExpected: true,
	},
		row("host", "made only for a domain that uses it", "drop iommufd, or upgrade"),
	)
	KernelArgs = declare("kernel.args", Entry{
		Expected: "no kernel argument turns off ATS, overrides ACS or is ignored",
	},
		row("host",
			"fails for `pci=noats`; warns of ACS overrides, of a second `hugepages=` for one size, and of arguments "+
				"that the kernel is too old for",
			"remove or rewrite the argument"),
	)
	KernelLockdown = declare("kernel.lockdown", Entry{Expected: "no port's ACS has to change"},
		row("host",
			"made only where the kernel is locked down",
			"turn Secure Boot off; or the `pci=config_acs=` argument in the finding, which needs Linux 6.15 or its "+
				"fix for lists"),
	)
	CPUHolder = declare("cpu.holder", Entry{
		Expected: "no domain that can run beside this one holds one of its pinned CPUs",
	},
		row("host",
			"only warns; made only where [libvirt is asked](generate.md#other-domains)",
			"generate again on that host"),
	)
	MemoryHolder = declare("memory.holder", Entry{
		Expected: "each node can spare the guest's memory beside what the domains that can run with it hold",
	},
		row("host",
			"only warns; made only where [libvirt is asked](generate.md#other-domains)",
			"less `--memory`, or do not run them together"),
	)
	NVSwitchMode = declare("nvswitch.mode", Entry{
		Expected: "the NVSwitches all go with all the GPUs, or all stay on the host",
	},
		row("host",
			"warns where they stay",
			"generate again; or activate a partition after each boot, or set `NVreg_NvLinkDisable=1` in the guest"),
	)
	GPUP2P = declare("gpu.p2p", Entry{Expected: "several NVIDIA GPUs have NVSwitches or a clique"},
		row("host", "only warns", "`generate --gpudirect-clique`"),
	)
	MemorySize = declare("memory.size", Entry{Noun: "node", Expected: "each node has room for its cells"},
		row("host", "", "less `--memory`"),
	)
	HugepagesMount = declare("hugepages.mount", Entry{
		Noun:     "page size",
		Expected: "hugetlbfs is mounted for the guest's page size, unless the domain uses memfd",
	},
		row("host", "", "`prepare --apply`"),
	)
	MMIOAddressWidth = declare("mmio.address-width", Entry{Expected: "the CPUs and the IOMMU reach the window's end"},
		row("host", "", "fewer GPUs"),
	)
	VersionLibvirt = declare("version.libvirt", Entry{Expected: "libvirt has what the domain needs"},
		row("host", "", "upgrade, or do without the feature as the finding says"),
	)
	VersionQEMU = declare("version.qemu", Entry{Expected: "QEMU has what the domain needs"},
		row("host", "", "upgrade, or do without the feature as the finding says"),
	)
	VersionOVMF = declare("version.ovmf", Entry{Expected: "OVMF has what the domain needs"},
		row("host", "", "upgrade, or do without the feature as the finding says"),
	)
	BootClearing = declare("boot.clearing", Entry{
		Noun:         "cell",
		Expected:     "more than one core clears a cell of 512 GiB or more in hugepages",
		ShowExpected: true,
	},
		row("host", "only warns", "wait, or widen `<emulatorpin>` on that node"),
	)
	BootSlow = declare("boot.slow", Entry{
		Expected: "Linux 6.15 and QEMU 9.2 are there to map large BARs quickly", ShowExpected: true,
	},
		row("host", "only warns", "upgrade, or wait"),
	)
	GuestDriver = declare("guest.driver", Entry{Noun: "GPU", Expected: "each GPU has a working driver"},
		row("software", "", "install it; see `dmesg`"),
	)
	GuestNVLink = declare("guest.nvlink", Entry{Noun: "GPU", Expected: "every NVLink is up"},
		row("software", "only warns in a guest without NVSwitches", "start Fabric Manager"),
	)
	GuestFabric = declare("guest.fabric", Entry{Noun: "GPU", Expected: "each GPU has registered with the fabric"},
		row("software", "", "start Fabric Manager, and `nvlsm` on B200"),
	)
	GuestRDMA = declare("guest.rdma", Entry{
		Noun:     "port",
		Expected: "each port is active, at the rate of the fastest of its model",
	},
		row("software", "", "cable, subnet manager, `mlx5_ib`"),
	)
	GuestGPUDirect = declare("guest.gpudirect", Entry{Expected: "NCCL finds a peer memory module, or can use dma-buf"},
		row("software", "", "the open kernel modules, or `nvidia-peermem`"),
	)
	NVSHMEMIBGDA = declare("nvshmem.ibgda", Entry{Expected: "the driver has IBGDA's two settings, or gdrdrv is loaded"},
		row("software", "", "the `modprobe.d` line in the finding"),
	)
	MSCCLPPP2P = declare("mscclpp.p2p", Entry{Expected: "all GPUs can read each other's memory"},
		row("software", "", "NVLink, or a GPUDirect clique"),
	)
	MSCCLPPLibnuma = declare("mscclpp.libnuma", Entry{Expected: "libnuma is there"},
		row("software", "", "install or upgrade it"),
	)
	MSCCLPPKernel = declare("mscclpp.kernel", Entry{Expected: "Linux is 5.6 or later"},
		row("software", "", "install or upgrade it"),
	)
	MSCCLPPGDRCopy = declare("mscclpp.gdrcopy", Entry{Expected: "GDRCopy 2.5 is there"},
		row("software", "", "install or upgrade it"),
	)
	BenchRun = declare("bench.run", Entry{Results: math.MaxInt},
		row("bench", "the run ends well and in time. One GPU has no bus bandwidth, and the finding says so", "fails"),
	)
	BenchValues = declare("bench.values", Entry{},
		row("bench", "no value is wrong", "fails"),
	)
	BenchGPUs = declare("bench.gpus", Entry{},
		row("bench", "every GPU on the PCI bus takes part", "warns"),
	)
	BenchNICs = declare("bench.nics", Entry{},
		row("bench",
			"each chosen NIC has an active port, and NCCL finds it on every machine",
			"fails; a port that is down only warns without `--peer`, or if its GPUs have another as near"),
	)
	BenchGDR = declare("bench.gdr", Entry{},
		row("bench",
			"NCCL's log shows GPUDirect RDMA on every network connection; within one machine, for as many GPUs as "+
				"share a switch with the NICs",
			"fails"),
	)
	BenchRail = declare("bench.rail", Entry{ShowExpected: true},
		row("bench", "each NIC alone does 85% of what the best does, each for its rate", "fails, and names the NIC"),
	)
	BenchRing = declare("bench.ring", Entry{ShowExpected: true, Results: 1},
		row("bench",
			"Ring reaches 85% of its ceiling at every size that can fill the wire",
			"fails if no such size does and there is no baseline; else warns. A figure above the ceiling warns too"),
	)
	BenchScaling = declare("bench.scaling", Entry{Results: 1},
		row("bench",
			"one more NIC keeps 90% of the best so far, and either 75% of linear growth or 85% of the ceiling",
			"fails, and names the count; warns if the baseline breaks at the same one"),
	)
	BenchBaseline = declare("bench.baseline", Entry{ShowExpected: true, Results: math.MaxInt},
		row("bench", "every size reaches the pass mark", "fails"),
	)
	BenchPeers = declare("bench.peers", Entry{},
		row("bench", "each peer is another machine", "warns"),
	)
	BenchCopy = declare("bench.copy", Entry{Results: 1},
		row("ladder",
			"60% of the best GPU of the same model, and 50% of the PCIe link. It also says whether the dma-buf "+
				"export works",
			"warns; a copy that does not work fails"),
	)
	BenchNICHost = declare("bench.nic-host", Entry{ShowExpected: true, Results: 1},
		row("ladder",
			"75% of the port's rate, or of the PCIe link's payload (taken as 80%) if that is less",
			"warns; fails below 33% where the link is known. A write that does not work fails with `--peer`"),
	)
	BenchAdjacency = declare("bench.adjacency", Entry{ShowExpected: true, Results: 1},
		row("ladder",
			"75% of the least of three rates: with host memory, the port's, and the GPU's own copies",
			"fails"),
	)
	BenchTogether = declare("bench.together", Entry{ShowExpected: true},
		row("ladder", "75% of the same transfer alone. Transfers that share a GPU or a PCIe link are summed", "fails"),
	)
	BenchLowest = declare("bench.lowest", Entry{},
		row("ladder", "no rung that falls short", "warns, with the rung, the device and where to look"),
	)
	BenchSettings = declare("bench.settings", Entry{},
		row("ladder", "ACS and ATS as they were for the baseline; for `validate`, the host's", "warns"),
	)
	BenchCounters = declare("bench.counters", Entry{},
		row("health", "no [error counter](#counters) rose during the run"),
	)
	BenchRoCE = declare("bench.roce", Entry{ShowExpected: true},
		row("health", "each [RoCE](#roce) port has a usable address and the full MTU"),
	)
	ExplainInput = declare("explain.input", Entry{},
		row("explain",
			"a file is cut off or garbled, a host in it gave nothing readable, or a dump lacks device classes",
			""),
	)
	ExplainBandwidth = declare("explain.bandwidth", Entry{ShowExpected: true, Results: 1},
		row("explain",
			"only sizes under 256 MiB fall short, and larger ones pass; without a baseline, a host or file reaches "+
				"less than 80% of the best comparable one, at the largest size that both have",
			"a size is below 95% of the baseline"),
	)
	ExplainCause = declare("explain.cause", Entry{Results: 1},
		row("explain", "skipped whenever bandwidth or scaling fails: these files cannot prove a cause", ""),
	)
	ExplainClasses = declare("explain.classes", Entry{},
		row("explain",
			"a path is farther than the baseline's, or has fewer NVLinks",
			"it now crosses the CPU, or has lost NVLink or XGMI"),
	)
	ExplainDevices = declare("explain.devices", Entry{},
		row("explain",
			"a machine has fewer GPUs or NICs than another of the files, or a share of the baseline's",
			"it has fewer than the baseline, and they are no share"),
	)
	ExplainDistance = declare("explain.distance", Entry{},
		row("explain",
			"a GPU's nearest NIC is PHB or farther, which may be how the server is built. It is a skip for Grace "+
				"GPUs",
			""),
	)
	ExplainGPULinks = declare("explain.gpu-links", Entry{},
		row("explain",
			"without a baseline: a GPU lacks the NVLink or XGMI that joins three or more others, a pair has fewer "+
				"links than the rest, or a machine fewer than another with as many GPUs",
			""),
	)
	ExplainLinks = declare("explain.links", Entry{ShowExpected: true},
		row("explain",
			"NCCL rates a link to a GPU or switch at 3 GB/s or less, or one to a NIC below 90% of its port. A GPU "+
				"with NVLink to its CPU does not count",
			""),
	)
	ExplainNCCLWarnings = declare("explain.nccl-warnings", Entry{},
		row("explain", "the log has NCCL warnings that are no known failure", ""),
	)
	ExplainNICOrder = declare("explain.nic-order", Entry{},
		row("explain", "NIC names are in another order than the baseline's; without one, they descend", ""),
	)
	ExplainPeerAccess = declare("explain.peer-access", Entry{},
		row("explain",
			"without a baseline: a GPU has peer-to-peer with no other, or a pair lacks it although both have it "+
				"with a third, unless all GPUs have as many peers",
			"a pair has lost it"),
	)
	ExplainScaling = declare("explain.scaling", Entry{Results: 1},
		row("explain",
			"bandwidth stops growing with the NIC count, and the reference lacks figures, stops there too or is no "+
				"faster",
			"it stops and the reference does not"),
	)
	ExplainValues = declare("explain.values", Entry{},
		row("explain", "", "nccl-tests found wrong values, in a baseline too"),
	)
	FailureBAR = declare("failure.bar", Entry{},
		row("failures", "a BAR that has no address", "fail"),
	)
	FailureCompletion = declare("failure.completion", Entry{},
		row("failures",
			"RDMA transfers that failed, by status: local protection (4), the peer's buffer (10, 11), an "+
				"unreachable peer (12)",
			"fail"),
	)
	FailureConnection = declare("failure.connection", Entry{},
		row("failures",
			"RDMA or TCP connections that could not be made, no usable interface, mixed link layers, fatal NIC "+
				"events",
			"fail"),
	)
	FailureCUDA = declare("failure.cuda", Entry{},
		row("failures",
			"error 802 (the fabric is not ready), driver versions, a driver or GPU that does not answer, missing "+
				"GPUs, full GPU memory, ECC, NVLink SHARP, any other CUDA error",
			"fail"),
	)
	FailureJob = declare("failure.job", Entry{},
		row("failures",
			"a full `/dev/shm`, NVLink without peer-to-peer, a rank that crashed or was killed; a lost peer, a "+
				"timeout or an error with no known cause",
			"fail"),
	)
	FailureKernel = declare("failure.kernel", Entry{},
		row("failures",
			"IOMMU faults, uncorrectable PCIe errors, lost GPUs, Xids and SXids, GPU and NIC drivers that did not "+
				"start, a kernel that crashed, a guest killed for memory",
			"fail or warn"),
	)
	FailureNoMPI = declare("failure.no-mpi", Entry{},
		row("failures", "nccl-tests in which each host has its own rank 0, so that no network was tested", "warn"),
	)
	FailureRegistration = declare("failure.registration", Entry{},
		row("failures", "memory that the NIC could not register or pin", "fail"),
	)
	FailureSharedMemory = declare("failure.shared-memory", Entry{},
		row("failures", "GPUs that exchange data through host memory, without peer-to-peer", "warn"),
	)
	FailureStart = declare("failure.start", Entry{},
		row("failures",
			"a guest that libvirt or QEMU could not start: IOMMU groups, VFIO, locked memory, huge pages, devices "+
				"in use, disks, networks, errors of KVM",
			"fail; warn for an earlier start"),
	)
	FailureTopologyFile = declare("failure.topology-file", Entry{},
		row("failures", "an `NCCL_TOPO_FILE` that is missing, or names addresses that the machine lacks", "warn"),
	)
	SuggestPeerMemory = declare("suggestion.peer-memory", Entry{Suggestion: true},
		row("suggestions", "GPUDirect RDMA off on every HCA", "neither nvidia-peermem nor dma-buf is available"),
	)
	SuggestFlatGuest = declare("suggestion.flat-guest", Entry{Suggestion: true},
		row("suggestions",
			"three or more GPUs, each PHB from every NIC; without NICs, four or more, each PHB from the others",
			"a guest with all devices on one root bus"),
	)
	SuggestEmulatedSwitch = declare("suggestion.emulated-switch", Entry{Suggestion: true},
		row("suggestions", "a switch rated 0.2 or 3.0 GB/s", "QEMU's switches, seen without an NCCL topology file"),
	)
	SuggestExpanderOrder = declare("suggestion.expander-order", Entry{Suggestion: true},
		row("suggestions", "reversed NIC names", "expander buses declared in ascending order"),
	)
	SuggestModel = declare("suggestion.model", Entry{Suggestion: true},
		row("suggestions",
			"an x86 dump in which vmtopo's model of NCCL gives a GPU 3 GB/s or less to every NIC",
			"NCCL plans around that path; the figure is a model's"),
	)
)
