package failures

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	deviceQuery = "CUDA samples deviceQuery.cpp"
	nvidiaSMI   = "nvidia-smi, whose source is not public"
)

var askDriver = finding.Run("see what the driver said", "sudo dmesg | vmtopo explain -")

// cudaError returns the ways in which programs relay the CUDA error with that number and cudaGetErrorString's text.
func cudaError(number int, text string) []signature {
	return []signature{
		{"NCCL src/include/checks.h and cudawrap.h", `Cuda failure (?:\d+ )?'` + text,
			fmt.Sprintf("node1:41:52 [0] init.cc:1832 NCCL WARN Cuda failure %d '%s'", number, text)},
		{"nccl-tests src/common.h", `Test CUDA failure \S+ '` + text,
			fmt.Sprintf("node1: Test CUDA failure common.cu:941 '%s'", text)},
		{"PyTorch c10/cuda/CUDAException.cpp", `CUDA error: ` + text, "[rank3]: RuntimeError: CUDA error: " + text},
		{"PyTorch c10/cuda/CUDAFunctions.cpp", fmt.Sprintf("Error %d: %s", number, text),
			fmt.Sprintf("UserWarning: CUDA initialization: Unexpected error from cudaGetDeviceCount(). Error %d: %s", number, text)},
		{deviceQuery, fmt.Sprintf(`cudaGetDeviceCount returned %d\b`, number), fmt.Sprint("cudaGetDeviceCount returned ", number)},
	}
}

var cudaFailures = []failure{
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: cudaError(802, "system not yet initialized"),
		meaning:    "CUDA failed with error 802: the NVLink fabric is not ready",
		causes: "a Fabric Manager that is not running or not of the driver's version, NVSwitches that the guest was not given, " +
			"or for part of a board a partition that the host has not activated",
		next: finding.Run("ask the machine that has the NVSwitches", "systemctl status nvidia-fabricmanager"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: append(cudaError(803, "system has unsupported display driver / cuda driver combination"),
			signature{"NVIDIA's driver src/nvidia/arch/nvalloc/unix/src/osapi.c", `NVRM: API mismatch`,
				"[  91.2] NVRM: API mismatch: the client has the version 550.90.07, but"},
			signature{nvidiaSMI, `Failed to initialize NVML: Driver/library version mismatch`,
				"Failed to initialize NVML: Driver/library version mismatch"}),
		meaning: "NVIDIA's libraries and kernel module are of different versions, which CUDA calls error 803",
		causes:  "a driver upgrade without a reboot, or a container that brings its own libcuda",
		next:    finding.Run("reboot, or compare the libraries' version with the module's", "cat /proc/driver/nvidia/version"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: append(cudaError(35, "CUDA driver version is insufficient for CUDA runtime version"),
			cudaError(804, "forward compatibility was attempted on non supported HW")...),
		meaning: "CUDA failed with error 35 or 804: the driver is missing, or too old for the program",
		causes:  "a program built for a newer CUDA, or a container started without the GPU driver",
		next:    finding.Run("see which CUDA version the driver supports, where the job runs", "nvidia-smi"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: cudaError(100, "no CUDA-capable device is detected"),
		meaning:    "CUDA failed with error 100: it sees no GPU",
		causes:     "a driver that did not bind to the GPUs, or a CUDA_VISIBLE_DEVICES that hides them",
		next:       askDriver,
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: []signature{{nvidiaSMI, `No devices were found`, "No devices were found"}},
		meaning:    "nvidia-smi found no GPU",
		causes:     "GPUs that the driver could not start, or that the guest or container was not given",
		next:       askDriver,
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: []signature{
			{nvidiaSMI, `NVIDIA-SMI has failed`, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."},
			{nvidiaSMI, `Failed to initialize NVML`, "Failed to initialize NVML: Unknown Error"},
		},
		meaning: "nvidia-smi could not reach the GPU driver",
		causes: "a module that is not built for this kernel, that Secure Boot refused or that found no GPU, " +
			"or a container that has lost its access to the devices",
		next: askDriver,
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: []signature{
			{nvidiaSMI, `Unable to determine the device handle for (?:GPU|gpu)`,
				"Unable to determine the device handle for GPU0000:0A:00.0: Unknown Error"},
		},
		meaning: "a GPU no longer answers its driver",
		causes:  "a GPU that has fallen off the bus, or whose firmware hung",
		next:    askDriver,
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: append(cudaError(2, "out of memory"),
			signature{"PyTorch c10/cuda/CUDACachingAllocator.cpp", `CUDA out of memory`,
				"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"},
			signature{"PyTorch c10/cuda/CUDACachingAllocator.cpp, built for ROCm", `HIP out of memory`,
				"torch.OutOfMemoryError: HIP out of memory. Tried to allocate 2.00 GiB"}),
		meaning: "the job could not allocate memory for a GPU",
		causes:  "a job too large for the GPU, another process that holds its memory, or too little host memory to pin",
		next:    finding.Run("see what holds the GPUs' memory", "nvidia-smi"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: append(cudaError(101, "invalid device ordinal"),
			signature{"nccl-tests src/common.cu", `Invalid number of GPUs: \d+ requested`,
				"Invalid number of GPUs: 8 requested but only 4 were found."},
			signature{"NCCL src/init.cc", `Duplicate GPU detected`,
				"Duplicate GPU detected : rank 0 and rank 4 both on CUDA device 6000"}),
		meaning: "a rank has no GPU of its own",
		causes:  "more ranks on a machine than it has GPUs, ranks that all choose one GPU, or a GPU that is missing",
		next:    finding.Run("count the GPUs where the job runs", "nvidia-smi -L"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: append(cudaError(214, "uncorrectable ECC error encountered"),
			cudaError(220, "uncorrectable NVLink error detected")...),
		meaning: "CUDA failed with an uncorrectable error of a GPU's memory or NVLink",
		causes:  "faulty hardware, or a reset of a GPU or NVSwitch that the job was using",
		next:    finding.Run("look for the driver's Xid", "sudo dmesg | vmtopo explain -"),
	},
	{
		id: finding.FailureCUDA, weight: fatal,
		signatures: []signature{
			{"NCCL src/transport/nvls.cc", `Failed to bind NVLink SHARP \(NVLS\) Multicast memory`,
				"Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 1 'invalid argument'."},
		},
		meaning: "NCCL could not set up NVLink SHARP",
		causes:  "a Fabric Manager that was restarted without a reset of the GPUs, or a fault of the NVSwitches",
		next:    finding.Run("NCCL_NVLS_ENABLE=0 runs without it; ask the machine that has the NVSwitches", "systemctl status nvidia-fabricmanager"),
	},
	{
		id: finding.FailureCUDA, weight: secondary,
		signatures: []signature{
			{"NCCL src/include/checks.h and cudawrap.h", `Cuda failure (?:\d+ )?'`,
				"node1:41:52 [0] include/alloc.h:228 NCCL WARN Cuda failure 999 'unknown error'"},
			{"nccl-tests src/common.h", `Test CUDA failure \S+ '`, "node1: Test CUDA failure common.cu:941 'unknown error'"},
			{"PyTorch c10/cuda/CUDAException.cpp", `CUDA error: [a-zA-Z]`,
				"torch.AcceleratorError: CUDA error: an illegal memory access was encountered"},
			{deviceQuery, `cudaGetDeviceCount returned [1-9]`, "cudaGetDeviceCount returned 999"},
		},
		meaning: "a CUDA call failed",
		causes:  "a fault in the program, or a GPU that has failed",
		next:    finding.Run("look for the driver's Xid", "sudo dmesg | vmtopo explain -"),
	},
}
