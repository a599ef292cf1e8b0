package failures

import (
	"slices"
	"strconv"
)

const askDriver = "see what the driver said"

// cudaError returns the wordings of an error of CUDA's, whose text is what cudaGetErrorString gives.
func cudaError(code int, text string) signatures {
	number := strconv.Itoa(code)
	return signatures{
		{nccl, `Cuda failure (?:\d+ )?'` + text},
		{ncclTests, `Test CUDA failure \S+ '` + text},
		{pyTorch, `CUDA error: ` + text},
		{pyTorch, `Error ` + number + `: ` + text},
		{cudaSamples, `cudaGetDeviceCount returned ` + number + `\b`},
	}
}

var cudaFailures = []failure{
	{
		lines:   cudaError(802, "system not yet initialized"),
		meaning: "CUDA failed with error 802: the NVLink fabric is not ready",
		causes: "a Fabric Manager that is not running or not of the driver's version, " +
			"NVSwitches that the guest was not given, " +
			"or for part of a board a partition that the host has not activated",
		advice:  "ask the machine that has the NVSwitches",
		command: "systemctl status nvidia-fabricmanager",
	},
	{
		lines: append(cudaError(803, "system has unsupported display driver / cuda driver combination"),
			signature{nvidiaDriver, `NVRM: API mismatch`},
			signature{nvidiaSMI, `Failed to initialize NVML: Driver/library version mismatch`},
		),
		meaning: "NVIDIA's libraries and kernel module are of different versions, which CUDA calls error 803",
		causes:  "a driver upgrade without a reboot, or a container that brings its own libcuda",
		advice:  "reboot, or compare the libraries' version with the module's",
		command: "cat /proc/driver/nvidia/version",
	},
	{
		lines: slices.Concat(
			cudaError(35, "CUDA driver version is insufficient for CUDA runtime version"),
			cudaError(804, "forward compatibility was attempted on non supported HW"),
		),
		meaning: "CUDA failed with error 35 or 804: the driver is missing, or too old for the program",
		causes:  "a program built for a newer CUDA, or a container started without the GPU driver",
		advice:  "see which CUDA version the driver supports, where the job runs",
		command: "nvidia-smi",
	},
	{
		lines:   cudaError(100, "no CUDA-capable device is detected"),
		meaning: "CUDA failed with error 100: it sees no GPU",
		causes:  "a driver that did not bind to the GPUs, or a CUDA_VISIBLE_DEVICES that hides them",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines:   signatures{{nvidiaSMI, `No devices were found`}},
		meaning: "nvidia-smi found no GPU",
		causes:  "GPUs that the driver could not start, or that the guest or container was not given",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines: signatures{
			{nvidiaSMI, `NVIDIA-SMI has failed`},
			{nvidiaSMI, `Failed to initialize NVML`},
		},
		meaning: "nvidia-smi could not reach the GPU driver",
		causes: "a module that is not built for this kernel, that Secure Boot refused or that found no GPU, " +
			"or a container that has lost its access to the devices",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines:   signatures{{nvidiaSMI, `Unable to determine the device handle for (?:GPU|gpu)`}},
		meaning: "a GPU no longer answers its driver",
		causes:  "a GPU that has fallen off the bus, or whose firmware hung",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines: append(cudaError(2, "out of memory"),
			signature{pyTorch, `CUDA out of memory`},
			signature{pyTorch, `HIP out of memory`},
		),
		meaning: "the job could not allocate memory for a GPU",
		causes:  "a job too large for the GPU, another process that holds its memory, or too little host memory to pin",
		advice:  "see what holds the GPUs' memory",
		command: "nvidia-smi",
	},
	{
		lines: append(cudaError(101, "invalid device ordinal"),
			signature{ncclTests, `Invalid number of GPUs: \d+ requested`},
			signature{nccl, `Duplicate GPU detected`},
		),
		meaning: "a rank has no GPU of its own",
		causes:  "more ranks on a machine than it has GPUs, ranks that all choose one GPU, or a GPU that is missing",
		advice:  "count the GPUs where the job runs",
		command: "nvidia-smi -L",
	},
	{
		lines: slices.Concat(
			cudaError(214, "uncorrectable ECC error encountered"),
			cudaError(220, "uncorrectable NVLink error detected"),
		),
		meaning: "CUDA failed with an uncorrectable error of a GPU's memory or NVLink",
		causes:  "faulty hardware, or a reset of a GPU or NVSwitch that the job was using",
		advice:  "look for the driver's Xid",
		command: readDmesg,
	},
	{
		lines:   signatures{{nccl, `Failed to bind NVLink SHARP \(NVLS\) Multicast memory`}},
		meaning: "NCCL could not set up NVLink SHARP",
		causes:  "a Fabric Manager that was restarted without a reset of the GPUs, or a fault of the NVSwitches",
		advice:  "NCCL_NVLS_ENABLE=0 runs without it; ask the machine that has the NVSwitches",
		command: "systemctl status nvidia-fabricmanager",
	},
	{
		weight: secondary,
		lines: signatures{
			{nccl, `Cuda failure (?:\d+ )?'`},
			{ncclTests, `Test CUDA failure \S+ '`},
			{pyTorch, `CUDA error: [a-zA-Z]`},
			{cudaSamples, `cudaGetDeviceCount returned [1-9]`},
		},
		meaning: "a CUDA call failed",
		causes:  "a fault in the program, or a GPU that has failed",
		advice:  "look for the driver's Xid",
		command: readDmesg,
	},
}
