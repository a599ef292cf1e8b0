package messages

// GPUNumber is CUDA's number for a GPU: its index in [Inventory.GPUs].
type GPUNumber int

// Inventory is what a machine offers. A library that cannot be used leaves its part empty, and sets its error.
type Inventory struct {
	// Identity is equal for two runners that share a kernel and a network namespace.
	Identity string

	GPUs      []string // their PCI addresses, as sysfs writes them
	CUDAError *Problem

	NCCLPath    string
	NCCLVersion string
	NCCLError   *Problem

	Ports      []Port // those that are down too
	VerbsError *Problem
}

// PortName names a port of an RDMA device.
type PortName struct {
	Device string // "mlx5_0"
	Number int    // from 1
}

// Port is a port that libibverbs offers.
type Port struct {
	PortName
	Address  string // PCI; empty for a device in software, such as Soft-RoCE
	State    string // "ACTIVE", "DOWN", "INIT"
	Ethernet bool
	Gbps     float64 // 0 if unknown
}
