package failures

import "strconv"

const (
	notPublic  = "" // the file of a program whose source is closed
	ncclChecks = "src/include/checks.h and cudawrap.h"
	askDriver  = "see what the driver said"
)

// cudaError is an error of CUDA's, with the text that cudaGetErrorString gives.
type cudaError struct {
	number int
	text   string
}

func (e cudaError) signatures() signatures {
	number, text := strconv.Itoa(e.number), e.text
	return signatures{
		{nccl, ncclChecks, `Cuda failure (?:\d+ )?'` + text,
			"node1:41:52 [0] init.cc:1832 NCCL WARN Cuda failure " + number + " '" + text + "'"},
		{ncclTests, "src/common.h", `Test CUDA failure \S+ '` + text,
			"node1: Test CUDA failure common.cu:941 '" + text + "'"},
		{pyTorch, "c10/cuda/CUDAException.cpp", `CUDA error: ` + text, "[rank3]: RuntimeError: CUDA error: " + text},
		{pyTorch, "c10/cuda/CUDAFunctions.cpp", `Error ` + number + `: ` + text,
			"UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount(). " +
				"Error " + number + ": " + text},
		{cudaSamples, "deviceQuery.cpp", `cudaGetDeviceCount returned ` + number + `\b`,
			"cudaGetDeviceCount returned " + number},
	}
}

var cudaFailures = []failure{
	{
		families: []family{cudaError{802, "system not yet initialized"}},
		meaning:  "CUDA failed with error 802: the NVLink fabric is not ready",
		causes: "a Fabric Manager that is not running or not of the driver's version, " +
			"NVSwitches that the guest was not given, " +
			"or for part of a board a partition that the host has not activated",
		advice:  "ask the machine that has the NVSwitches",
		command: "systemctl status nvidia-fabricmanager",
	},
	{
		families: []family{cudaError{803, "system has unsupported display driver / cuda driver combination"}},
		lines: signatures{
			{nvidiaDriver, "src/nvidia/arch/nvalloc/unix/src/osapi.c", marked,
				"[  91.2] «NVRM: API mismatch»: the client has the version 550.90.07, but"},
			{nvidiaSMI, notPublic, marked, "«Failed to initialize NVML: Driver/library version mismatch»"},
		},
		meaning: "NVIDIA's libraries and kernel module are of different versions, which CUDA calls error 803",
		causes:  "a driver upgrade without a reboot, or a container that brings its own libcuda",
		advice:  "reboot, or compare the libraries' version with the module's",
		command: "cat /proc/driver/nvidia/version",
	},
	{
		families: []family{
			cudaError{35, "CUDA driver version is insufficient for CUDA runtime version"},
			cudaError{804, "forward compatibility was attempted on non supported HW"},
		},
		meaning: "CUDA failed with error 35 or 804: the driver is missing, or too old for the program",
		causes:  "a program built for a newer CUDA, or a container started without the GPU driver",
		advice:  "see which CUDA version the driver supports, where the job runs",
		command: "nvidia-smi",
	},
	{
		families: []family{cudaError{100, "no CUDA-capable device is detected"}},
		meaning:  "CUDA failed with error 100: it sees no GPU",
		causes:   "a driver that did not bind to the GPUs, or a CUDA_VISIBLE_DEVICES that hides them",
		advice:   askDriver,
		command:  readDmesg,
	},
	{
		lines:   signatures{{nvidiaSMI, notPublic, marked, "«No devices were found»"}},
		meaning: "nvidia-smi found no GPU",
		causes:  "GPUs that the driver could not start, or that the guest or container was not given",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines: signatures{
			{nvidiaSMI, notPublic, marked,
				"«NVIDIA-SMI has failed» because it couldn't communicate with the NVIDIA driver."},
			{nvidiaSMI, notPublic, marked, "«Failed to initialize NVML»: Unknown Error"},
		},
		meaning: "nvidia-smi could not reach the GPU driver",
		causes: "a module that is not built for this kernel, that Secure Boot refused or that found no GPU, " +
			"or a container that has lost its access to the devices",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		lines: signatures{
			{nvidiaSMI, notPublic, `Unable to determine the device handle for (?:GPU|gpu)`,
				"Unable to determine the device handle for GPU0000:0A:00.0: Unknown Error"},
		},
		meaning: "a GPU no longer answers its driver",
		causes:  "a GPU that has fallen off the bus, or whose firmware hung",
		advice:  askDriver,
		command: readDmesg,
	},
	{
		families: []family{cudaError{2, "out of memory"}},
		lines: signatures{
			{pyTorch, "c10/cuda/CUDACachingAllocator.cpp", marked,
				"torch.OutOfMemoryError: «CUDA out of memory». Tried to allocate 2.00 GiB"},
			{pyTorch, "c10/cuda/CUDACachingAllocator.cpp, built for ROCm", marked,
				"torch.OutOfMemoryError: «HIP out of memory». Tried to allocate 2.00 GiB"},
		},
		meaning: "the job could not allocate memory for a GPU",
		causes:  "a job too large for the GPU, another process that holds its memory, or too little host memory to pin",
		advice:  "see what holds the GPUs' memory",
		command: "nvidia-smi",
	},
	{
		families: []family{cudaError{101, "invalid device ordinal"}},
		lines: signatures{
			{ncclTests, "src/common.cu", `Invalid number of GPUs: \d+ requested`,
				"Invalid number of GPUs: 8 requested but only 4 were found."},
			{nccl, "src/init.cc", marked, "«Duplicate GPU detected» : rank 0 and rank 4 both on CUDA device 6000"},
		},
		meaning: "a rank has no GPU of its own",
		causes:  "more ranks on a machine than it has GPUs, ranks that all choose one GPU, or a GPU that is missing",
		advice:  "count the GPUs where the job runs",
		command: "nvidia-smi -L",
	},
	{
		families: []family{
			cudaError{214, "uncorrectable ECC error encountered"},
			cudaError{220, "uncorrectable NVLink error detected"},
		},
		meaning: "CUDA failed with an uncorrectable error of a GPU's memory or NVLink",
		causes:  "faulty hardware, or a reset of a GPU or NVSwitch that the job was using",
		advice:  "look for the driver's Xid",
		command: readDmesg,
	},
	{
		lines: signatures{
			{nccl, "src/transport/nvls.cc", marked,
				"«Failed to bind NVLink SHARP (NVLS) Multicast memory» of size 2097152 : " +
					"CUDA error 1 'invalid argument'."},
		},
		meaning: "NCCL could not set up NVLink SHARP",
		causes:  "a Fabric Manager that was restarted without a reset of the GPUs, or a fault of the NVSwitches",
		advice:  "NCCL_NVLS_ENABLE=0 runs without it; ask the machine that has the NVSwitches",
		command: "systemctl status nvidia-fabricmanager",
	},
	{
		weight: secondary,
		lines: signatures{
			{nccl, ncclChecks, `Cuda failure (?:\d+ )?'`,
				"node1:41:52 [0] include/alloc.h:228 NCCL WARN Cuda failure 999 'unknown error'"},
			{ncclTests, "src/common.h", `Test CUDA failure \S+ '`,
				"node1: Test CUDA failure common.cu:941 'unknown error'"},
			{pyTorch, "c10/cuda/CUDAException.cpp", `CUDA error: [a-zA-Z]`,
				"torch.AcceleratorError: CUDA error: an illegal memory access was encountered"},
			{cudaSamples, "deviceQuery.cpp", `cudaGetDeviceCount returned [1-9]`, "cudaGetDeviceCount returned 999"},
		},
		meaning: "a CUDA call failed",
		causes:  "a fault in the program, or a GPU that has failed",
		advice:  "look for the driver's Xid",
		command: readDmesg,
	},
}
