package messages

// GPUNumber is CUDA's number for a GPU: its index in [Inventory.GPUs].
type GPUNumber int

// Inventory is what a machine offers. A library that cannot be used leaves its part empty, and sets its error.
type Inventory struct {
	// Identity is equal for two runners that share a kernel and a network namespace.
	Identity string `json:"identity"`

	GPUs      []GPU    `json:"gpus,omitempty"`
	CUDAError *Problem `json:"cuda_error,omitempty"`

	NCCLPath    string   `json:"nccl_path,omitempty"`
	NCCLVersion string   `json:"nccl_version,omitempty"`
	NCCLError   *Problem `json:"nccl_error,omitempty"`

	Ports      []Port   `json:"ports,omitempty"` // those that are down too
	VerbsError *Problem `json:"verbs_error,omitempty"`
}

// GPU is a GPU that CUDA offers.
type GPU struct {
	Address string `json:"address"` // PCI, as sysfs writes it
}

// PortName names a port of an RDMA device.
type PortName struct {
	Device string `json:"device"` // "mlx5_0"
	Number int    `json:"number"` // from 1
}

// Port is a port that libibverbs offers.
type Port struct {
	PortName
	Address  string  `json:"address,omitempty"` // PCI; empty for a device in software, such as Soft-RoCE
	State    string  `json:"state"`             // "ACTIVE", "DOWN", "INIT"
	Ethernet bool    `json:"ethernet,omitempty"`
	Gbps     float64 `json:"gbps,omitempty"` // 0 if unknown
}
